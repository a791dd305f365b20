// Proving a deadlock from what the ranks of a one-host job show on their boards. A rank is marked as
// stuck only while it sleeps with nothing to do, so that nothing but a packet can wake it. If all are
// marked at one moment, and have received as many packets as they have sent, none ever will be woken.
//
// A rank that watches memory, such as a window's lock, may have missed a change that came just before all
// were marked. It naps and looks again, and the proof needs a look that came after the last thing that any
// rank did. Each rank counts its spells of idleness, so their sum dates that.
module;
#include <atomic>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>
export module belay.transport.shm.deadlock;
export import belay.transport.shm.board;

export namespace belay::core {

struct Idle {
  std::uint64_t spell = 0;
  bool finishing = false;  // it is also woken when all the others are
  bool watching = false;
  std::uint64_t looked_at = 0;  // the date before its last look
};

// Marks this rank for as long as it lives.
class Stuck {
 public:
  Stuck(std::span<Board> boards, Board& own, const Stall& stall, const Idle& idle, const Site& site)
      : boards_(boards), own_(own.plight) {
    own_.waiting_for[stall.waiting_for.copy(own_.waiting_for.data(), own_.waiting_for.size() - 1)] = '\0';
    own_.site = site;
    own_.packets_unreceived.store(stall.packets_sent - stall.packets_received);
    own_.finishing.store(idle.finishing);
    own_.spell.store(idle.spell);
    own_.looked_at.store(idle.watching ? idle.looked_at : never_looks);
    own_.changes.fetch_add(1);
  }
  Stuck(const Stuck&) = delete;
  Stuck& operator=(const Stuck&) = delete;
  ~Stuck() { own_.changes.fetch_add(1); }

  struct Finding {
    std::uint64_t date = 0;  // 0 unless all ranks are stuck
    bool deadlock = false;
  };

  [[nodiscard]] Finding examine() const {
    const std::uint64_t before = changes_if_all_stuck();
    if (before == 0) return {};
    std::uint64_t in_flight = 0;
    std::uint64_t date = 0;
    bool all_finishing = true;
    for (const Board& board : boards_) {
      in_flight += board.plight.packets_unreceived.load();
      date += board.plight.spell.load();
      all_finishing &= board.plight.finishing.load();
    }
    bool all_looked = true;
    for (const Board& board : boards_) {
      const std::uint64_t looked_at = board.plight.looked_at.load();
      all_looked &= looked_at == never_looks || looked_at == date;
    }
    if (changes_if_all_stuck() != before) return {};
    return {date, in_flight == 0 && !all_finishing && all_looked};
  }

 private:
  static constexpr std::uint64_t never_looks = -1;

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
