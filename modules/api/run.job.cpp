// Opening and closing the world around the user's function, and reporting what it throws.
module;
#include <source_location>
module belay.api.run;
import belay.api.boundary;

namespace belay::detail {
namespace {

constexpr const char* run_name = "belay::run";

Comm open_world() {
  const core::Guard guard(core::runtime().lock);
  core::runtime().open_world();
  return {Owner(core::api_handle(core::Runtime::world_handle), Claim::borrowed), {}};
}

void close_world() {
  const core::ApiCall call(run_name);
  core::runtime().enter(run_name);
  core::runtime().close_world();
}

}  // namespace

int run_job(void* body, int (*call)(void* body, const Comm& world)) {
  try {
    const int code = call(body, open_world());
    close_world();
    return code;
  } catch (...) {
    core::end_job(run_name);
  }
}

}  // namespace belay::detail
