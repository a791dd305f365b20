// The forms in which a chapter gets those arguments that are not plain values or live objects.
module;
#include <mpi.h>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>
export module belay.abi.arguments;
export import belay.abi.boundary;
export import belay.datatype.reduction;

export namespace belay::abi {

// Which form of a collective was called.
enum class Form { blocking, nonblocking, persistent };

// Whether the call's name ends in _c.
enum class Width { normal, large };

// `name` is that of a parameter.
[[noreturn, gnu::cold]] void reject_null(const char* name);
[[noreturn, gnu::cold]] void reject_predefined(core::Handle handle, core::Kind kind);

inline void require(const char* name, const void* pointer) {
  if (pointer == nullptr) [[unlikely]]
    reject_null(name);
}

inline core::Handle null_handle(core::Kind kind) {
  switch (kind) {
    case core::Kind::comm: return handle_of(MPI_COMM_NULL);
    case core::Kind::datatype: return handle_of(MPI_DATATYPE_NULL);
    case core::Kind::op: return handle_of(MPI_OP_NULL);
    case core::Kind::request: return handle_of(MPI_REQUEST_NULL);
    case core::Kind::group: return handle_of(MPI_GROUP_NULL);
    case core::Kind::info: return handle_of(MPI_INFO_NULL);
    case core::Kind::errhandler: return handle_of(MPI_ERRHANDLER_NULL);
    case core::Kind::message: return handle_of(MPI_MESSAGE_NULL);
    case core::Kind::session: return handle_of(MPI_SESSION_NULL);
    case core::Kind::window: return handle_of(MPI_WIN_NULL);
    case core::Kind::file: return handle_of(MPI_FILE_NULL);
    default: return core::Handle::none;
  }
}

// Makes the user an owner of `object`. A null one gives the null handle.
template <class T>
core::Handle hand_over(core::Ref<T> object) {
  if (!object) return null_handle(T::kind);
  return object->handle() == core::Handle::none ? registry().add(std::move(object))
                                                : registry().share(*object);
}

// For the history that --check keeps. `live` says whether a handle is one that the user should free.
using Liveness = bool (*)(core::Handle);
[[gnu::cold]] void note_made(const char* call, core::Handle handle, Liveness live);
[[gnu::cold]] void note_given(const char* call, const void* handles, std::int64_t count, Liveness live);

template <class T>
bool needs_freeing(core::Handle handle) {
  const T* object = core::Registry::predefined(handle) ? nullptr : registry().find<T>(handle);
  if constexpr (std::is_same_v<T, core::Datatype>) return object != nullptr && !object->predefined();
  return object != nullptr;
}

// A handle that may be null or not significant.
template <class T>
struct Unchecked {
  core::Handle handle;

  [[nodiscard]] bool is_null() const { return handle == null_handle(T::kind); }
  // Null unless it is live.
  [[nodiscard]] T* find() const { return registry().find<T>(handle); }
  // Raises the error of its kind unless it is live.
  T& get() const { return registry().get<T>(handle); }
};

// A handle in a variable of the user's, which the call may change.
template <class T>
class Held : public Unchecked<T> {
 public:
  explicit Held(void* variable) : variable_(variable) {
    std::memcpy(&this->handle, variable, sizeof this->handle);
  }

  // Raises an error unless it is live and not predefined.
  T& freeable() const {
    T& object = this->get();
    if (core::Registry::predefined(this->handle)) [[unlikely]]
      reject_predefined(this->handle, T::kind);
    return object;
  }
  // Gives up the user's claim on a live object, unless it is predefined, and makes the variable null.
  void release() const {
    if (!core::Registry::predefined(this->handle)) registry().remove(this->handle);
    assign(null_handle(T::kind));
  }
  void assign(core::Handle other) const { std::memcpy(variable_, &other, sizeof other); }

 private:
  void* variable_;
};

// An array of handles, each looked up when it is used. Those of an input array must not be changed.
template <class T>
class Handles {
 public:
  Handles() = default;
  Handles(const void* first, std::size_t size)
      : first_(static_cast<std::byte*>(const_cast<void*>(first))), size_(size) {}

  [[nodiscard]] std::size_t size() const { return size_; }
  Held<T> operator[](std::size_t index) const { return Held<T>(first_ + index * sizeof(core::Handle)); }

 private:
  std::byte* first_ = nullptr;
  std::size_t size_ = 0;
};

// An input array whose width differs between the two forms of a call.
class Integers {
 public:
  Integers(const int* narrow, std::size_t size) : narrow_(narrow), size_(size) {}
  Integers(const std::int64_t* wide, std::size_t size) : wide_(wide), size_(size) {}

  [[nodiscard]] std::size_t size() const { return size_; }
  std::int64_t operator[](std::size_t index) const {
    return wide_ != nullptr ? wide_[index] : narrow_[index];
  }
  [[nodiscard]] std::vector<std::int64_t> to_vector() const;
  // For a class that borrows an array of either width.
  template <class Borrower>
  [[nodiscard]] Borrower as() const {
    return wide_ != nullptr ? Borrower(wide_) : Borrower(narrow_);
  }

 private:
  const int* narrow_ = nullptr;
  const std::int64_t* wide_ = nullptr;
  std::size_t size_;
};

// An array whose length no parameter gives, or which may not be significant.
template <class View>
class Unsized {
 public:
  template <class Element>
  Unsized(const char* name, Element* first)
      : name_(name), address_(first), view_([](const void* address, std::size_t size) {
          return View(static_cast<Element*>(const_cast<void*>(address)), size);
        }) {}

  // To compare with sentinels such as MPI_UNWEIGHTED.
  [[nodiscard]] const void* address() const { return address_; }
  // Raises MPI_ERR_ARG for a null array, unless `size` is 0.
  View first(std::size_t size) const {
    if (size > 0) require(name_, address_);
    return view_(address_, size);
  }

 private:
  const char* name_;
  const void* address_;
  View (*view_)(const void*, std::size_t);
};

// Null for MPI_STATUS_IGNORE, and then the two setters do nothing.
struct StatusSlot {
  MPI_Status* status;

  // Leaves MPI_ERROR alone, as the standard asks of calls that complete one request.
  void set(const core::Status& value) const {
    if (status == nullptr) return;
    status->MPI_SOURCE = value.source;
    status->MPI_TAG = value.tag;
    std::memcpy(status->MPI_internal, &value.bytes, sizeof value.bytes);
    status->MPI_internal[cancelled_at] = value.cancelled ? 1 : 0;
  }
  void set_error(int code) const {
    if (status != nullptr) status->MPI_ERROR = code;
  }
  [[nodiscard]] core::Status get() const {
    core::Status value{.source = status->MPI_SOURCE,
                       .tag = status->MPI_TAG,
                       .cancelled = status->MPI_internal[cancelled_at] != 0};
    std::memcpy(&value.bytes, status->MPI_internal, sizeof value.bytes);
    return value;
  }

  static constexpr int cancelled_at = 2;  // after the two ints of the size
};

struct StatusSlots {
  MPI_Status* first;  // null for MPI_STATUSES_IGNORE

  StatusSlot operator[](std::size_t index) const { return {first != nullptr ? first + index : nullptr}; }
};

// No data lies below this address, and all sentinels do.
inline constexpr std::uintptr_t first_page = 4096;

[[gnu::cold]] void check_unusual_data(const char* name, const core::Data& data);
// An empty message needs no datatype.
[[gnu::cold]] const core::Datatype& unusual_type(core::Handle handle, core::Count count);

// Raises an error for a negative or huge count, an uncommitted type, a null buffer or MPI_IN_PLACE.
[[gnu::always_inline]] inline core::Data checked_data(const char* name, const void* buffer, core::Count count,
                                                      const core::Datatype& type) {
  const core::Data data{static_cast<std::byte*>(const_cast<void*>(buffer)), count, &type};
  // Numbers below 2^31 cannot overflow when multiplied.
  const auto largest = static_cast<std::uint64_t>(count | type.size() | type.extent());
  if (largest >> 31 != 0 || reinterpret_cast<std::uintptr_t>(buffer) < first_page || !type.committed())
      [[unlikely]]
    check_unusual_data(name, core::Data(data));  // a copy, so that `data` can stay in registers
  return data;
}

// A buffer, count and datatype that may be MPI_IN_PLACE or not significant.
struct UncheckedData {
  const char* name;
  const void* buffer;
  core::Count count;
  Unchecked<core::Datatype> type;

  [[nodiscard, gnu::always_inline]] inline core::Data checked() const {
    const core::Datatype* found = type.find();
    return checked_data(name, buffer, count, found != nullptr ? *found : unusual_type(type.handle, count));
  }
};

}  // namespace belay::abi
