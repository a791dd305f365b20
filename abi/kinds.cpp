// How each kind of parameter in abi/table/kinds.txt is checked and converted. The generated entry
// points call these members, as far as a kind has them:
//   in, unchecked, inout, filled   convert a scalar         array, unsized   convert an array
//   out                            checks a result's place  store            writes a result there
module;
#include <mpi.h>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>
export module belay.abi.kinds;
export import belay.abi.arguments;

export namespace belay::abi {

[[noreturn, gnu::cold]] void reject_negative(ErrorClass error_class, const char* name, std::int64_t value);
[[noreturn, gnu::cold]] void reject_rank(ErrorClass error_class, const char* name, int rank,
                                         const core::Communicator& comm);
[[noreturn, gnu::cold]] void reject_comm(core::Handle handle);
// Writes as much as fits in `room` with a terminator, and gives the length written.
int copy_text(std::string_view text, char* target, std::int64_t room);
// What an object keeps of a name: as much as fits, and no trailing spaces, as the standard asks.
std::string_view kept_name(std::string_view name);

// An empty result leaves the caller's variable as it was.
template <class Kind, class Value, class... Targets>
void store(Value&& value, Targets... targets) {
  if constexpr (requires { value.has_value(); }) {
    if (value) Kind::store(*std::forward<Value>(value), targets...);
  } else {
    Kind::store(std::forward<Value>(value), targets...);
  }
}

namespace kind {

struct Result {
  static void out(const char* name, const void* target) { require(name, target); }
};

template <class View>
View checked_array(const char* name, auto* first, std::int64_t size) {
  if (size < 0) reject_negative(ErrorClass::arg, "the length of an array", size);
  if (size > 0) require(name, first);
  return View(first, static_cast<std::size_t>(size));
}

// Numbers

struct integer : Result {
  static auto in(const char* /*name*/, auto value) { return value; }
  static int& filled(const char* name, int* target) {
    require(name, target);
    return *target;
  }
  template <class Element>
  static auto array(const char* name, Element* first, std::int64_t size) {
    return checked_array<std::span<Element>>(name, first, size);
  }
  template <class Element>
  static auto unsized(const char* name, Element* first) {
    return Unsized<std::span<Element>>(name, first);
  }
  template <class Target>
  static void store(auto value, Target* target) {
    const auto number = static_cast<std::int64_t>(value);
    *target = std::in_range<Target>(number) ? static_cast<Target>(number) : MPI_UNDEFINED;
  }
};

// One that is wider in the large form of a call.
struct stride : integer {
  static std::int64_t in(const char* /*name*/, std::int64_t value) { return value; }
  static Integers array(const char* name, const auto* first, std::int64_t size) {
    return checked_array<Integers>(name, first, size);
  }
  static Unsized<Integers> unsized(const char* name, const auto* first) { return {name, first}; }
};

// The elements of an array are left to the chapter.
template <class Base, ErrorClass error_class>
struct NotNegative : Base {
  static auto in(const char* name, auto value) {
    if (value < 0) [[unlikely]]
      reject_negative(error_class, name, value);
    return Base::in(name, value);
  }
};

using rank = integer;
using index = integer;
using weight = integer;
using offset = integer;
using large = integer;
using displ = stride;
using extent = stride;
using natural = NotNegative<integer, ErrorClass::arg>;
using length = NotNegative<integer, ErrorClass::count>;
using ndims = NotNegative<integer, ErrorClass::dims>;
using tag = NotNegative<integer, ErrorClass::tag>;
using count = NotNegative<stride, ErrorClass::count>;
using size = NotNegative<stride, ErrorClass::arg>;

struct aint : integer {
  static Unsized<Integers> unsized(const char* name, const MPI_Aint* first) { return {name, first}; }
};

struct logical : integer {
  static bool in(const char* /*name*/, int value) { return value != 0; }
};

struct any_tag {
  static core::Tag in(const char* name, int value) {
    if (value >= 0) [[likely]]
      return value;
    return value == MPI_ANY_TAG ? value : tag::in(name, value);
  }
};

// A rank among the peers of `comm`, or else one of `Special`.
template <ErrorClass error_class, int... Special>
struct Peer {
  static core::Rank in(const char* name, int value, const core::Communicator& comm) {
    if (static_cast<unsigned>(value) < static_cast<unsigned>(comm.peers().size())) [[likely]]
      return value;
    if (((value != Special) && ...)) reject_rank(error_class, name, value, comm);
    return value;
  }
};

using dest = Peer<ErrorClass::rank, MPI_PROC_NULL>;
using source = Peer<ErrorClass::rank, MPI_PROC_NULL, MPI_ANY_SOURCE>;

struct root {
  static core::Rank in(const char* name, int value, const core::Communicator& comm) {
    return comm.inter() ? Peer<ErrorClass::root, MPI_ROOT, MPI_PROC_NULL>::in(name, value, comm)
                        : Peer<ErrorClass::root>::in(name, value, comm);
  }
};

// Handles

template <class T>
struct HandleOf : Result {
  static T& in(const char* /*name*/, const void* handle) { return registry().get<T>(handle_of(handle)); }
  static Unchecked<T> unchecked(const char* /*name*/, const void* handle) { return {handle_of(handle)}; }
  static Held<T> inout(const char* name, void* variable) {
    require(name, variable);
    return Held<T>(variable);
  }
  static Handles<T> array(const char* name, const void* first, std::int64_t size) {
    return checked_array<Handles<T>>(name, first, size);
  }
  static Unsized<Handles<T>> unsized(const char* name, const void* first) { return {name, first}; }

  static constexpr Liveness live = needs_freeing<T>;

  static void store(core::Handle handle, void* variable) { Held<T>(variable).assign(handle); }
  static void store(const T& object, void* variable) { store(registry().share(object), variable); }
  template <class Derived>
  static void store(core::Ref<Derived> object, void* variable) {
    store(hand_over<const T>(std::move(object)), variable);
  }
};

using errhandler = HandleOf<core::Errhandler>;
using group = HandleOf<core::Group>;
using message = HandleOf<core::Message>;
using op = HandleOf<core::Reduction>;
using request = HandleOf<core::Request>;
using session = HandleOf<core::Session>;

struct comm : HandleOf<core::Communicator> {
  // Programs test the result of a constructor that has failed.
  static void out(const char* name, void* variable) {
    inout(name, variable).assign(handle_of(MPI_COMM_NULL));
  }
  static core::Communicator& in(const char* /*name*/, const void* handle) {
    auto* found = registry().find<core::Communicator>(handle_of(handle));
    if (found == nullptr) [[unlikely]]
      reject_comm(handle_of(handle));
    return *found;
  }
};

// The standard counts a null pointer as one more way to give no datatype.
struct datatype : HandleOf<core::Datatype> {
  static Held<core::Datatype> inout(const char* name, void* variable);
};

// MPI_INFO_ENV is made on first use.
struct info : HandleOf<core::Info> {
  static core::Info& in(const char* name, const void* handle);
};

// An info object that may be MPI_INFO_NULL, which has no keys.
struct hints {
  static const core::Info& in(const char* name, const void* handle);
};

// Memory

struct buffer {
  static auto* in(const char* /*name*/, auto* pointer) { return pointer; }
};

struct attribute : Result {
  static void* in(const char* /*name*/, void* value) { return value; }
  static void store(const void* value, void* variable) { *static_cast<const void**>(variable) = value; }
};
using old_attribute = attribute;
using address = attribute;

struct data {
  static UncheckedData unchecked(const char* name, const void* buffer, core::Count count, const void* type) {
    return {name, buffer, count, {handle_of(type)}};
  }
  // Out of line, the arguments and the result would all travel through memory.
  [[clang::always_inline]] static core::Data in(const char* name, const void* buffer, core::Count count,
                                                const void* type) {
    return unchecked(name, buffer, count, type).checked();
  }
};
using room = data;
using both = data;

struct status {
  static StatusSlot in(const char* name, const MPI_Status* given) {
    require(name, given);
    return {const_cast<MPI_Status*>(given)};
  }
  static StatusSlot unchecked(const char* /*name*/, MPI_Status* given) { return {given}; }
  static StatusSlots array(const char* /*name*/, MPI_Status* first, std::int64_t /*size*/) { return {first}; }
};

// Text

struct string : Result {
  static std::string_view in(const char* name, const char* text) {
    require(name, text);
    return text;
  }
  static void store(std::string_view text, char* target, std::int64_t room) { copy_text(text, target, room); }
};

// A string and its length.
struct name {
  static void out(const char* name, const char* target, const int* length) {
    require(name, target);
    require("resultlen", length);
  }
  static void store(std::string_view text, char* target, int* length, int room) {
    *length = copy_text(text, target, room);
  }
};

// The room for a string, which becomes the room that the whole of it needs, and the string.
struct text_room {
  static void out(const char* name, const int* room, const char* target) {
    require(name, room);
    if (natural::in(name, *room) > 0) require("the string", target);
  }
  static void store(std::string_view text, int* room, char* target) {
    copy_text(text, target, *room);
    *room = static_cast<int>(text.size()) + 1;
  }
};

}  // namespace kind
}  // namespace belay::abi
