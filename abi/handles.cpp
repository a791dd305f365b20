// Handles as integers, for Fortran. An invalid one converts to one that is rejected when used.
module;
#include <cstdint>
export module belay.abi.handles;
import belay.abi;

export namespace belay::abi {

int to_integer(const void* handle) noexcept {
  const core::Guard guard(core::runtime().lock);
  return registry().to_integer(handle_of(handle));
}

void* from_integer(int integer) noexcept {
  const core::Guard guard(core::runtime().lock);
  return c_handle<void*>(registry().from_integer(integer));
}

}  // namespace belay::abi
