// The ranks that this one has talked to, and the packets that wait for room in a transport.
module;
#include <cstdint>
#include <memory>
#include <vector>
export module belay.message.peers;
export import belay.message.protocol;
export import belay.message.request;
export import belay.transport.shm.shared_memory;

export namespace belay::core {

class Peer;

// Something with packets to send.
class Outgoing : public Link<Outgoing> {
 public:
  // Sends as many as fit. True when it has no more for now.
  virtual bool advance(Peer& peer) = 0;
  // Called when it has left its queue, having sent all or because the engine is ending.
  virtual void dequeued() = 0;

 protected:
  ~Outgoing() = default;
};

class Peer : public Link<Peer> {
 public:
  Peer(Process process, bool near, Transport& transport, Bytes credit)
      : process(process),
        near(near),
        transport(transport),
        outlet(outlet_of(transport, process)),
        packet_size(transport.packet_size()),
        credit(credit) {}

  bool send(const Header& header, Payload payload = {}) {
    if (outlet != nullptr ? !outlet->send(header, payload) : !transport.send(process, header, payload))
      return false;
    ++packets_sent;
    return true;
  }
  bool send(const Header& header, Terms terms);

  const Process process;
  const bool near;
  Transport& transport;
  Outlet* const outlet;
  const Bytes packet_size;
  Bytes credit;           // for eager messages to it
  Bytes owed = 0;         // credit of its that is free again, and not yet returned
  Ref<Message> arriving;  // its eager message that is still in pieces
  std::uint64_t packets_sent = 0;
  std::uint64_t packets_received = 0;
  // Envelopes keep their order, so these counts give a message the same number on both sides.
  std::uint64_t messages_sent = 0;
  std::uint64_t messages_received = 0;
  std::uint64_t bytes_sent = 0;  // of messages' data

  // Bulk data has a queue of its own, so that it delays no envelope and no answer.
  List<Outgoing, Outgoing> ordered;
  List<Outgoing, Outgoing> bulk;
};

Header header_of(Packet kind, std::uint64_t subject) {
  return {.subject = subject, .kind = static_cast<std::uint8_t>(kind)};
}

class Peers {
 public:
  // `far` may be null. It takes every peer but this rank itself when `far_only` is set.
  struct Routes {
    Transport* near;
    Transport* far;
    bool far_only;
  };

  Peers(Routes routes, Process self, int size, Bytes allowance)
      : routes_(routes), self_(self), allowance_(allowance), peers_(size) {}
  Peers(const Peers&) = delete;
  Peers& operator=(const Peers&) = delete;
  ~Peers();

  Peer& operator[](Process process) {
    Peer* peer = peers_[index_of(process)].get();
    if (peer != nullptr) [[likely]]
      return *peer;
    return meet(process);
  }

  [[nodiscard]] bool near(Process process) const {
    return process == self_ || (!routes_.far_only && routes_.near->reaches(process));
  }

  // Sends what fits now, and the rest from later polls.
  void enqueue(Peer& peer, List<Outgoing, Outgoing>& queue, Outgoing& outgoing);
  // Sends a packet that has no data of the user's.
  void tell(Peer& peer, const Header& header, Terms terms = {});

  // Called when an eager message from `peer` no longer needs buffering.
  void repay(Peer& peer, Bytes cost) {
    peer.owed += cost;
    if (peer.owed > most_owed_) [[unlikely]]
      return_credit(peer);
  }

  [[nodiscard]] bool backlogged() const { return !backlog_.empty(); }
  // True if any packet went.
  bool flush();
  [[nodiscard]] std::uint64_t packets_sent() const;
  [[nodiscard]] std::uint64_t packets_received() const;
  // To the peers that are near, or to the others.
  [[nodiscard]] std::uint64_t bytes_sent(bool near) const;

 private:
  [[gnu::noinline]] Peer& meet(Process process);
  [[gnu::noinline]] void return_credit(Peer& peer);

  Routes routes_;
  Process self_;
  Bytes allowance_;
  Bytes most_owed_ = allowance_ / 4;
  std::vector<std::unique_ptr<Peer>> peers_;
  List<Peer, Peer> backlog_;
};

}  // namespace belay::core
