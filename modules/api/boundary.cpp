// The library's side of the C++ interface: what every call does on its way in and out. Only
// implementation units import this, since it brings the engine with it.
module;
#include <cstddef>
#include <cstdint>
#include <source_location>
#include <utility>
export module belay.api.boundary;
export import belay.api.lend;
export import belay.api.request;
export import belay.base.fail;
export import belay.comm.runtime;

export namespace belay::core {

// Throws `error` again with the rank and the caller's line, unless it has them.
[[noreturn, gnu::cold]] void raise_at(const Error& error, std::source_location where);
// Reports the exception in flight, and ends the job.
[[noreturn, gnu::cold]] void end_job(const char* call);

// Holds the lock for one call.
class ApiCall {
 public:
  explicit ApiCall(const char* name) : name_(name) {}
  [[clang::always_inline]] ~ApiCall() { runtime().leave(name_); }

 private:
  Guard guard_{runtime().lock};
  const char* name_;
};

template <class Body>
auto api_call(const char* name, std::source_location where, Body body) {
  const ApiCall call(name);
  try {
    return body(runtime().enter(name));
  } catch (const Error& error) {
    raise_at(error, where);
  }
}

// For a destructor, which has nobody to throw to.
template <class Body>
void api_cleanup(const char* name, Body body) noexcept {
  const ApiCall call(name);
  try {
    if (runtime().engine() != nullptr) runtime().enter(name);
    body();
  } catch (...) {
    end_job(name);
  }
}

inline Handle core_handle(detail::Handle handle) { return Handle{static_cast<std::uint64_t>(handle)}; }
inline detail::Handle api_handle(Handle handle) { return detail::Handle{static_cast<std::uint64_t>(handle)}; }

[[noreturn, gnu::cold]] void reject_empty();
[[noreturn, gnu::cold]] void reject_rank(const Communicator& comm, Rank rank);

template <class T>
T& object_at(detail::Handle handle) {
  if (T* object = runtime().registry.find<T>(core_handle(handle))) [[likely]]
    return *object;
  if (handle == detail::Handle::none) reject_empty();
  return runtime().registry.get<T>(core_handle(handle));
}

template <class T>
detail::Handle publish(Ref<T> object) {
  return api_handle(runtime().registry.add(std::move(object)));
}

inline Data data_of(const detail::View& view) {
  return {static_cast<std::byte*>(const_cast<void*>(view.base)), static_cast<Count>(view.count),
          &object_at<Datatype>(view.type)};
}

inline Bytes bytes_of(std::size_t count, std::size_t size) {
  Bytes bytes = 0;
  if (__builtin_mul_overflow(count, size, &bytes))
    fail(ErrorClass::size, "{} elements of {} bytes are too many. Check the count.", count, size);
  return bytes;
}

// Makes room for `size` bytes in a destination that can be resized. The caller checks what it gets.
Data resize(const detail::Destination& destination, Bytes size);

// Takes a message only if it is of the destination's type, and fills it. A `destination` that can be resized
// must stay in place until then.
Ref<Request> receive_into(const detail::Destination& destination, Engine& engine, const Context& context,
                          Address from);

// Starts an operation, and gives it to the ledgers of its loans, or else to the caller.
template <class Start>
detail::Pending launch(Start start, std::source_location where, detail::LedgerId id,
                       detail::LedgerId other_id = {}) {
  using detail::Ledger, detail::LedgerId;
  Ledger* ledger = id == LedgerId::none ? nullptr : &Ledger::with(id);
  Ledger* other = other_id == LedgerId::none || other_id == id ? nullptr : &Ledger::with(other_id);
  Ref<Request> request = start();
  if (ledger == nullptr || !request) return detail::Pending(request.detach());
  if (other != nullptr) other->add(Ref(request).detach(), where);
  ledger->add(request.detach(), where);
  return detail::Pending();
}

// Returns when the request, which may be null, no longer uses the user's memory.
void take_back(Request* request);

// Waits for a request, which is null if the operation finished at once, and raises its error.
// Either way its buffer is free afterwards.
inline belay::Status finish(Engine& engine, Request* request) {
  if (request == nullptr) return {};
  try {
    engine.wait(*request);
  } catch (...) {
    request->let_go();
    throw;
  }
  request->raise_error();
  const Status& status = request->status();
  if (status.cancelled) [[unlikely]]
    fail(ErrorClass::request,
         "This receive was withdrawn when its job ended. Wait for it inside belay::run.");
  return {status.source, status.tag};
}

}  // namespace belay::core
