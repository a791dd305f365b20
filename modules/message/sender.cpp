// The sending half of the protocols.
module;
#include <cstdint>
#include <memory>
#include <string>
export module belay.message.sender;
export import belay.message.direct;
import belay.message.matching;

namespace belay::core {

export class Sender;

// The last message to a peer, which can be cancelled until a receive takes it. It is done, but for the
// time that a recall takes.
class Sent : public Request {
 public:
  [[clang::always_inline]] Sent(Sender& sender, Peer& peer, const Context* context, int tasks)
      : Request(context), tasks_(tasks), sender_(sender), peer_(peer), number_(peer.messages_sent) {
    if (tasks == 0) complete();
  }

  void cancel() override;
  bool let_go() override { return true; }
  [[nodiscard]] std::string describe() const override;

 protected:
  friend Sender;
  void end_task() {
    if (--tasks_ == 0) complete();
  }

  int tasks_;  // moving its data, and recalling it
  Sender& sender_;
  Peer& peer_;
  std::uint64_t number_;  // 0 once it has been recalled
};

// A message that could not go at once. The queue that it is in, or the table of offers, owns it.
class Send final : public Sent, public Outgoing {
 public:
  Send(Sender& sender, Peer& peer, const Context& context, const Header& header, const Data& data, Rank to);

  bool advance(Peer& peer) override;
  void dequeued() override;
  bool let_go() override;
  [[nodiscard]] std::string describe() const override;

 private:
  friend Sender;
  [[nodiscard]] bool offering() const;

  Header header_;  // of the next packet
  Data data_;
  Ref<const Datatype> type_;
  Ref<Block> memory_;
  Bytes sent_ = 0;
  Bytes size_;  // that the receiver wants
  std::uint64_t offer_ = 0;
  Rank to_;
  Tag tag_;
  std::unique_ptr<std::byte[]> copy_;  // of the data, once the caller's buffer is let go
  bool lent_ = false;                  // the peer or the provider is reading the buffer
  std::unique_ptr<RemoteWrite> write_;
};

class Sender {
 public:
  Sender(Peers& peers, Heap& heap) : peers_(peers), heap_(heap) {}

  // Null if the whole of a standard message has gone.
  [[clang::always_inline]] Ref<Request> send(const Context& context, const Data& data, Address to,
                                             SendMode mode) {
    Peer& peer = peer_of(context, to);
    const Bytes size = data.bytes();
    if (mode != SendMode::synchronous && size <= inline_size && data.type->dense() &&
        peer.outlet != nullptr && may_go_at_once(peer, size) &&
        peer.outlet->send_short(header_for(context, data, to), data.first_byte(), size)) [[likely]] {
      ++peer.packets_sent;
      count(peer, size);
      return gone(peer, size, mode);
    }
    return Ref<Request>::adopt(send_longer(peer, context, Data(data), to, mode));
  }

  Ref<Request> last_sent(const Context& context, Address to) {
    return make<Sent>(*this, peer_of(context, to), nullptr, 0);
  }

  // Whether no message waits for its receiver.
  [[nodiscard]] bool idle() const { return offers_.empty() && recalls_.empty(); }

  void on_accept(Peer& peer, std::uint64_t offer, Terms terms, bool placed);
  void on_returned(Peer& peer, std::uint64_t loan);
  void on_recalled(Peer& peer, std::uint64_t offer, Terms terms);

 private:
  friend Sent;
  friend Send;
  Peer& peer_of(const Context& context, Address to) {
    return peers_[(to.lane == Lane::local ? context.group() : context.peers()).process(to.rank)];
  }
  [[clang::always_inline]] static Header header_for(const Context& context, const Data& data, Address to) {
    return {.subject = channel_of(context, to.lane),
            .source = context.rank(),
            .tag = to.tag,
            .signature = static_cast<std::uint32_t>(data.signature()),
            .call = to.call,
            .kind = static_cast<std::uint8_t>(Packet::eager),
            .size = static_cast<std::uint32_t>(data.bytes())};
  }
  static bool may_go_at_once(const Peer& peer, Bytes size) {
    return cost_of(size) <= peer.credit && peer.ordered.empty();
  }
  static void count(Peer& peer, Bytes size) {
    ++peer.messages_sent;
    peer.bytes_sent += size;
  }
  [[clang::always_inline]] Ref<Request> gone(Peer& peer, Bytes size, SendMode mode) {
    peer.credit -= cost_of(size);
    return Ref<Request>::adopt(mode == SendMode::cancellable ? new Sent(*this, peer, nullptr, 0) : nullptr);
  }
  // Gives an owned pointer, which unlike a Ref comes back in a register.
  [[gnu::noinline]] Request* send_longer(Peer& peer, const Context& context, const Data& data, Address to,
                                         SendMode mode);
  Ref<Send> answered(const Peer& peer, std::uint64_t offer, bool lent = false);
  // These two give false if the buffers do not allow it.
  bool copy_directly(Send& send, Terms terms, bool placed);
  bool write_directly(Send& send, Terms terms);
  std::uint64_t lend(Send& send);

  Peers& peers_;
  Heap& heap_;
  Transfers<Send> offers_;  // and loans
  Transfers<Sent> recalls_;
};

}  // namespace belay::core
