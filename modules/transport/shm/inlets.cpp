// The ways from the ranks of this host. Only rings that have been busy lately are polled, so the cost of a
// poll does not depend on the number of silent peers.
module;
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <utility>
#include <vector>
export module belay.transport.shm.inlets;
export import belay.transport.shm.outlet;
import belay.base.fence;

export namespace belay::core {

struct Inlet {
  RingReader ring;
  Board& board;
  Process process;
  const std::unique_ptr<Outlet>& way_back;  // null until this rank sends there
  bool heard = false;                       // since the last sweep

  void expect_reply() const {
    if (way_back) way_back->expect_reply();
  }
};

class Inlets {
 public:
  // `open` maps the inlet from a seat, when that first knocks.
  Inlets(Board& own, const Doorbell& doorbell, int seats, std::function<Inlet*(int)> open)
      : own_(own), doorbell_(doorbell), by_seat_(seats), open_(std::move(open)) {}

  // The same as Transport::poll. Given the sink's own class, it makes no virtual call.
  template <class Reader>
  [[clang::always_inline]] bool poll(Reader& sink) {
    if (own_.knocked.load(std::memory_order_relaxed)) [[unlikely]]
      answer_knocks();
    if (++polls_ % polls_per_sweep == 0) [[unlikely]]
      drop_silent_rings();
    bool busy = false;
    for (Inlet* inlet : watched_) {
      if (!inlet->ring.ready()) continue;
      busy = inlet->heard = true;
      // The peer would take the reply's line back while a payload is being fetched.
      const bool whole = inlet->ring.in_cell();
      if (whole) inlet->expect_reply();
      for (int turn = packets_per_turn; inlet->ring.read(inlet->process, sink);) {
        if (--turn == 0 || !inlet->ring.ready()) break;
      }
      if (!whole) inlet->expect_reply();
      light_fence();
      if (inlet->board.presence.load() == Presence::asleep_for_room) [[unlikely]]
        doorbell_.wake(inlet->board);
    }
    return busy;
  }

 private:
  // One busy peer must not keep the others waiting for long, and a caller that works between turns lets a
  // writer get ahead.
  static constexpr int packets_per_turn = 16;
  // Dropping silent rings costs a heavy fence, so it waits until polling them has cost far more.
  static constexpr std::uint32_t polls_per_sweep = 1U << 16;
  static constexpr std::size_t rings_always_watched = 2;

  [[gnu::noinline]] void answer_knocks() {
    own_.answer_knocks(static_cast<int>(by_seat_.size()), [this](int seat) {
      std::unique_ptr<Inlet>& inlet = by_seat_[seat];
      if (!inlet) inlet.reset(open_(seat));
      if (inlet->ring.watched()) return;
      inlet->ring.set_watched(true);
      inlet->heard = true;
      watched_.push_back(inlet.get());
    });
  }

  [[gnu::noinline]] void drop_silent_rings() {
    if (watched_.size() <= rings_always_watched) return;
    bool dropping = false;
    for (Inlet* inlet : watched_) {
      if (std::exchange(inlet->heard, false)) continue;
      inlet->ring.set_watched(false);
      dropping = true;
    }
    if (!dropping) return;
    heavy_fence();
    for (Inlet* inlet : watched_) {
      if (inlet->ring.ready()) inlet->ring.set_watched(true);  // its writer may not have knocked
    }
    std::erase_if(watched_, [](const Inlet* inlet) { return !inlet->ring.watched(); });
  }

  Board& own_;
  const Doorbell& doorbell_;
  std::vector<Inlet*> watched_;
  std::uint32_t polls_ = 0;
  std::vector<std::unique_ptr<Inlet>> by_seat_;
  std::function<Inlet*(int)> open_;
};

}  // namespace belay::core
