// Generalised requests: operations of the user's own, which the wait and test calls complete.
module;
#include <mpi.h>
#include <functional>
#include <string>
#include <utility>
export module belay.abi.generalised;
import belay.abi;
import belay.abi.callbacks;

export namespace belay::abi {
using namespace core;

class Generalised final : public Request {
 public:
  // Each returns an error code.
  struct Callbacks {
    std::function<int(MPI_Status*)> query;
    std::function<int()> free;
    std::function<int(bool complete)> cancel;
  };

  explicit Generalised(Callbacks callbacks) : Request(nullptr), callbacks_(std::move(callbacks)) {
    elaborate_ = true;
  }

  void cancel() override { check_callback(call_user(callbacks_.cancel, done()), "cancel callback"); }
  [[nodiscard]] std::string describe() const override { return "a call of MPI_Grequest_complete"; }

  void collect() override {
    MPI_Status status{};
    StatusSlot{&status}.set({});
    note(call_user(callbacks_.query, &status), "query callback");
    status_ = StatusSlot{&status}.get();
  }
  bool retire() override {
    note(call_user(callbacks_.free), "free callback");
    return true;
  }

  // A copy of a freed handle must still work in MPI_Grequest_complete, so the later of the two calls ends it.
  void abandon() {
    if (std::exchange(abandoned_, true)) fail(ErrorClass::request, "The request has already been freed.");
    end_if_over();
  }
  void finish() {
    if (done()) fail(ErrorClass::request, "The request has already been completed.");
    complete();
    end_if_over();
  }

 private:
  void note(int code, const char* callback) {
    try {
      check_callback(code, callback);
    } catch (const Error& error) {
      set_error(error);
    }
  }

  void end_if_over() {
    if (!done() || !abandoned_) return;
    const Ref<Generalised> kept = *this;
    registry().remove(handle());
    check_callback(call_user(callbacks_.free), "free callback");
  }

  Callbacks callbacks_;
  bool abandoned_ = false;
};

Ref<Request> grequest_start(MPI_Grequest_query_function* query, MPI_Grequest_free_function* free,
                            MPI_Grequest_cancel_function* cancel, void* state) {
  return make<Generalised>(Generalised::Callbacks{
      [=](MPI_Status* status) { return query != nullptr ? query(state, status) : MPI_SUCCESS; },
      [=] { return free != nullptr ? free(state) : MPI_SUCCESS; },
      [=](bool complete) { return cancel != nullptr ? cancel(state, complete ? 1 : 0) : MPI_SUCCESS; }});
}

void grequest_complete(Request& request) {
  auto* generalised = dynamic_cast<Generalised*>(&request);
  if (generalised == nullptr) fail(ErrorClass::request, "The request is not from MPI_Grequest_start.");
  generalised->finish();
}

}  // namespace belay::abi
