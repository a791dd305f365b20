// Sharing a core: offering it to others, and learning from what they do with it.
module;
#include <sched.h>
#include <optional>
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
    const bool lost = after - before > seconds_of_lost_turn;
    if (lost && brisk_turns_ == 0) sleep_at_once_until_ = after + seconds_of_sleeping_at_once;
    brisk_turns_ = lost ? 0 : brisk_turns_ + 1;
    if (home_ && !lost && brisk_turns_ % turns_per_homing == 0 && ::sched_getcpu() != home_core_)
      home_core_ = move_to_core(*home_);
    return after;
  }

 private:
  // A yield that finds nothing else to run is back sooner than this.
  static constexpr double seconds_of_idle_yield = 2e-6;
  // One that takes this long went to a process that computes. That keeps the core for a whole time slice,
  // while a sleeper that is woken gets it back at once, so after two in a row the rank sleeps instead.
  static constexpr double seconds_of_lost_turn = 1e-3;
  static constexpr double seconds_of_sleeping_at_once = 50e-3;
  // Linux can leave ranks that only yield spread 7 to 1 over two cores. So after this many brisk turns a rank
  // goes to its own core, which it shares with its neighbours. Ranks that compute are left to the kernel.
  static constexpr unsigned turns_per_homing = 64;

  std::optional<double> home_;
  int home_core_ = -1;
  unsigned brisk_turns_ = 1;  // since the last one that was lost
  double sleep_at_once_until_ = 0;
  bool core_wanted_ = false;
};

}  // namespace belay::core
