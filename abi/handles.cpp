// Handles as integers, for Fortran. An invalid one converts to one that is rejected when used.
module;
#include <cstdint>
#include "fortran/support.hpp"
export module belay.abi.handles;
import belay.abi;

export namespace belay::abi {

[[clang::always_inline]] int to_integer(const void* handle) noexcept {
  const core::Guard guard(core::runtime().lock);
  const int integer = registry().to_integer(handle_of(handle));
  if (integer > 0) fortran::conversion_of(integer).note(integer, const_cast<void*>(handle));
  return integer;
}

void* from_integer(int integer) noexcept {
  const core::Guard guard(core::runtime().lock);
  auto* handle = c_handle<void*>(registry().from_integer(integer));
  fortran::conversion_of(integer).note(integer, handle);
  return handle;
}

}  // namespace belay::abi
