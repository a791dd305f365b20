// Packets as libfabric messages. They land in buffers that are posted in advance, so the provider
// matches nothing and truncates nothing. The network is not trusted: a message that does not prove
// itself part of this job, well formed and next in its sender's order, is never delivered.
module;
#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>
module belay.transport.fabric.packets;
import belay.base.list;

namespace belay::core {
namespace {

constexpr Bytes largest_packet = 64 * kib;
constexpr int posted_buffers = 32;
// A peer that is not reading must not hold up the others, or hold much memory.
constexpr int buffers_per_peer = 16;
constexpr std::size_t largest_injection = 512;

struct Correspondent {
  Inflow inflow;
  std::uint32_t sent = 0;
  std::uint16_t buffers_in_flight = 0;
  bool greeted = false;
};

struct Buffer;
using Buffers = List<Buffer, Buffer>;

struct Buffer final : Operation, Link<Buffer> {
  Buffer(Endpoint& endpoint, Bytes capacity, Buffers& home)
      : memory(std::make_unique_for_overwrite<std::byte[]>(capacity)),
        room(memory.get(), capacity),
        region(endpoint.register_memory(room, Endpoint::Access::local)),
        home(home) {}

  void completed(Bytes received) override {
    size = received;
    if (destination != nullptr) --destination->buffers_in_flight;
    home.push(*this);
  }

  std::unique_ptr<std::byte[]> memory;
  std::span<std::byte> room;
  Ref<Region> region;
  Buffers& home;  // where it goes when it has completed
  Bytes size = 0;
  Correspondent* destination = nullptr;
};

class FabricPackets final : public Transport {
 public:
  FabricPackets(std::shared_ptr<Endpoint> endpoint, const Job::Place& place, Screen screen)
      : endpoint_(std::move(endpoint)),
        self_(place.self),
        token_(endpoint_->token()),
        gate_(token_, place.size, posted_buffers, screen),
        packet_size_(
            std::min(largest_packet, (endpoint_->largest_transfer() - front_size) / cache_line * cache_line)),
        injectable_(std::min<Bytes>(endpoint_->largest_injection(), largest_injection)),
        peers_(place.size) {
    for (int count = 0; count < posted_buffers; ++count) unposted_.push(add_buffer(arrived_));
    post_buffers();
  }

  [[nodiscard]] bool reaches(Process /*peer*/) const override { return true; }
  [[nodiscard]] Bytes packet_size() const override { return packet_size_; }

  bool send(Process to, const Header& header, Payload payload) override {
    Correspondent& peer = peers_[index_of(to)];
    if (!peer.greeted) [[unlikely]] {
      std::string contact = endpoint_->contact();
      const Data greeting = raw_bytes(contact.data(), std::ssize(contact));
      peer.greeted = transmit(to, {}, {.data = &greeting, .size = greeting.bytes()});
      if (!peer.greeted) return false;
    }
    return transmit(to, header, payload);
  }

  bool poll(Sink& sink) override {
    // Buffers that were used up in the last poll are posted only now, when the caller has had its data.
    post_buffers();
    bool busy = !arrived_.empty() || endpoint_->poll();
    while (Buffer* buffer = arrived_.pop()) {
      if (!deliver(*buffer, sink)) break;
    }
    return busy;
  }

  Alarm before_sleep(const Stall& /*stall*/) override { return endpoint_->before_sleep(); }
  void expect_disconnections() override { endpoint_->expect_disconnections(); }

 private:
  static constexpr Bytes front_size = sizeof(Front);

  Buffer& add_buffer(Buffers& home) {
    return buffers_.emplace_back(*endpoint_, front_size + packet_size_, home);
  }

  void post_buffers() {
    while (Buffer* buffer = unposted_.first()) {
      if (!endpoint_->receive(buffer->room, buffer->region.get(), *buffer)) return;
      buffer->unlink();
    }
  }

  bool transmit(Process to, const Header& header, Payload payload) {
    Correspondent& peer = peers_[index_of(to)];
    const auto fill = [&](std::span<std::byte> room) {
      const Front front{token_, self_, peer.sent, header};
      std::memcpy(room.data(), &front, front_size);
      if (payload.size > 0) payload.data->pack(payload.offset, room.subspan(front_size, payload.size));
      return room.first(front_size + payload.size);
    };
    if (front_size + payload.size <= injectable_) {
      std::array<std::byte, largest_injection> room;
      if (!endpoint_->inject(to, fill(room))) return false;
    } else {
      if (peer.buffers_in_flight == buffers_per_peer) return false;
      if (spare_.empty()) spare_.push(add_buffer(spare_));
      Buffer& buffer = *spare_.last();  // the warmest
      if (!endpoint_->send(to, fill(buffer.room), buffer.region.get(), buffer)) return false;
      buffer.unlink();
      buffer.destination = &peer;
      ++peer.buffers_in_flight;
    }
    ++peer.sent;
    return true;
  }

  // False asks for a pause.
  bool deliver(Buffer& buffer, Sink& sink) {
    const std::optional<Frame> frame = gate_.open(buffer.room.first(buffer.size));
    const Admission admission =
        frame ? gate_.admit(*frame, peers_[index_of(frame->front.from)].inflow) : Admission::drop;
    (admission == Admission::early ? early_ : unposted_).push(buffer);
    if (!frame || admission == Admission::drop || admission == Admission::early) return true;
    while (Buffer* next = early_.pop()) arrived_.push(*next);
    if (admission == Admission::packet)
      return sink.deliver(frame->front.from, frame->front.header, frame->payload);
    endpoint_->introduce(frame->front.from, frame->greeting());
    return true;
  }

  std::shared_ptr<Endpoint> endpoint_;
  Process self_;
  std::uint64_t token_;
  Gate gate_;
  Bytes packet_size_;
  Bytes injectable_;
  std::vector<Correspondent> peers_;
  Buffers unposted_, arrived_, early_, spare_;
  std::deque<Buffer> buffers_;
};

}  // namespace

std::unique_ptr<Transport> open_fabric(std::shared_ptr<Endpoint> endpoint, const Job::Place& place,
                                       Screen screen) {
  return std::make_unique<FabricPackets>(std::move(endpoint), place, screen);
}

}  // namespace belay::core
