// Waiting for a request, and giving it up.
module;
#include <algorithm>
#include <cstddef>
#include <source_location>
module belay.api.request;
import belay.api.boundary;

namespace belay::detail {
namespace {

core::Request* request_of(const Pending* pending) { return static_cast<core::Request*>(pending->get()); }
bool done(const Pending* pending) { return pending->get() == nullptr || request_of(pending)->done(); }

}  // namespace

bool Pending::ready(Where where) const {
  return core::api_call("Request::ready", where, [&](core::Engine& engine) {
    if (!done(this)) engine.poll_politely();
    return done(this);
  });
}

Status Pending::finish(void* request, Where where) {
  return core::api_call("Request::wait", where, [&](core::Engine& engine) {
    const Status status = core::finish(engine, static_cast<core::Request*>(request));
    static_cast<core::Request*>(request)->release();
    return status;
  });
}

void Pending::drop(void* request) noexcept {
  core::api_cleanup("dropping a request", [&] {
    core::take_back(core::Ref<core::Request>::adopt(static_cast<core::Request*>(request)).get());
  });
}

std::size_t first_ready(const Pending* const* all, std::size_t count, Where where) {
  return core::api_call("belay::wait_any", where, [&](core::Engine& engine) {
    if (count == 0) core::fail(ErrorClass::request, "There are no requests, so none can become ready.");
    std::size_t first = count;
    engine.wait_until([&] { return (first = std::find_if(all, all + count, done) - all) < count; });
    return first;
  });
}

}  // namespace belay::detail
