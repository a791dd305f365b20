// Handles as integers, for Fortran. An invalid one converts to one that is rejected when used.
module;
#include <mpi.h>
#include <cstdint>
#include "fortran/support.hpp"
export module belay.abi.handles;
import belay.abi;

export namespace belay::abi {

// Under the lock.
[[clang::always_inline]] int noted_integer(const void* handle) noexcept {
  const int integer = registry().to_integer(handle_of(handle));
  if (integer > 0) fortran::conversion_of(integer).note(integer, const_cast<void*>(handle));
  return integer;
}

int to_integer(const void* handle) noexcept {
  const core::Guard guard(core::runtime().lock);
  return noted_integer(handle);
}

// Gives Fortran the integer of the handle that a call has made, if it has made one. The call holds the lock.
struct IntegerOf {
  [[clang::always_inline]] ~IntegerOf() {
    if (handle != nullptr) [[likely]]
      *variable = noted_integer(handle);
  }
  const MPI_Request& handle;
  int* variable;
};

void* from_integer(int integer) noexcept {
  const core::Guard guard(core::runtime().lock);
  auto* handle = c_handle<void*>(registry().from_integer(integer));
  fortran::conversion_of(integer).note(integer, handle);
  return handle;
}

}  // namespace belay::abi
