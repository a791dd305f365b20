// One receive: what it accepts, and how bytes reach its buffer.
module;
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <utility>
export module belay.message.receive;
export import belay.memory.heap;
export import belay.message.landing;
export import belay.message.matching;
export import belay.message.witness;
export import belay.transport.transport;
import belay.base.copy;

export namespace belay::core {

// While it is posted, the queue owns it.
class Receive final : public Request, public Posted {
 public:
  [[clang::always_inline]] Receive(PostedQueue& queue, const Context& context, Address from, const Data& data,
                                   Ref<Landing> landing, const void* subject)
      : Request(&context),
        queue_(queue),
        data_{data.base, data.count, data.type},
        type_(*data.type),
        landing_(std::move(landing)),
        call_(from.call),
        subject_(subject) {
    assign(envelope, {channel_of(context, from.lane), from.rank, from.tag});
  }

  [[clang::always_inline]] inline ~Receive() override = default;

  // What few receives have.
  struct Extras : Pooled {
    Fold fold;
    Ref<Block> memory;
  };
  [[gnu::noinline]] void set_extras(const Fold& fold, Ref<Block> memory) {
    extras_.reset(new Extras{{}, fold, std::move(memory)});
  }
  // Before it is posted, by the call `poster`.
  [[gnu::cold, gnu::noinline]] void show_to(Witness& witness, const char* poster);

  // Takes the message with this envelope. A mistake becomes the request's error, and the message is
  // consumed all the same, so that its sender does not hang.
  [[clang::always_inline]] void match(const Status& message, Signature signature, bool check_types) {
    const Bytes size = message.bytes;
    status_ = {.source = message.source, .tag = message.tag, .bytes = size, .call = message.call};
    const bool suits =
        signature == data_.signature() || (!landing_ && (!check_types || data_.accepts(signature, size)));
    if (!fits(size) || !suits || message.call != call_) [[unlikely]]
      match_with_care(signature, check_types);
  }

  // Matches a message that is all there, stores it, and completes.
  [[clang::always_inline]] void take_whole(const Status& message, Signature signature, const std::byte* bytes,
                                           bool check_types) {
    if (fits(message.bytes) && !extras_ && message.call == call_ && signature == data_.signature() &&
        data_.type->dense()) [[likely]] {
      status_ = {.source = message.source, .tag = message.tag, .bytes = message.bytes, .call = message.call};
      move_bytes(data_.first_byte(), bytes, message.bytes);
    } else {
      take_with_care(Status(message), signature, bytes, check_types);
    }
    complete();
  }

  // How much of its message it has room for.
  [[nodiscard]] Bytes wanted() const { return status_.bytes; }

  [[nodiscard]] bool folding() const { return extras_ && extras_->fold.kernel != nullptr; }
  // Its buffer, if the bytes of its message can go there as they are.
  [[nodiscard]] std::span<std::byte> plain_room() const {
    return !folding() && data_.contiguous() ? std::span(data_.first_byte(), wanted())
                                            : std::span<std::byte>();
  }
  [[nodiscard]] const Block* memory() const { return extras_ ? extras_->memory.get() : nullptr; }
  // The sender may write into the buffer until the receive is done.
  void lend() { lent_ = true; }

  [[clang::always_inline]] void store(Bytes offset, std::span<const std::byte> bytes) {
    const Bytes size = std::min(static_cast<Bytes>(bytes.size()), wanted() - offset);
    if (size <= 0) return;
    if (folding()) {
      store_folded(offset, bytes.first(size));
    } else {
      data_.unpack(offset, bytes.first(size));
    }
  }

  void cancel() override;
  bool let_go() override;
  [[nodiscard]] std::string describe() const override;

 private:
  // Without asking its landing.
  [[nodiscard, clang::always_inline]] bool fits(Bytes size) const {
    return landing_ ? size == data_.bytes() && size > 0 : size <= data_.bytes();
  }
  [[gnu::noinline]] void take_with_care(const Status& message, Signature signature, const std::byte* bytes,
                                        bool check_types);
  [[gnu::noinline]] void match_with_care(Signature signature, bool check_types);
  [[gnu::noinline]] void store_folded(Bytes offset, std::span<const std::byte> bytes) const;

  PostedQueue& queue_;
  Data data_;
  Ref<const Datatype> type_;
  std::unique_ptr<Extras> extras_;
  Ref<Landing> landing_;
  std::uint32_t call_;
  bool lent_ = false;
  const void* subject_;  // for the landing
};

}  // namespace belay::core
