// An all-to-all in which no rank knows who will send to it. Its messages are synchronous, and a rank joins
// a barrier once its own have been matched. So when the barrier ends, all have been (Hoefler, Siebert and
// Lumsdaine's nonblocking consensus). It costs the messages and log p rounds.
module;
#include <functional>
#include <span>
#include <string>
#include <utility>
export module belay.collective.sparse;
export import belay.collective.collective;
import belay.message.joined;

namespace belay::core {

export struct Addressed {
  Rank to;
  Data data;
};

// Messages come one at a time. `post` starts the receive of each, and then `arrived` is told its source.
export struct Inbox {
  std::function<Ref<Request>(Address)> post;
  std::function<void(Rank)> arrived;
};

// It owns itself until it ends.
class SparseExchange final : public Request {
 public:
  SparseExchange(Engine& engine, const Context& context, std::span<const Addressed> messages, Inbox inbox)
      : Request(&context),
        engine_(engine),
        inbox_(std::move(inbox)),
        tag_(context.next_collective_tag()),
        barrier_tag_(context.next_collective_tag()) {
    outgoing_.request = join(engine, &context, [&](Joined* sends) {
      for (const auto& [to, data] : messages)
        sends->add(engine.send(context, data, {to, tag_, Lane::collective}, SendMode::synchronous));
    });
    listen();
    retain();
    advance();
  }

  bool let_go() override {
    if (done()) return true;
    for (Watch* watch : {&outgoing_, &incoming_}) {
      watch->unlink();
      if (!watch->request) continue;
      watch->request->forget_continuation();
      if (!watch->request->done()) engine_.take_back(*watch->request);
    }
    end();
    return true;
  }
  [[nodiscard]] std::string describe() const override {
    return (outgoing_.request ? outgoing_ : incoming_).request->describe();
  }

 private:
  struct Watch final : Continuation {
    explicit Watch(SparseExchange& whole) : Continuation(whole.engine_.ready()), whole(whole) {}
    void resume() noexcept override { whole.advance(); }

    // Gives the request if it is done, and otherwise sees that it is heard of.
    Ref<Request> finished() {
      if (request && request->done()) {
        unlink();
        if (request->error() != nullptr) whole.set_error(*request->error());
        return std::move(request);
      }
      if (request && !waiting()) request->then(*this);
      return nullptr;
    }

    SparseExchange& whole;
    Ref<Request> request;
  };

  void listen() { incoming_.request = inbox_.post({any_source, tag_, Lane::collective}); }

  void advance() {
    while (outgoing_.finished()) {
      if (std::exchange(in_barrier_, true)) break;
      outgoing_.request = start_collective(engine_, *context(), Collective::barrier(), barrier_tag_);
    }
    const bool closing = !outgoing_.request;
    if (closing) incoming_.request->cancel();
    while (const Ref<Request> message = incoming_.finished()) {
      if (!message->status().cancelled && message->error() == nullptr) deliver(message->status().source);
      if (closing) return end();
      listen();
    }
  }

  void deliver(Rank source) {
    try {
      inbox_.arrived(source);
    } catch (const Error& error) {
      set_error(error);
    } catch (...) {
      set_error(Error(ErrorClass::no_mem, "A message of a sparse all-to-all could not be stored."));
    }
  }

  void end() {
    complete();
    release();
  }

  Engine& engine_;
  Inbox inbox_;
  Tag tag_;
  Tag barrier_tag_;
  bool in_barrier_ = false;
  Watch outgoing_{*this};  // the sends, and then the barrier
  Watch incoming_{*this};
};

export Ref<Request> start_sparse_exchange(Engine& engine, const Context& context,
                                          std::span<const Addressed> messages, Inbox inbox) {
  return make<SparseExchange>(engine, context, messages, std::move(inbox));
}

}  // namespace belay::core
