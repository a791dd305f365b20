// Sharing a core: offering it to others, and learning from what they do with it.
module;
#include <sched.h>
#include <ctime>
#include <optional>
#include <utility>
export module belay.message.turns;
import belay.base.system;

namespace belay::core {

// Moves this thread to the core that lies `fraction` of the way through those it may use, and gives that
// core. The thread is not bound there.
int move_to_core(double fraction) {
  cpu_set_t allowed;
  if (::sched_getaffinity(0, sizeof allowed, &allowed) != 0) return -1;
  int core = -1;
  for (int left = 1 + static_cast<int>(fraction * CPU_COUNT(&allowed)); left > 0;)
    left -= CPU_ISSET(++core, &allowed) ? 1 : 0;
  cpu_set_t only{};
  CPU_SET(core, &only);
  if (::sched_setaffinity(0, sizeof only, &only) == 0) ::sched_setaffinity(0, sizeof allowed, &allowed);
  return core;
}

export class Turns {
 public:
  // `home` is for a rank of a crowded host: its place among the host's ranks, from 0 to below 1.
  explicit Turns(std::optional<double> home) : home_(home) {}

  // Whether something else ran during the last yield, perhaps the very rank awaited.
  [[nodiscard]] bool core_wanted() const { return core_wanted_; }
  [[nodiscard]] bool better_to_sleep() const {
    return core_wanted_ && monotonic_seconds() < sleep_at_once_until_;
  }

  // `offer` yields the core. Gives the time after it.
  template <class Offer>
  double yield(Offer offer) {
    const double before = monotonic_seconds();
    offer();
    const double after = monotonic_seconds();
    core_wanted_ = after - before > seconds_of_idle_yield;
    if (after - before > seconds_of_lost_turn) lose_turn(after - before, after);
    if (home_ && after > next_move_ && ::sched_getcpu() != home_core_) {
      home_core_ = move_to_core(*home_);
      next_move_ = after + seconds_between_moves;
    }
    return after;
  }

 private:
  // A yield that finds nothing else to run is back sooner than this.
  static constexpr double seconds_of_idle_yield = 2e-6;
  // One that takes this long went to a process that computes. That keeps the core for a whole time slice,
  // while a sleeper that is woken gets it back at once. So a rank that keeps losing turns, and uses next to
  // none of its own, sleeps instead. Among ranks that all compute, that would only add the cost of waking.
  static constexpr double seconds_of_lost_turn = 1e-3;
  static constexpr double share_of_unused_turn = 1.0 / 64;  // below a fair one among many ranks
  static constexpr int most_turns_lost = 6;
  static constexpr double seconds_of_sleeping_at_once = 0.2;
  // Linux can leave ranks that yield spread 7 to 1 over two cores. So one that waits goes to its own core,
  // which it shares with its neighbours. A move takes tens of microseconds.
  static constexpr double seconds_between_moves = 2e-3;

  void lose_turn(double seconds, double now) {
    const double used = static_cast<double>(std::clock()) / CLOCKS_PER_SEC;
    turns_lost_ = used - std::exchange(used_, used) < seconds * share_of_unused_turn ? turns_lost_ + 1 : 0;
    if (turns_lost_ < most_turns_lost) return;
    sleep_at_once_until_ = now + seconds_of_sleeping_at_once;
    next_move_ = sleep_at_once_until_ + seconds_of_sleeping_at_once;  // the kernel places sleepers well
  }

  std::optional<double> home_;
  int home_core_ = -1;
  double next_move_ = 0;
  double used_ = 0;  // seconds, by this process, at the last turn that was lost
  int turns_lost_ = 0;
  double sleep_at_once_until_ = 0;
  bool core_wanted_ = false;
};

}  // namespace belay::core
