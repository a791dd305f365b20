// Values that users cache on communicators, datatypes and windows. Each of those classes has an
// `attributes()` slot, which stays empty until its first attribute.
module;
#include <cstdint>
#include <optional>
export module belay.comm.attributes;
export import belay.registry.object;

export namespace belay::core {

struct Attribute {
  // How it was set, which decides what another language reads: C gets a pointer to an integer.
  enum class Form : std::uint8_t { pointer, integer, address_sized_integer };

  std::intptr_t value = 0;
  Form form = Form::pointer;
};

// A key, with the user's callbacks. They may use any attribute of their object, and fail by throwing.
class Keyval : public Object {
 public:
  static constexpr Kind kind = Kind::keyval;

  // What a duplicate of `owner` gets, if anything.
  virtual std::optional<Attribute> on_copy(const Object& owner, Attribute attribute) = 0;
  virtual void on_delete(const Object& owner, Attribute attribute) = 0;
  // The user's key outlives its freeing for as long as it is in use, since deleting needs it.
  virtual void on_unused() noexcept = 0;
  [[nodiscard]] bool in_use() const { return uses_ > 0; }

 private:
  friend class Attributes;
  std::int64_t uses_ = 0;
};

// The attributes of one object. If a callback fails, its attribute stays as it was.
class Attributes {
 public:
  template <class Owner>
  explicit Attributes(const Owner& owner) : owner_(owner), slot_(owner.attributes()) {}

  // Null if there is none. The address holds until the attribute is deleted.
  [[nodiscard]] const Attribute* find(const Keyval& key) const;
  void set(Keyval& key, Attribute attribute) const;
  void erase(Keyval& key) const;

  // Deletes them all, the last one set first.
  void clear() const {
    if (slot_) erase_all();
  }
  // For a duplicate. After a failure it has none.
  void copy_to(const Attributes& twin) const {
    if (slot_) copy_all(twin);
  }

 private:
  class Table;

  [[nodiscard]] Table& table() const;
  void erase_all() const;
  void copy_all(const Attributes& twin) const;

  Ref<const Object> owner_;  // since a callback may free it
  Ref<Object>& slot_;
};

}  // namespace belay::core
