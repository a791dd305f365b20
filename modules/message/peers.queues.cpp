// Queuing packets for a peer, in order.
module;
#include <cstdint>
#include <functional>
#include <memory>
#include <utility>
#include <vector>
module belay.message.peers;

namespace belay::core {
namespace {

class Note final : public Outgoing, public Pooled {
 public:
  Note(const Header& header, Terms terms) : header_(header), terms_(terms) {}

  bool advance(Peer& peer) override { return peer.send(header_, terms_); }
  void dequeued() override { delete this; }

 private:
  Header header_;
  Terms terms_;
};

bool drain(Peer& peer, List<Outgoing, Outgoing>& queue) {
  while (!queue.empty() && queue.first()->advance(peer)) queue.pop()->dequeued();
  return queue.empty();
}

std::uint64_t total(const std::vector<std::unique_ptr<Peer>>& peers, auto count) {
  std::uint64_t sum = 0;
  for (const auto& peer : peers) sum += peer ? std::invoke(count, *peer) : 0;
  return sum;
}

}  // namespace

bool Peer::send(const Header& header, Terms terms) {
  const Data bytes = raw_bytes(&terms, sizeof terms);
  return send(header, Payload{.data = &bytes, .size = sizeof terms});
}

Peers::~Peers() {
  while (Peer* peer = backlog_.pop()) {
    while (Outgoing* outgoing = peer->ordered.pop()) outgoing->dequeued();
    while (Outgoing* outgoing = peer->bulk.pop()) outgoing->dequeued();
  }
}

Peer& Peers::meet(Process process) {
  Transport& route = near(process) ? *routes_.near : *routes_.far;
  peers_[index_of(process)] = std::make_unique<Peer>(process, near(process), route, allowance_);
  return *peers_[index_of(process)];
}

void Peers::enqueue(Peer& peer, List<Outgoing, Outgoing>& queue, Outgoing& outgoing) {
  if (queue.empty() && outgoing.advance(peer)) {
    outgoing.dequeued();
    return;
  }
  queue.push(outgoing);
  if (!peer.linked()) backlog_.push(peer);
}

void Peers::tell(Peer& peer, const Header& header, Terms terms) {
  enqueue(peer, peer.ordered, *new Note(header, terms));
}

void Peers::return_credit(Peer& peer) { tell(peer, header_of(Packet::credit, std::exchange(peer.owed, 0))); }

bool Peers::flush() {
  bool moved = false;
  for (Peer* peer = backlog_.first(); peer != nullptr;) {
    const std::uint64_t before = peer->packets_sent;
    const bool clear = drain(*peer, peer->ordered) && drain(*peer, peer->bulk);
    moved |= peer->packets_sent != before;
    Peer* served = std::exchange(peer, backlog_.after(*peer));
    if (clear) served->unlink();
  }
  return moved;
}

std::uint64_t Peers::bytes_sent(bool near) const {
  return total(peers_, [near](const Peer& peer) { return peer.near == near ? peer.bytes_sent : 0; });
}
std::uint64_t Peers::packets_received() const { return total(peers_, &Peer::packets_received); }
std::uint64_t Peers::packets_sent() const { return total(peers_, &Peer::packets_sent); }

}  // namespace belay::core
