// One request for several.
module;
#include <algorithm>
#include <string>
#include <utility>
#include <vector>
export module belay.message.joined;
export import belay.message.engine;

export namespace belay::core {

// It has the status of its first part, and the first error of any. Parts may join until it is sealed.
class Joined : public Request, Continuation {
 public:
  Joined(Engine& engine, const Context* context) : Request(context), Continuation(engine.ready()) {}

  // Null stands for a part that is done.
  void add(Ref<Request> part) {
    if (part) parts_.push_back(std::move(part));
  }
  void seal() {
    retain();
    for (const Ref<Request>& part : parts_) part->then(*this);
    if (!waiting()) resume();
  }

  void cancel() override {
    for (const Ref<Request>& part : parts_) part->cancel();
  }
  bool let_go() override {
    return std::ranges::count_if(parts_, [](const auto& part) { return part->let_go(); }) ==
           std::ssize(parts_);
  }
  [[nodiscard]] std::string describe() const override {
    const auto pending = std::ranges::find_if_not(parts_, &Request::done);
    return pending != parts_.end() ? (*pending)->describe() : Request::describe();
  }

 private:
  // Runs between the last part and the whole.
  virtual void conclude() noexcept {}

  void resume() noexcept override {
    if (!parts_.empty()) status_ = parts_.front()->status();
    for (const Ref<Request>& part : std::exchange(parts_, {})) {
      if (part->error() != nullptr) set_error(*part->error());
    }
    conclude();
    complete();
    release();
  }

  std::vector<Ref<Request>> parts_;
};

// One request for whatever parts `add` gives to the Joined that it is passed.
template <class Add>
Ref<Request> join(Engine& engine, const Context* context, Add add) {
  auto whole = make<Joined>(engine, context);
  add(whole.get());
  whole->seal();
  return whole;
}

}  // namespace belay::core
