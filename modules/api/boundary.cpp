// The library's side of the C++ interface: what every call does on its way in and out. Only
// implementation units import this, since it brings the engine with it.
module;
#include <source_location>
export module belay.api.boundary;
export import belay.api.data;
export import belay.api.request;
export import belay.comm.runtime;
import belay.base.fail;

export namespace belay::core {

// Throws `error` again with the rank and the caller's line. Only for a handler that has caught it.
[[noreturn, gnu::cold]] void raise_at(const Error& error, std::source_location where) {
  if (error.where().line() != 0) throw;  // from a call inside the user's callback
  const Engine* engine = runtime().engine();
  throw Error(error.error_class(), error.what(), engine != nullptr ? world_rank(engine->place().self) : -1,
              where);
}

template <class Body>
auto api_call(const char* name, std::source_location where, Body body) {
  const Guard guard(runtime().lock);
  try {
    Engine& engine = runtime().running_engine();
    engine.set_call(name);
    return body(engine);
  } catch (const Error& error) {
    raise_at(error, where);
  }
}

// Waits for a request, which is null if the operation finished at once, and raises its error.
// Either way its buffer is free afterwards.
belay::Status finish(Engine& engine, Request* request) {
  if (request == nullptr) return {};
  try {
    engine.wait(*request);
  } catch (...) {
    request->let_go();
    throw;
  }
  request->raise_error();
  const Status& status = request->status();
  if (status.cancelled) {
    fail(ErrorClass::request,
         "This receive was withdrawn when its job ended. Wait for it inside belay::run.");
  }
  return {status.source, status.tag};
}

// Interfaces cannot name the engine's types, and so hold their objects as addresses.
inline const Communicator& communicator_at(const void* address) {
  return *static_cast<const Communicator*>(address);
}

// The view's scalars, one by one.
Data data_of(const detail::View& view);

}  // namespace belay::core
