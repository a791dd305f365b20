// The way to one rank of this host.
module;
#include <atomic>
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
  [[clang::always_inline]] bool send(const Header& header, Payload payload) {
    if (!ring_.write(header, payload)) return false;
    light_fence();
    if (!ring_.watched()) [[unlikely]]
      reader_.knock(own_seat_);
    if (reader_.presence.load() != Presence::awake) [[unlikely]]
      doorbell_.wake(reader_);
    return true;
  }

  // A packet often brings a reply. The peer is polling the line that this will go in, and taking it back can
  // overlap with the work in between.
  void expect_reply() const { ring_.claim_next_cell(); }

 private:
  RingWriter ring_;
  Board& reader_;
  const Doorbell& doorbell_;
  int own_seat_;
};

}  // namespace belay::core
