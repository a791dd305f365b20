// The life of a slot, and the words for a handle that has none.
module;
#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>
module belay.registry.registry;
import belay.base.fail;
import belay.registry.history;

namespace belay::core {
namespace {

struct KindFacts {
  std::string_view noun;
  ErrorClass error_class;
  std::uint64_t null;
  std::string_view null_name;
};

constexpr auto kinds = std::to_array<KindFacts>({
    {"object", ErrorClass::arg, 0, "null"},
    {"communicator", ErrorClass::comm, 256, "MPI_COMM_NULL"},
    {"datatype", ErrorClass::type, 512, "MPI_DATATYPE_NULL"},
    {"operation", ErrorClass::op, 32, "MPI_OP_NULL"},
    {"request", ErrorClass::request, 384, "MPI_REQUEST_NULL"},
    {"group", ErrorClass::group, 264, "MPI_GROUP_NULL"},
    {"info object", ErrorClass::info, 304, "MPI_INFO_NULL"},
    {"error handler", ErrorClass::errhandler, 320, "MPI_ERRHANDLER_NULL"},
    {"message", ErrorClass::request, 296, "MPI_MESSAGE_NULL"},
    {"session", ErrorClass::session, 288, "MPI_SESSION_NULL"},
    {"window", ErrorClass::win, 272, "MPI_WIN_NULL"},
    {"file", ErrorClass::file, 280, "MPI_FILE_NULL"},
    {"attribute key", ErrorClass::keyval, 0, "MPI_KEYVAL_INVALID"},
    {"block of memory", ErrorClass::base, 0, "null"},
    {"tool object", ErrorClass::arg, 0, "null"},
});

const KindFacts& facts_of(Kind kind) { return kinds.at(static_cast<std::size_t>(kind)); }

constexpr std::uint64_t last_generation = 0xffffffff;

}  // namespace

Registry::Registry() : slots_(predefined_slots) {}

Registry::~Registry() {
  for (Slot& slot : slots_) {
    if (slot.kind != Kind::none) vacate(slot);
  }
}

[[clang::always_inline]] Handle Registry::occupy(Kind kind, const Object& object) noexcept {
  const std::uint32_t index = first_free_;
  Slot& slot = slots_[index];
  first_free_ = slot.claims;
  const std::uint64_t generation =
      (static_cast<std::uint64_t>(slot.handle) >> slot_bits & last_generation) + 1;
  const Handle handle{static_cast<std::uint64_t>(kind) << kind_shift | generation << slot_bits | index};
  object.set_handle(handle);
  slot = {.handle = handle, .object = &object, .claims = 1, .kind = kind};
  return handle;
}

void Registry::add_slots() {
  if (slots_.size() == 1U << slot_bits) {
    fail(ErrorClass::no_mem,
         "This rank holds {} handles, which is the limit. Free those that it is done with.", slots_.size());
  }
  const std::size_t old_size = slots_.size();
  slots_.resize(2 * old_size);
  slot_mask_ = slots_.size() - 1;
  for (std::size_t index = slots_.size(); index-- > old_size;)
    slots_[index].claims = std::exchange(first_free_, index);
}

Handle Registry::claim(Kind kind, const Object& object) {
  const Handle handle = object.handle();
  if (!live(handle)) {
    make_room();
    object.retain();
    return occupy(kind, object);
  }
  if (!predefined(handle)) ++slots_[slot_of(handle)].claims;
  return handle;
}

void Registry::define(Handle handle, Kind kind, Ref<const Object> object) {
  Slot& slot = slots_.at(slot_of(handle));
  const auto replaced = Ref<const Object>::adopt(slot.object);
  if (object) object->set_handle(handle);
  slot = {.handle = handle, .object = object.get(), .kind = object ? kind : Kind::none};
  object.detach();
}

[[clang::always_inline]] void Registry::remove(Handle handle) {
  Slot& slot = slots_[slot_of(handle)];
  if (slot.handle != handle || slot.kind == Kind::none) [[unlikely]] {  // revived for a callback
    reject(handle, static_cast<Kind>(static_cast<std::uint64_t>(handle) >> kind_shift));
  }
  if (--slot.claims == 0) vacate(slot);
}

void Registry::remove_all(Kind kind) {
  for (std::size_t index = predefined_slots; index < slots_.size(); ++index) {
    if (slots_[index].kind == kind) vacate(slots_[index]);
  }
}

[[clang::always_inline]] void Registry::vacate(Slot& slot) {
  slot.integer = 0;
  slot.kind = Kind::none;
  // A slot that has used up its generations is retired, so no handle ever recurs.
  if ((static_cast<std::uint64_t>(slot.handle) >> slot_bits & last_generation) != last_generation)
      [[likely]] {
    slot.claims = std::exchange(first_free_, slot_of(slot.handle));
  }
  std::exchange(slot.object, nullptr)->release();  // last, since a destructor may use the registry
}

bool Registry::live(Handle handle) const {
  const std::uint32_t index = slot_of(handle);
  return index < slots_.size() && slots_[index].handle == handle && slots_[index].kind != Kind::none;
}

void Registry::reject(Handle handle, Kind wanted) const {
  const auto value = static_cast<std::uint64_t>(handle);
  const KindFacts& facts = facts_of(wanted);
  if (value == facts.null) {
    fail(facts.error_class, "The {} is {}. Pass one that has been created and not freed.", facts.noun,
         facts.null_name);
  }
  if (live(handle)) {
    fail(facts.error_class,
         "The handle given for the {} belongs to a different kind of object ({}). "
         "Check the order of the arguments.",
         facts.noun, facts_of(slots_[slot_of(handle)].kind).noun);
  }
  if (value >> kind_shift == static_cast<std::uint64_t>(wanted) && slot_of(handle) < slots_.size()) {
    fail(facts.error_class, "The {} has already been freed{}{}. This handle is a stale copy.", facts.noun,
         wanted == Kind::request ? " or completed" : "", history().end_of(handle));
  }
  fail(facts.error_class,
       "{:#x} is not the handle of any {}. Check that the variable was set and is not freed.", value,
       facts.noun);
}

Registry::Revival::Revival(Registry& registry, Kind kind, const Object& object)
    : registry_(registry), kind_(kind), object_(object) {
  if (object.handle() == Handle::none) registry.remove(registry.claim(kind, object));
  handle_ = object.handle();
  registry.revivals_.push_back(this);
}

Registry::Revival::~Revival() { std::erase(registry_.revivals_, this); }

const Object* Registry::find_revived(Handle handle, Kind kind) const {
  const Revival* revival = revival_of(handle);
  return revival != nullptr && revival->kind_ == kind ? revival->object_.get() : nullptr;
}

Registry::Revival* Registry::revival_of(Handle handle) const {
  const auto found = std::ranges::find(revivals_, handle, &Revival::handle_);
  return found == revivals_.end() ? nullptr : *found;
}

}  // namespace belay::core
