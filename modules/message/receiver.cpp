// The receiving half of the protocols.
module;
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
export module belay.message.receiver;
export import belay.message.direct;
export import belay.message.receive;

namespace belay::core {

struct Loose {};

Status status_of(const Header& header, Bytes size) {
  return {.source = header.source, .tag = header.tag, .bytes = size, .call = header.call};
}

// A message that no receive has taken yet, or whose data is still coming.
struct Arrival final : Message, Unexpected, Link<Loose> {
  enum class Stage : std::uint8_t {
    eager,     // buffered on its sender's credit
    offered,   // its data is still with its sender
    borrowed,  // accepted early, and buffered on the shared budget
    matched,   // its data goes straight to `receive`
  };

  Arrival(Peer& peer, const Header& header, Bytes size, Stage stage);
  ~Arrival() override;

  void make_buffer();
  void drop_buffer();
  // True when the last bytes have come.
  bool take(std::span<const std::byte> bytes);
  // The same, for bytes that are already in place.
  bool count(Bytes size);

  Peer& peer;
  Signature signature;
  Stage stage;
  std::uint64_t number;  // among the messages from its peer
  std::uint64_t offer = 0;
  Bytes expected;
  Bytes received = 0;
  std::byte* buffer = nullptr;
  std::array<std::byte, 16> small_buffer;  // fills what is left of four cache lines
  Ref<Receive> receive;
  Ref<Region> region;  // through which the sender writes
};

export class Receiver {
 public:
  Receiver(Peers& peers, Heap& heap, Bytes shared_budget, bool check_types)
      : peers_(peers), heap_(heap), budget_(shared_budget), check_types_(check_types) {}
  Receiver(const Receiver&) = delete;
  Receiver& operator=(const Receiver&) = delete;
  ~Receiver();

  [[clang::always_inline]] Ref<Receive> prepare(const Context& context, Address from, const Data& data,
                                                const Fold& fold = {}, Ref<Landing> landing = nullptr,
                                                const void* subject = nullptr) {
    auto receive =
        Ref<Receive>::adopt(new Receive(posted_, context, from, data, std::move(landing), subject));
    if (Ref<Block> memory = heap_.holder_of(data.base); memory || fold.kernel != nullptr) [[unlikely]] {
      receive->set_extras(Fold(fold), std::move(memory));
    }
    return receive;
  }

  [[clang::always_inline]] void post(Receive& receive) {
    if (Unexpected* waiting = unexpected_.find(receive.envelope)) {
      deliver_waiting(*waiting, receive);
    } else {
      receive.retain();
      posted_.push(receive);
    }
  }

  [[nodiscard]] std::size_t posted() const { return posted_.size(); }
  [[nodiscard]] std::size_t unexpected() const { return unexpected_.size(); }

  void cancel_posted();

  const Message* probe(Envelope pattern) { return static_cast<Arrival*>(unexpected_.find(pattern)); }
  // A few words on the oldest message that no receive has taken, if there is one.
  [[nodiscard]] std::string describe_unmatched(const Context* context) const;
  Ref<Message> claim(Envelope pattern);
  Ref<Request> receive_claimed(Message& message, const Data& data);

  // False when the last posted receive has just been served. The caller's next message is better
  // left in the transport than copied out as unexpected.
  [[clang::always_inline]] bool on_eager(Peer& peer, const Header& header, std::span<const std::byte> bytes) {
    ++peer.messages_received;
    const Ref<Receive> receive = take_posted(header);
    if (!receive || bytes.size() != header.size) [[unlikely]] {
      hold_eager(peer, header, bytes, receive.get());
      return true;
    }
    receive->take_whole(status_of(header, std::ssize(bytes)), Signature{header.signature}, bytes.data(),
                        check_types_);
    peers_.repay(peer, cost_of(std::ssize(bytes)));
    return !posted_.empty();
  }
  bool on_eager_rest(Peer& peer, std::span<const std::byte> bytes);
  void on_offer(Peer& peer, const Header& header, Terms terms);
  void on_data(Peer& peer, std::uint64_t transfer, std::span<const std::byte> bytes);
  void on_fetch(Peer& peer, std::uint64_t transfer, Terms terms);
  void on_placed(std::uint64_t transfer, Bytes size);
  void on_notice(std::uint32_t notice);
  void on_recall(Peer& peer, std::uint64_t number, Terms terms);

 private:
  [[clang::always_inline]] Ref<Receive> take_posted(const Header& header) {
    Posted* found = posted_.find({header.subject, header.source, header.tag});
    if (found != nullptr) posted_.remove(*found);
    return Ref<Receive>::adopt(static_cast<Receive*>(found));
  }

  [[gnu::noinline]] void hold_eager(Peer& peer, const Header& header, std::span<const std::byte> bytes,
                                    Receive* receive);
  [[gnu::noinline]] void deliver_waiting(Unexpected& message, Receive& receive);
  void deliver(Arrival& arrival, Receive& receive);
  Ref<Arrival> withdraw(Unexpected& message);
  // Gives back what buffering it has cost.
  void refund(const Arrival& arrival);
  void accept(Arrival& arrival, Bytes size);
  void accept_loose_offers();
  // Where the sender can put the data directly, if anywhere.
  std::optional<Location> expose(Arrival& arrival);

  Peers& peers_;
  Heap& heap_;
  Bytes budget_;  // what is left of it
  bool check_types_;
  PostedQueue posted_;
  UnexpectedQueue unexpected_;
  List<Arrival, Loose> loose_offers_;  // that wait for room in the budget
  Transfers<Arrival> transfers_;
};

}  // namespace belay::core
