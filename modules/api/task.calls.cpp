// The engine's side of a coroutine.
module;
#include <string>
module belay.api.task;
import belay.api.boundary;

namespace belay::detail {
namespace {

class Unfinished final : public core::Request {
 public:
  Unfinished() : Request(nullptr) {}
  bool let_go() override { return true; }
  [[nodiscard]] std::string describe() const override { return "a task"; }
};

class Alarm final : public core::Request, core::Continuation {
 public:
  Alarm(core::Engine& engine, core::Request& awaited, void (*wake)(void*), void* coroutine)
      : Request(nullptr),
        Continuation(engine.ready()),
        awaited_(awaited),
        wake_(wake),
        coroutine_(coroutine) {
    awaited.then(*this);
  }

  bool let_go() override {
    awaited_->forget_continuation();
    unlink();
    return true;
  }

 private:
  // The coroutine drops this as soon as it runs.
  void resume() noexcept override {
    core::Engine* engine = core::runtime().engine();
    if (engine == nullptr) return;  // the job is ending
    const char* interrupted = engine->call();
    wake_(coroutine_);
    engine->set_call(interrupted);
  }

  core::Ref<core::Request> awaited_;
  void (*wake_)(void*);
  void* coroutine_;
};

}  // namespace

Pending begin_task() {
  return core::api_call("belay::Task", {}, [](core::Engine&) {
    return Pending(core::Ref<core::Request>(core::make<Unfinished>()).detach());
  });
}

void end_task(void* request) noexcept {
  const core::Guard guard(core::runtime().lock);
  static_cast<core::Request*>(request)->complete();
}

bool resume_after(const Pending& awaited, Pending& alarm, void (*resume)(void*), void* coroutine) {
  return core::api_call("co_await", {}, [&](core::Engine& engine) {
    auto* request = static_cast<core::Request*>(awaited.get());
    if (request == nullptr || request->done()) return false;
    alarm =
        Pending(core::Ref<core::Request>(core::make<Alarm>(engine, *request, resume, coroutine)).detach());
    return true;
  });
}

}  // namespace belay::detail
