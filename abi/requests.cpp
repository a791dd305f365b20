// Starting and completing requests. The wait, test and get-status calls are three ways to use the same steps.
module;
#include <mpi.h>
#include <cstddef>
#include <optional>
#include <span>
#include <utility>
export module belay.abi.requests;
import belay.abi;
import belay.abi.generalised;

namespace belay::abi {
using namespace core;

enum class Way { wait, test, look };
using Requests = Handles<Request>;

// Null for MPI_REQUEST_NULL and for an inactive request.
[[clang::always_inline]] Request* active(Unchecked<Request> handle) {
  if (handle.is_null()) return nullptr;
  Request& request = handle.get();
  return request.active() ? &request : nullptr;
}

// Waits for a request, fills its status, and ends it unless the call only looks. Gives it back if it
// has failed.
[[clang::always_inline]] Ref<Request> report(Way way, Held<Request> handle, Request& awaited,
                                             StatusSlot status) {
  Ref<Request> request = awaited;
  if (!request->done()) engine().wait(*request);
  const bool elaborate = request->elaborate();
  if (elaborate) request->collect();
  status.set(request->status());
  if (way != Way::look && (!elaborate || request->retire())) handle.release();
  if (request->error() == nullptr) [[likely]]
    return nullptr;
  return request;
}

void report_one(Way way, Held<Request> handle, Request& done, StatusSlot status) {
  if (const Ref<Request> failed = report(way, handle, done, status))
    raise_on(failed->context(), *failed->error());
}

void report_empty(StatusSlot status) {
  status.set({});
  status.set_error(MPI_SUCCESS);
}

// Reports several requests. The standard has MPI_ERROR set only if one has failed, but programs read it
// anyway, since other MPIs always set it.
class Reports {
 public:
  Reports(Way way, StatusSlots statuses, std::size_t count = 0)
      : way_(way), statuses_(statuses), count_(count) {}

  [[gnu::noinline]] void add(Held<Request> handle, std::size_t index) {
    Request* request = active(handle);
    if (request == nullptr) {
      report_empty(statuses_[count_]);
    } else if (Ref<Request> failed = report(way_, handle, *request, statuses_[count_])) [[unlikely]] {
      add_failure(std::move(failed), index);
    } else {
      statuses_[count_].set_error(MPI_SUCCESS);
    }
    ++count_;
  }

  // Raises MPI_ERR_IN_STATUS if any has failed.
  void conclude() const {
    if (!first_failed_) [[likely]]
      return;
    const Error& error = *first_failed_->error();
    raise_on(first_failed_->context(),
             Error(ErrorClass::in_status, text("Request {} failed with {}: {}", first_index_,
                                               name_of(error.error_class()), error.what())));
  }
  [[nodiscard]] std::size_t count() const { return count_; }

 private:
  [[gnu::noinline]] void add_failure(Ref<Request> failed, std::size_t index) {
    statuses_[count_].set_error(static_cast<int>(failed->error()->error_class()));
    if (first_failed_) return;
    first_failed_ = std::move(failed);
    first_index_ = index;
  }

  Way way_;
  StatusSlots statuses_;
  std::size_t count_;
  Ref<Request> first_failed_;
  std::size_t first_index_ = 0;
};

// Whether `ready` holds after as much progress as `way` allows.
template <class Ready>
bool reach(Way way, Ready ready, const Request* subject = nullptr) {
  if (ready()) {
    engine().poll_now_and_then();
    return true;
  }
  if (way != Way::wait) {
    engine().poll_politely();
    return ready();
  }
  engine().wait_until(ready, subject);
  return true;
}

bool complete_one(Way way, Held<Request> handle, StatusSlot status) {
  Request* request = active(handle);
  if (request == nullptr) {
    report_empty(status);
    return true;
  }
  const Ref<Request> kept = *request;
  if (!reach(way, [request] { return request->done(); }, request)) return false;
  report_one(way, handle, *request, status);
  return true;
}

// Checks every handle, so that a bad one is found before anything changes.
Request* first_active(Requests requests) {
  Request* first = nullptr;
  for (std::size_t index = requests.size(); index-- > 0;) {
    if (Request* request = active(requests[index])) first = request;
  }
  return first;
}

// This also checks every handle.
bool all_done(Requests requests) {
  bool done = true;
  for (std::size_t index = 0; index < requests.size(); ++index) {
    if (!requests[index].is_null()) done &= requests[index].get().done();
  }
  return done;
}

// The short way to end a request of the usual kind. False for any other.
[[clang::always_inline]] bool end_simply(Held<Request> handle, StatusSlot status) {
  const bool ended = registry().remove_if<Request>(handle.handle, [status](const Request& request) {
    if (!request.simply_done()) return false;
    status.set(request.status());
    status.set_error(MPI_SUCCESS);
    return true;
  });
  if (ended) handle.assign(null_handle(Kind::request));
  return ended;
}

// Waits for requests from the first on and ends them, for as long as they are of the usual kind. Gives their
// number.
std::size_t complete_simply(Requests requests, StatusSlots statuses) {
  bool checked = false;
  for (std::size_t index = 0; index < requests.size(); ++index) {
    const Held<Request> handle = requests[index];
    if (end_simply(handle, statuses[index])) [[likely]]
      continue;
    if (handle.is_null()) {
      report_empty(statuses[index]);
      continue;
    }
    const Ref<Request> request = handle.get();
    if (!request->done()) engine().poll();
    if (!request->done()) {
      if (!std::exchange(checked, true)) all_done(requests);  // a bad handle must not hide behind a wait
      engine().wait(*request);
    }
    if (!end_simply(handle, statuses[index])) return index;
  }
  return requests.size();
}

bool complete_all(Way way, Requests requests, StatusSlots statuses) {
  if (way != Way::wait && !all_done(requests)) {
    engine().poll_politely();
    if (!all_done(requests)) return false;
  }
  engine().poll_now_and_then();
  Reports reports(way, statuses, way == Way::look ? 0 : complete_simply(requests, statuses));
  while (reports.count() < requests.size()) reports.add(requests[reports.count()], reports.count());
  reports.conclude();
  return true;
}

bool finished(Unchecked<Request> handle) {
  const Request* request = active(handle);
  return request != nullptr && request->done();
}

// The first that is done: `undefined` if none is active, and nothing if `way` cannot wait for one.
std::optional<int> reach_any(Way way, Requests requests) {
  const Request* subject = first_active(requests);
  if (subject == nullptr) return undefined;
  const Ref<const Request> kept = *subject;
  std::size_t index = 0;
  const auto any = [&] {
    for (index = 0; index < requests.size() && !finished(requests[index]);) ++index;
    return index < requests.size();
  };
  return reach(way, any, subject) ? std::optional(static_cast<int>(index)) : std::nullopt;
}

// These two write their results themselves, since the caller needs them after an error too.
bool complete_any(Way way, Requests requests, int& index, StatusSlot status) {
  const std::optional<int> first = reach_any(way, requests);
  index = first.value_or(undefined);
  if (first == undefined) report_empty(status);
  if (index != undefined) report_one(way, requests[index], requests[index].get(), status);
  return first.has_value();
}

void complete_some(Way way, Requests requests, int& count, std::span<int> indices, StatusSlots statuses) {
  const std::optional<int> first = reach_any(way, requests);
  count = first ? undefined : 0;
  if (!first || first == undefined) return;
  Reports reports(way, statuses);
  for (std::size_t index = *first; index < requests.size(); ++index) {
    if (!finished(requests[index])) continue;
    indices[reports.count()] = static_cast<int>(index);
    reports.add(requests[index], index);
  }
  count = static_cast<int>(reports.count());
  reports.conclude();
}

// `flag` is true even if completing a request raises its error.
template <class Complete>
void answer(int& flag, Complete complete) {
  flag = 1;
  flag = complete() ? 1 : 0;
}

}  // namespace belay::abi

export namespace belay::abi {

void wait(Held<Request> request, StatusSlot status) { complete_one(Way::wait, request, status); }
void test(Held<Request> request, int& flag, StatusSlot status) {
  answer(flag, [&] { return complete_one(Way::test, request, status); });
}
void request_get_status(Unchecked<Request> request, int& flag, StatusSlot status) {
  answer(flag, [&] { return complete_one(Way::look, Held<Request>(&request.handle), status); });
}

void waitall(Requests requests, StatusSlots statuses) { complete_all(Way::wait, requests, statuses); }
void testall(Requests requests, int& flag, StatusSlots statuses) {
  answer(flag, [&] { return complete_all(Way::test, requests, statuses); });
}
void request_get_status_all(Requests requests, int& flag, StatusSlots statuses) {
  answer(flag, [&] { return complete_all(Way::look, requests, statuses); });
}

void waitany(Requests requests, int& index, StatusSlot status) {
  complete_any(Way::wait, requests, index, status);
}
void testany(Requests requests, int& index, int& flag, StatusSlot status) {
  answer(flag, [&] { return complete_any(Way::test, requests, index, status); });
}
void request_get_status_any(Requests requests, int& index, int& flag, StatusSlot status) {
  answer(flag, [&] { return complete_any(Way::look, requests, index, status); });
}

void waitsome(Requests requests, int& count, std::span<int> indices, StatusSlots statuses) {
  complete_some(Way::wait, requests, count, indices, statuses);
}
void testsome(Requests requests, int& count, std::span<int> indices, StatusSlots statuses) {
  complete_some(Way::test, requests, count, indices, statuses);
}
void request_get_status_some(Requests requests, int& count, std::span<int> indices, StatusSlots statuses) {
  complete_some(Way::look, requests, count, indices, statuses);
}

void start(Held<Request> handle) {
  Request& request = handle.get();
  try {
    request.start();
  } catch (const Error& error) {
    raise_on(request.context(), error);
  }
}

void startall(Requests requests) {
  for (std::size_t index = 0; index < requests.size(); ++index) requests[index].get();
  for (std::size_t index = 0; index < requests.size(); ++index) start(requests[index]);
}

void cancel(Held<Request> request) { request.get().cancel(); }

void request_free(Held<Request> request) {
  if (auto* generalised = dynamic_cast<Generalised*>(&request.get())) {
    request.assign(null_handle(Kind::request));
    generalised->abandon();
  } else {
    request.release();
  }
}

}  // namespace belay::abi
