// Calling the user's functions. They run without the lock, because one may wait for a mutex of the
// user's, such as an interpreter's, that another thread holds while it calls MPI.
module;
#include <exception>
#include <type_traits>
export module belay.abi.callbacks;
import belay.comm.runtime;

export namespace belay::abi {

// Gives the function's error code, or 0 if it has none. Passes on what it throws.
template <class Function, class... Args>
int call_user(const Function& function, Args... args) {
  int code = 0;
  std::exception_ptr thrown;
  core::runtime().lock.without([&] {
    try {
      if constexpr (std::is_void_v<std::invoke_result_t<Function, Args...>>) {
        function(args...);
      } else {
        code = function(args...);
      }
    } catch (...) {
      thrown = std::current_exception();
    }
  });
  if (thrown) std::rethrow_exception(thrown);
  return code;
}

}  // namespace belay::abi
