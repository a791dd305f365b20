// A request that can be started again and again. Each start makes an ordinary request, so every
// operation has a persistent form without a second implementation.
module;
#include <string>
#include <utility>
export module belay.message.persistent;
export import belay.message.engine;
import belay.base.fail;

export namespace belay::core {

class Persistent : public Request, Continuation {
 public:
  Persistent(Engine& engine, const Context* context) : Request(context), Continuation(engine.ready()) {
    active_ = false;
    elaborate_ = true;
    complete();
  }

  void start() override {
    if (active_)
      fail(ErrorClass::request, "The request is already active. Wait for it before starting it again.");
    round_ = launch();
    restart();
    active_ = true;
    follow_round();
  }

  bool retire() override {
    active_ = false;
    round_ = nullptr;
    return false;
  }
  void cancel() override {
    if (!round_) return;
    round_->cancel();
    if (!done() || round_->done()) return;
    restart();  // a send that had gone is being recalled
    follow_round();
  }
  bool let_go() override { return !round_ || round_->let_go(); }
  [[nodiscard]] std::string describe() const override { return round_ ? round_->describe() : "a request"; }

 protected:
  // Null for an operation that is already done.
  virtual Ref<Request> launch() = 0;

 private:
  void follow_round() {
    retain();
    if (round_) round_->then(*this);
    if (!waiting()) resume();
  }

  void resume() noexcept override {
    if (round_) {
      status_ = round_->status();
      if (round_->error() != nullptr) set_error(*round_->error());
    }
    complete();
    release();
  }

  Ref<Request> round_;
};

// `launch` owns whatever the operation needs, and gives a Ref<Request> each time it is called.
template <class Launch>
Ref<Request> make_persistent(Engine& engine, const Context& context, Launch launch) {
  struct Repeated final : Persistent {
    Repeated(Engine& engine, const Context& context, Launch launch)
        : Persistent(engine, &context), launch_(std::move(launch)) {}
    Ref<Request> launch() override { return launch_(); }
    Launch launch_;
  };
  return make<Repeated>(engine, context, std::move(launch));
}

}  // namespace belay::core
