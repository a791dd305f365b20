// The standard lets any send wait for its receive, and any collective call for all ranks. Under --check they
// do, so a program that counts on buffering deadlocks, and that is proved. Where it cannot be, as between
// hosts or against a rank that polls, the job must not hang. So such a wait ends after a while, and the next
// is shorter.
module;
#include <algorithm>
#include <cmath>
#include <string>
#include <utility>
export module belay.check.patience;
export import belay.message.engine;
import belay.base.system;

namespace belay::core {

struct Waiting {};

class Delayed final : public Request, Continuation, public Link<Waiting> {
 public:
  Delayed(Engine& engine, Ref<Request> inner, std::string words)
      : Request(inner->context()),
        Continuation(engine.ready()),
        inner_(std::move(inner)),
        words_(std::move(words)) {
    retain();
    inner_->then(*this);
  }

  void cancel() override {
    if (!done()) inner_->cancel();
  }
  bool let_go() override { return inner_->let_go(); }
  [[nodiscard]] std::string describe() const override {
    return (words_.empty() ? inner_->describe() : words_) + ", which --check does not buffer";
  }

  // A send goes on from a copy, and a barrier without anyone waiting for it.
  void relent() {
    Link<Waiting>::unlink();
    if (inner_->done() || (words_.empty() && !inner_->let_go())) return;
    inner_->forget_continuation();
    resume();
  }

  const double since = monotonic_seconds();

 private:
  void resume() noexcept override {
    Link<Waiting>::unlink();
    status_.cancelled = inner_->status().cancelled;
    complete();
    release();
  }

  Ref<Request> inner_;
  std::string words_;
};

export class Patience {
 public:
  explicit Patience(Engine& engine) : engine_(engine) {}

  // Stands for a synchronous send, or for a barrier that `words` describes. Null if that is done.
  Ref<Request> wait_for(Ref<Request> inner, std::string words = {}) {
    if (!inner || inner->done()) return nullptr;
    const Ref<Delayed> delayed = make<Delayed>(engine_, std::move(inner), std::move(words));
    waiting_.push(*delayed);
    return delayed;
  }

  // Ends the waits that have lasted too long, and then gives 0. Otherwise gives the seconds until one will
  // have.
  double review() {
    if (waiting_.empty()) return INFINITY;
    const double left = waiting_.first()->since + seconds_ - monotonic_seconds();
    if (left > 0) return left;
    while (Delayed* next = waiting_.first()) next->relent();
    seconds_ /= 2;
    return 0;
  }

 private:
  Engine& engine_;
  List<Delayed, Waiting> waiting_;
  double seconds_ = 4;  // enough for a proof on a busy machine
};

}  // namespace belay::core
