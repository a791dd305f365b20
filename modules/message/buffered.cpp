// Buffered sends. The attached buffer is a budget: messages wait in the engine's own memory, so they
// never fail through fragmentation, and a buffer that the user frees too early does no harm.
module;
#include <cstdint>
#include <deque>
#include <limits>
#include <string>
#include <utility>
export module belay.message.buffered;
export import belay.message.engine;
import belay.base.fail;

export namespace belay::core {

class SendBuffer final : public Object {
 public:
  static constexpr Bytes unlimited = std::numeric_limits<Bytes>::max();

  SendBuffer(Engine& engine, void* address, Bytes size) : engine_(engine), address_(address), size_(size) {}

  [[nodiscard]] void* address() const { return address_; }
  [[nodiscard]] Bytes size() const { return size_; }

  void send(const Context& context, const Data& data, Address to) {
    const Bytes cost = data.bytes();
    // Charging this to each message that waits would make the verdict depend on the transport.
    if (engine_.settings().check && cost > size_ - overhead) {
      fail(ErrorClass::buffer,
           "The message needs {} bytes and MPI_BSEND_OVERHEAD, which is {}, but the attached buffer has {}.\n"
           "Attach a larger buffer, or MPI_BUFFER_AUTOMATIC.",
           cost, overhead, size_);
    }
    while (cost > size_ - used_ && engine_.poll()) {
    }
    if (cost > size_ - used_) {
      fail(ErrorClass::buffer,
           "The message needs {} bytes, but only {} of the {} in the attached buffer are free.\n"
           "Attach a larger buffer, or MPI_BUFFER_AUTOMATIC.",
           cost, size_ - used_, size_);
    }
    if (Ref<Request> sending = engine_.send(context, data, to)) {
      sending->let_go();
      pending_.push(*new Pending(*this, std::move(sending), cost));
    }
  }

  // Done when the messages that are in the buffer now have left it.
  Ref<Request> flush(const Context* context) {
    const Ref<Flush> flush = make<Flush>(context, messages_);
    flushes_.push_back(flush);
    end_flushes();
    return flush;
  }

 private:
  static constexpr Bytes overhead = 512;  // MPI_BSEND_OVERHEAD

  struct Pending final : Continuation, Link<Pending> {
    Pending(SendBuffer& owner, Ref<Request> request, Bytes cost)
        : Continuation(owner.engine_.ready()),
          buffer(owner),
          sending(std::move(request)),
          cost(cost),
          turn(owner.messages_++) {
      owner.used_ += cost;
      sending->then(*this);
    }
    void resume() noexcept override {
      Link<Pending>::unlink();
      buffer->used_ -= cost;
      buffer->end_flushes();
      delete this;
    }
    Ref<SendBuffer> buffer;
    Ref<Request> sending;
    Bytes cost;
    std::uint64_t turn;
  };

  struct Flush final : Request {
    Flush(const Context* context, std::uint64_t messages) : Request(context), messages(messages) {}
    [[nodiscard]] std::string describe() const override { return "its buffered messages to be received"; }
    std::uint64_t messages;
  };

  void end_flushes() {
    const std::uint64_t gone = pending_.empty() ? messages_ : pending_.first()->turn;
    for (; !flushes_.empty() && flushes_.front()->messages <= gone; flushes_.pop_front())
      flushes_.front()->complete();
  }

  Engine& engine_;
  void* address_;
  Bytes size_;
  Bytes used_ = 0;
  std::uint64_t messages_ = 0;
  List<Pending, Pending> pending_;
  std::deque<Ref<Flush>> flushes_;
};

}  // namespace belay::core
