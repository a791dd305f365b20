// A board for each rank, a ring for each ordered pair and trays for each pair, mapped on first contact.
//
// No wake-up is lost, because each side stores, fences and then loads what the other stored: a writer
// publishes a packet and reads `watched` and `presence`; a reader changes one of those and reads the ring.
module;
#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>
module belay.transport.shm.shared_memory;
import belay.base.fail;
import belay.base.fence;

namespace belay::core {
namespace {

// A deep ring keeps both cores copying, but a rank that hears from everyone should not fill memory.
Bytes ring_size(int ranks) {
  const auto share = static_cast<Bytes>(std::bit_floor(static_cast<std::uint64_t>(4 * mib / ranks)));
  return std::clamp(share, 4 * largest_packet, 2 * mib);
}

Bytes boards_size(int ranks) { return round_up(ranks * static_cast<Bytes>(sizeof(Board)), mapping_unit); }
Bytes channel_size(int ranks) { return ring_offset + ring_size(ranks); }
Bytes trays_offset(int ranks) { return boards_size(ranks) + Bytes{ranks} * ranks * channel_size(ranks); }
Bytes trays_size(int ranks) { return std::min(ring_size(ranks), Trays::most * largest_packet); }

class SharedMemory final : public Transport {
 public:
  SharedMemory(std::shared_ptr<const Host> host, const Job::Place& place)
      : host_(std::move(host)),
        seats_(static_cast<int>(host_->members().size())),
        seat_(host_->seat_of(place.self).value_or(0)),
        boards_(host_->file(), 0, boards_size(seats_)),
        own_(board(seat_)),
        doorbell_(own_),
        trays_(seats_),
        outlets_(place.size),
        inlets_(own_, doorbell_, seats_, [this](int seat) { return open_inlet(seat); }) {
    enable_light_fences();
  }

  [[nodiscard]] bool reaches(Process peer) const override { return host_->seat_of(peer).has_value(); }
  [[nodiscard]] Bytes packet_size() const override { return largest_packet; }

  bool send(Process to, const Header& header, Payload payload) override {
    return outlet(to).send(header, payload);
  }

  Outlet& outlet(Process to) {
    std::unique_ptr<Outlet>& outlet = outlets_[index_of(to)];
    if (!outlet) {
      const int seat = host_->seat_of(to).value_or(0);
      outlet = std::make_unique<Outlet>(channel(seat_, seat), trays(seat), board(seat), doorbell_, seat_);
    }
    return *outlet;
  }

  bool poll(Sink& sink) override { return inlets_.poll(sink); }
  Inlets& inlets() { return inlets_; }

  Alarm before_sleep(const Stall& stall) override {
    own_.presence.store(stall.needs_room ? Presence::asleep_for_room : Presence::asleep);
    heavy_fence();
    return {.descriptor = doorbell_.descriptor()};
  }

  void after_sleep() override {
    own_.presence.store(Presence::awake);
    doorbell_.silence();
  }

  [[nodiscard]] std::span<Board> boards() const { return {&board(0), static_cast<std::size_t>(seats_)}; }

 private:
  [[nodiscard]] Board& board(int seat) const { return boards_.as<Board>()[seat]; }

  [[nodiscard]] Mapping channel(int writer, int reader) const {
    const Bytes index = Bytes{reader} * seats_ + writer;
    return {host_->file(), boards_size(seats_) + index * channel_size(seats_), channel_size(seats_)};
  }

  Trays& trays(int seat) {
    if (!trays_[seat]) {
      const Bytes pair = Bytes{std::min(seat, seat_)} * seats_ + std::max(seat, seat_);
      Mapping memory(host_->file(), trays_offset(seats_) + pair * trays_size(seats_), trays_size(seats_));
      trays_[seat] = std::make_unique<Trays>(std::move(memory), seat_ < seat);
    }
    return *trays_[seat];
  }

  Inlet* open_inlet(int seat) {
    const Process process = host_->members()[seat];
    return new Inlet{RingReader(channel(seat, seat_), trays(seat)), board(seat), process,
                     outlets_[index_of(process)]};
  }

  std::shared_ptr<const Host> host_;
  int seats_;
  int seat_;
  Mapping boards_;
  Board& own_;
  Doorbell doorbell_;
  std::vector<std::unique_ptr<Trays>> trays_;     // by seat
  std::vector<std::unique_ptr<Outlet>> outlets_;  // by process
  Inlets inlets_;
};

}  // namespace

Bytes shared_memory_size(int ranks) {
  if (ranks > most_ranks_on_a_host) {
    fail(ErrorClass::other, "This host has {} ranks, and the limit is {}.", ranks, most_ranks_on_a_host);
  }
  return trays_offset(ranks) + Bytes{ranks} * ranks * trays_size(ranks);
}

std::span<Board> boards_of(Transport& transport) {
  const auto* shared_memory = dynamic_cast<SharedMemory*>(&transport);
  return shared_memory != nullptr ? shared_memory->boards() : std::span<Board>();
}

Outlet* outlet_of(Transport& transport, Process peer) {
  auto* shared_memory = dynamic_cast<SharedMemory*>(&transport);
  return shared_memory != nullptr ? &shared_memory->outlet(peer) : nullptr;
}

Inlets* inlets_of(Transport& transport) {
  auto* shared_memory = dynamic_cast<SharedMemory*>(&transport);
  return shared_memory != nullptr ? &shared_memory->inlets() : nullptr;
}

std::unique_ptr<Transport> open_shared_memory(std::shared_ptr<const Host> host, const Job::Place& place) {
  return std::make_unique<SharedMemory>(std::move(host), place);
}

}  // namespace belay::core
