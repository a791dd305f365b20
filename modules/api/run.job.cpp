// Opening and closing the world around the user's function, and reporting what it throws.
module;
#include <exception>
#include <source_location>
#include <string>
#include <string_view>
module belay.api.run;
import belay.base.fail;
import belay.comm.runtime;

namespace belay::detail {
namespace {

constexpr const char* run_name = "belay::run";

// Only for a handler that has caught something.
[[noreturn]] void end_job() {
  core::Runtime& runtime = core::runtime();
  const core::Guard guard(runtime.lock);
  try {
    throw;
  } catch (const Error& error) {
    const std::source_location& where = error.where();
    const std::string place =
        where.line() == 0 ? std::string(run_name) : core::text("{}:{}", where.file_name(), where.line());
    runtime.die(place, name_of(error.error_class()), error.what(), static_cast<int>(error.error_class()));
  } catch (const std::exception& exception) {
    runtime.die(run_name, "uncaught exception", exception.what(), 1);
  } catch (...) {
    runtime.die(run_name, "uncaught exception", "It is not a std::exception, so it has no message.", 1);
  }
}

const core::Communicator& open_world() {
  const core::Guard guard(core::runtime().lock);
  core::runtime().open_world();
  return core::runtime().world();
}

void close_world() {
  const core::Guard guard(core::runtime().lock);
  core::runtime().running_engine().set_call(run_name);
  core::runtime().close_world();
}

}  // namespace

int run_job(void* body, int (*call)(void* body, const Comm& world)) {
  try {
    const int code = call(body, Comm(&open_world()));
    close_world();
    return code;
  } catch (...) {
    end_job();
  }
}

}  // namespace belay::detail
