// The keys of attributes as users hold them, for any kind of owner and any language.
module;
#include <mpi.h>
#include <cstdint>
#include <optional>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
export module belay.abi.keyvals;
export import belay.abi;
import belay.abi.callbacks;
export import belay.comm.attributes;

export namespace belay::abi {
using namespace core;

// A key that has a number. Each language derives a class that runs its callbacks.
class NumberedKeyval : public Keyval {
 public:
  // Gives the user the key, and returns its number.
  static int publish(Ref<NumberedKeyval> key) {
    NumberedKeyval& kept = *key;
    return kept.number_ = registry().to_integer(registry().add(std::move(key)));
  }

  // Raises MPI_ERR_KEYVAL unless the user made `number` for that kind of owner.
  static NumberedKeyval& of(int number, Kind owner) {
    if (number == MPI_KEYVAL_INVALID)
      fail(ErrorClass::keyval, "The key is MPI_KEYVAL_INVALID. Create one first.");
    if ((number >= MPI_TAG_UB && number <= MPI_UNIVERSE_SIZE) ||
        (number >= MPI_WIN_BASE && number <= MPI_WIN_MODEL)) {
      fail(ErrorClass::keyval, "The key {} is predefined. It can only be read, on its own kind of object.",
           number);
    }
    auto* key = registry().find<NumberedKeyval>(registry().from_integer(number));
    if (key == nullptr) fail(ErrorClass::keyval, "The key {} has been freed, or was never created.", number);
    if (key->owner_ != owner) {
      fail(ErrorClass::keyval, "The key {} is for another kind of object. Create one for this kind.", number);
    }
    return *key;
  }

  // The number lasts until no attribute has it, and till then can be freed again.
  void free() {
    freed_ = true;
    if (!in_use()) on_unused();
  }

 protected:
  explicit NumberedKeyval(Kind owner) : owner_(owner) {}
  [[nodiscard]] int number() const { return number_; }

 private:
  void on_unused() noexcept override {
    if (std::exchange(freed_, false)) registry().remove(handle());
  }

  Kind owner_;
  int number_ = MPI_KEYVAL_INVALID;
  bool freed_ = false;
};

// What C sees: a pointer as it was set, and the address of an integer that was set otherwise.
// On a little-endian machine that address serves for both widths.
void* c_value(const Attribute& attribute) {
  if (attribute.form == Attribute::Form::pointer) return reinterpret_cast<void*>(attribute.value);
  return const_cast<std::intptr_t*>(&attribute.value);
}

Attribute from_c(void* value) { return {reinterpret_cast<std::intptr_t>(value)}; }

// The results of a call that gets an attribute. Without one, the caller's variable stays as it was.
using Found = std::tuple<std::optional<void*>, bool>;
Found found_by_c(const Attribute* attribute) {
  return attribute != nullptr ? Found{c_value(*attribute), true} : Found{};
}

template <class Owner, class CHandle>
class CKeyval final : public NumberedKeyval {
 public:
  using Copy = int(CHandle, int, void*, void*, void*, int*);
  using Delete = int(CHandle, int, void*, void*);

  CKeyval(Copy* copy, Delete* erase, void* state)
      : NumberedKeyval(Owner::kind), copy_(copy), delete_(erase), state_(state) {}

 private:
  // The ABI's predefined callbacks are the values 0 and 1, not functions.
  std::optional<Attribute> on_copy(const Object& owner, Attribute attribute) override {
    if (copy_ == nullptr) return std::nullopt;
    if (reinterpret_cast<std::uintptr_t>(copy_) == reinterpret_cast<std::uintptr_t>(MPI_COMM_DUP_FN))
      return attribute;
    const Registry::Revival revived(registry(), static_cast<const Owner&>(owner));
    void* value = nullptr;
    int flag = 0;
    check_callback(call_user(copy_, c_handle<CHandle>(revived.handle()), number(), state_, c_value(attribute),
                             &value, &flag),
                   "attribute's copy callback");
    return flag != 0 ? std::optional(from_c(value)) : std::nullopt;
  }

  void on_delete(const Object& owner, Attribute attribute) override {
    if (delete_ == nullptr) return;
    const Registry::Revival revived(registry(), static_cast<const Owner&>(owner));
    check_callback(
        call_user(delete_, c_handle<CHandle>(revived.handle()), number(), c_value(attribute), state_),
        "attribute's delete callback");
  }

  Copy* copy_;
  Delete* delete_;
  void* state_;
};

// Returns what the user's variable becomes.
int free_keyval(int number, Kind owner) {
  NumberedKeyval::of(number, owner).free();
  return MPI_KEYVAL_INVALID;
}

template <class Owner>
const Attribute* find_attribute(const Owner& owner, int key) {
  return Attributes(owner).find(NumberedKeyval::of(key, Owner::kind));
}

template <class Owner>
void set_attribute(const Owner& owner, int key, Attribute attribute) {
  Attributes(owner).set(NumberedKeyval::of(key, Owner::kind), attribute);
}

template <class Owner>
void delete_attribute(const Owner& owner, int key) {
  Attributes(owner).erase(NumberedKeyval::of(key, Owner::kind));
}

}  // namespace belay::abi
