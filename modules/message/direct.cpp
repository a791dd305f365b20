// Rendezvous without packets of data. Inside a host, a rank copies straight from or into a peer's
// registered memory. Across hosts, the sender writes into the receiver's buffer by RMA.
module;
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
export module belay.message.direct;
export import belay.memory.heap;
export import belay.message.peers;

export namespace belay::core {

// The first `size` bytes of `data` if they are one run, or else none.
std::span<std::byte> run_of(const Data& data, Bytes size) {
  return data.contiguous() ? std::span(data.first_byte(), size) : std::span<std::byte>();
}

// Gives `visit` each part of a peer's memory, with the number of bytes before it.
template <class Visit>
void visit_shared(Host& host, Location place, Bytes size, Visit visit) {
  for (Bytes done = 0; done < size;) {
    const std::span<std::byte> part = host.view(static_cast<Bytes>(place.address) + done, size - done);
    visit(done, part);
    done += std::ssize(part);
  }
}

// An RMA write, in as many pieces as the provider needs. Each gives the target the same notice.
class RemoteWrite : Operation, Outgoing {
 public:
  RemoteWrite(Peers& peers, Peer& peer, Endpoint& fabric) : peers_(peers), peer_(peer), fabric_(fabric) {}
  virtual ~RemoteWrite() = default;

  void start(std::span<const std::byte> bytes, const Block* holder, Location target, std::uint32_t notice) {
    rest_ = bytes;
    region_ = holder != nullptr && holder->holds(bytes) ? *holder->region() : fabric_.register_local(bytes);
    target_ = target;
    notice_ = notice;
    peers_.enqueue(peer_, peer_.bulk, *this);
  }

 private:
  // The source is free again. This may destroy the object.
  virtual void written() = 0;

  [[nodiscard]] std::span<const std::byte> piece() const {
    return rest_.first(std::min<std::size_t>(rest_.size(), fabric_.largest_transfer()));
  }
  bool advance(Peer& peer) override {
    return fabric_.write(peer.process, piece(), region_.get(), target_, notice_, *this);
  }
  void dequeued() override {}
  void completed(Bytes /*size*/) override {
    target_ = target_ + std::ssize(piece());
    rest_ = rest_.subspan(piece().size());
    rest_.empty() ? written() : peers_.enqueue(peer_, peer_.bulk, *this);
  }

  Peers& peers_;
  Peer& peer_;
  Endpoint& fabric_;
  std::span<const std::byte> rest_;
  Ref<Region> region_;
  Location target_;
  std::uint32_t notice_ = 0;
};

}  // namespace belay::core
