// The life of a job.
module;
#include <concepts>
#include <type_traits>
export module belay.api.run;
export import belay.api.comm;

export namespace belay {

namespace detail {
int run_job(void* body, int (*call)(void* body, const Comm& world));
}

// Joins the job, calls `body` with all its ranks, and waits for them to finish. Returns the result of
// `body`, or 0 if it has none. An exception that escapes is reported and ends the whole job.
template <std::invocable<const Comm&> Body>
[[nodiscard]] int run(Body body) {
  return detail::run_job(&body, [](void* erased, const Comm& world) -> int {
    Body& function = *static_cast<Body*>(erased);
    if constexpr (std::is_void_v<std::invoke_result_t<Body&, const Comm&>>) {
      function(world);
      return 0;
    } else {
      static_assert(std::same_as<std::invoke_result_t<Body&, const Comm&>, int>,
                    "The body of belay::run returns nothing, or an int for the exit code.");
      return function(world);
    }
  });
}

}  // namespace belay
