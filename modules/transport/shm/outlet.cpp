// The way to one rank of this host.
module;
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <utility>
export module belay.transport.shm.outlet;
export import belay.transport.shm.board;
export import belay.transport.shm.ring;
import belay.base.fence;

export namespace belay::core {

class Outlet {
 public:
  Outlet(Mapping channel, Trays& trays, Board& reader, const Doorbell& doorbell, int own_seat)
      : ring_(std::move(channel), trays), reader_(reader), doorbell_(doorbell), own_seat_(own_seat) {}

  // The same as Transport::send.
  bool send(const Header& header, Payload payload) { return ring_.write(header, payload) && announce(); }
  // For at most `inline_size` bytes. It may refuse what `send` would take.
  [[clang::always_inline]] bool send_short(const Header& header, const std::byte* bytes, std::uint32_t size) {
    return ring_.write_short(header, bytes, size) && announce();
  }

  // Called when a packet has come from this peer.
  void expect_reply() { ring_.expect_reply(); }

 private:
  [[clang::always_inline]] bool announce() {
    light_fence();
    if (!ring_.watched()) [[unlikely]]
      reader_.knock(own_seat_);
    if (reader_.presence.load() != Presence::awake) [[unlikely]]
      doorbell_.wake(reader_);
    return true;
  }

  RingWriter ring_;
  Board& reader_;
  const Doorbell& doorbell_;
  int own_seat_;
};

}  // namespace belay::core
