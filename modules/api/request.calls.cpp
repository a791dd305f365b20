// Waiting for a request, and giving one up.
module;
#include <source_location>
module belay.api.request;
import belay.api.boundary;
import belay.base.fail;

namespace belay::detail {

bool Pending::ready(Where where) const {
  return core::api_call("Request::ready", where, [&](core::Engine& engine) {
    const auto* request = static_cast<const core::Request*>(request_);
    if (request != nullptr && !request->done()) engine.poll_politely();
    return request == nullptr || request->done();
  });
}

Status Pending::wait(Where where) const {
  return core::api_call("Request::wait", where, [&](core::Engine& engine) {
    return core::finish(engine, static_cast<core::Request*>(request_));
  });
}

void Pending::drop() noexcept {
  const core::Guard guard(core::runtime().lock);
  const auto request = core::Ref<core::Request>::adopt(static_cast<core::Request*>(request_));
  if (request->done()) return;
  if (core::Engine* engine = core::runtime().engine()) {
    engine->take_back(*request);
  } else {
    request->let_go();  // sessions may have kept the engine, out of use, until the process exits
  }
}

void refuse_spent_request(Where where) {
  core::api_call("Request::wait", where, [](core::Engine&) {
    core::fail(ErrorClass::request, "This request has been waited for or moved from. Start a new operation.");
  });
  __builtin_unreachable();
}

}  // namespace belay::detail
