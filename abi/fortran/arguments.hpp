// How the shim converts Fortran's arguments to C's. An output is an object that lives for the call, and
// then writes back whatever C has written, so a call that fails leaves Fortran's variables as it does C's.
// The rare cases are functions that preserve the caller's registers, so that the usual case need save none.
#pragma once
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include "sentinels.hpp"
#include "support.hpp"

namespace belay::fortran {

// mpi_f08 passes null for an absent `ierror`.
inline void report(int* ierror, int code) {
  if (ierror != nullptr) [[likely]]
    *ierror = code;
}

// Handles. One registry holds every kind, so any pair of conversions serves for all.

constexpr std::uintptr_t predefined_handles = 4096;

[[gnu::cold, gnu::noinline, clang::preserve_most]] inline void* look_up(int integer) noexcept {
  return PMPI_Comm_fromint(integer);
}

template <class CHandle>
[[gnu::always_inline]] inline CHandle handle(int integer) {
  const std::uintptr_t same = static_cast<unsigned>(integer);
  constexpr bool often_predefined = std::is_same_v<CHandle, MPI_Datatype> || std::is_same_v<CHandle, MPI_Op>;
  if (__builtin_expect(same < predefined_handles, often_predefined)) return reinterpret_cast<CHandle>(same);
  void* known = nullptr;
  if (!conversion_of(integer).holds(integer, known)) [[unlikely]]
    known = look_up(integer);
  return static_cast<CHandle>(known);
}

inline bool predefined(void* c_handle) {
  return reinterpret_cast<std::uintptr_t>(c_handle) < predefined_handles;
}

inline int integer_of(void* c_handle) {
  return predefined(c_handle) ? static_cast<int>(reinterpret_cast<std::uintptr_t>(c_handle))
                              : PMPI_Comm_toint(static_cast<MPI_Comm>(c_handle));
}

template <class CHandle>
class HandleVariable {
 public:
  // `value` is null for an output. It is apart from the object, so that the rest can stay in registers.
  HandleVariable(int* variable, CHandle& value) : variable_(variable), given_(value), value_(value) {}
  [[gnu::always_inline]] ~HandleVariable() {
    if (value_ != given_) [[likely]]
      *variable_ = integer_of(value_);
  }
  operator CHandle*() { return &value_; }

 private:
  int* variable_;
  CHandle given_;
  CHandle& value_;
};

// An array for one call, on the stack if it is short.
template <class T>
class Scratch {
 public:
  explicit Scratch(std::int64_t size) {
    if (size > std::ssize(stack_)) [[unlikely]]
      data_ = allocate(size);
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    if (data_ != stack_) [[unlikely]]
      delete[] data_;
  }
  T* data() { return data_; }

 private:
  [[gnu::noinline, clang::preserve_most]] static T* allocate(std::int64_t size) { return new T[size]; }

  T stack_[128];
  T* data_ = stack_;
};

enum class Use : std::uint8_t { in, out, inout };

// All that a call does to a handle which it both reads and writes here is to make it null.
template <class CHandle, Use use>
class HandleArray {
 public:
  [[gnu::always_inline]] HandleArray(int* array, std::int64_t size)
      : array_(array), size_(size), values_(size) {
    CHandle* values = values_.data();
    for (std::int64_t at = 0; at < size; ++at)
      values[at] = use == Use::out ? nullptr : handle<CHandle>(array[at]);
  }
  [[gnu::always_inline]] ~HandleArray() {
    const CHandle* values = values_.data();
    for (std::int64_t at = 0; use != Use::in && at < size_; ++at) {
      if (use == Use::out ? values[at] == nullptr : !predefined(values[at])) continue;
      if (const int integer = integer_of(values[at]); integer != array_[at]) [[likely]]
        array_[at] = integer;
    }
  }
  operator CHandle*() { return values_.data(); }

 private:
  int* array_;
  std::int64_t size_;
  Scratch<CHandle> values_;
};

// Positions in an array, which Fortran counts from 1.
class Indices {
 public:
  Indices(int* array, int size) : array_(array), size_(size), values_(size) {
    std::fill_n(values_.data(), size, unwritten);
  }
  [[gnu::noinline]] ~Indices() {
    const int* values = values_.data();
    for (int at = 0; at < size_ && values[at] != unwritten; ++at) {
      array_[at] = values[at] == MPI_UNDEFINED ? MPI_UNDEFINED : values[at] + 1;
    }
  }
  operator int*() { return values_.data(); }

 private:
  static constexpr int unwritten = -1;
  int* array_;
  int size_;
  Scratch<int> values_;
};

// Strings, which Fortran pads with blanks

enum class Trim : std::uint8_t { end, both_ends };

class Text {
 public:
  [[gnu::noinline]] Text(const char* padded, std::size_t length, Trim trim) : text_(padded, length) {
    text_.erase(text_.find_last_not_of(' ') + 1);
    if (trim == Trim::both_ends) text_.erase(0, text_.find_first_not_of(' '));
  }
  operator const char*() const { return text_.c_str(); }

 private:
  std::string text_;
};

// C gets the variable's own text to overwrite, and room for `longest` characters and a terminator.
class TextVariable {
 public:
  [[gnu::noinline]] TextVariable(char* variable, std::size_t length, std::int64_t longest)
      : variable_(variable), length_(length), text_(std::max<std::int64_t>(longest, length) + 1) {
    *std::copy_n(variable, length, text_.data()) = '\0';
  }
  [[gnu::noinline]] ~TextVariable() {
    const std::string_view text = text_.data();
    std::fill(variable_ + text.copy(variable_, length_), variable_ + length_, ' ');
  }
  operator char*() { return text_.data(); }

 private:
  char* variable_;
  std::size_t length_;
  Scratch<char> text_;
};

// The room for a string, in which only C counts a terminator.
class Room {
 public:
  explicit Room(int* variable)
      : variable_(variable), value_(*variable > 0 ? std::min(*variable, INT32_MAX - 1) + 1 : *variable) {}
  ~Room() { *variable_ = value_ > 0 ? value_ - 1 : value_; }
  operator int*() { return &value_; }

 private:
  int* variable_;
  int value_;
};

// The address of a buffer that has been detached. Only mpi_f08 has a variable for it.
class Detached {
 public:
  explicit Detached(void** variable) : variable_(variable), value_(this) {}
  ~Detached() {
    if (variable_ == nullptr || value_ == this) return;
    *variable_ = value_ == MPI_BUFFER_AUTOMATIC ? &belay_buffer_automatic : value_;
  }
  operator void*() { return &value_; }

 private:
  void** variable_;
  void* value_;
};

// The buffers of mpi_f08

[[gnu::noinline]] inline void* contiguous(const char* name, const Descriptor& array) {
  if (!array.contiguous()) reject_section(name);
  return address_of(array.base);
}

// A buffer, count and datatype. Those of a section become one element of a datatype made for the call.
class Described {
 public:
  [[gnu::noinline]] Described(const char* name, const Descriptor& array, MPI_Count given_count,
                              int given_type)
      : address(address_of(array.base)), count(given_count), type(handle<MPI_Datatype>(given_type)) {
    if (!array.contiguous()) made_ = section_type(name, array, count, type);
    if (made_ == nullptr) return;
    count = 1;
    type = made_;
  }
  ~Described() {
    if (made_ != nullptr) PMPI_Type_free(&made_);
  }

  void* address;
  MPI_Count count;
  MPI_Datatype type;

 private:
  MPI_Datatype made_ = nullptr;
};

// Stands contiguous copies in for the sections of a call whose datatype cannot be changed.
class Staging {
 public:
  ~Staging() {
    if (copies_ != nullptr) write_back(copies_, nullptr);
  }
  void* operator()(const Descriptor& array) {
    return array.contiguous() ? address_of(array.base) : stage(copies_, array);
  }
  void follow(MPI_Request* request) {
    if (copies_ != nullptr && *request != nullptr) write_back(std::exchange(copies_, nullptr), request);
  }

 private:
  Copies* copies_ = nullptr;
};

}  // namespace belay::fortran
