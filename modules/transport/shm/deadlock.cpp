// Proving a deadlock from what the ranks of a one-host job show on their boards. A rank is marked as
// stuck only while it sleeps with nothing to do, so that nothing but a packet can wake it. If all are
// marked at one moment, and have received as many packets as they have sent, none ever will be woken.
module;
#include <atomic>
#include <cstdint>
#include <span>
#include <string>
#include <vector>
export module belay.transport.shm.deadlock;
export import belay.transport.shm.board;

export namespace belay::core {

// Marks this rank for as long as it lives.
class Stuck {
 public:
  // A rank that is `finishing` is also woken when all the others are.
  Stuck(std::span<Board> boards, Board& own, const Stall& stall, bool finishing)
      : boards_(boards), own_(own.plight) {
    own_.waiting_for[stall.waiting_for.copy(own_.waiting_for.data(), own_.waiting_for.size() - 1)] = '\0';
    own_.packets_unreceived.store(stall.packets_sent - stall.packets_received);
    own_.finishing.store(finishing);
    own_.changes.fetch_add(1);
  }
  Stuck(const Stuck&) = delete;
  Stuck& operator=(const Stuck&) = delete;
  ~Stuck() { own_.changes.fetch_add(1); }

  // What each rank waits for, if this is a deadlock and no other rank has found that first.
  [[nodiscard]] std::vector<std::string> deadlock() const {
    const std::uint64_t before = changes_if_all_stuck();
    if (before == 0) return {};
    std::uint64_t in_flight = 0;
    bool all_finishing = true;
    for (const Board& board : boards_) {
      in_flight += board.plight.packets_unreceived.load();
      all_finishing &= board.plight.finishing.load();
    }
    if (in_flight != 0 || all_finishing || changes_if_all_stuck() != before) return {};
    if (boards_.front().plight.reported.exchange(true)) return {};
    std::vector<std::string> waits;
    for (const Board& board : boards_) waits.emplace_back(board.plight.waiting_for.data());
    return waits;
  }

 private:
  // Each count only grows, so equal sums mean that no rank has stirred in between.
  [[nodiscard]] std::uint64_t changes_if_all_stuck() const {
    std::uint64_t sum = 0;
    for (const Board& board : boards_) {
      const std::uint64_t changes = board.plight.changes.load();
      if (changes % 2 == 0) return 0;
      sum += changes;
    }
    return sum;
  }

  std::span<Board> boards_;
  Board::Plight& own_;
};

}  // namespace belay::core
