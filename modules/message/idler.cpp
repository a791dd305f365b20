// What a waiting rank does between polls that find nothing: it spins, then yields, then sleeps.
module;
#include <sched.h>
#include <algorithm>
#include <cstdio>
#include <optional>
#include <span>
#include <string>
#include <vector>
export module belay.message.idler;
export import belay.base.lock;
export import belay.job.job;
export import belay.message.request;
export import belay.transport.transport;
import belay.base.fence;
import belay.base.system;
import belay.message.reports;
import belay.message.sleep;
import belay.transport.shm.deadlock;
import belay.transport.shm.shared_memory;

namespace belay::core {

// What an idler needs of its engine.
export class Progress {
 public:
  // True if anything happened.
  virtual bool poll() = 0;
  [[nodiscard]] virtual Stall stall() const = 0;
  // "MPI_Recv waits for a message from ...". `subject` may be null.
  [[nodiscard]] virtual std::string describe_wait(const Request* subject) const = 0;

 protected:
  ~Progress() = default;
};

export class Idler {
 public:
  Idler(Progress& progress, Lock& lock, Job& job, Transport& near, Transport* far, bool crowded)
      : progress_(progress), lock_(lock), job_(job), near_(near), far_(far), crowded_(crowded) {}

  // `idleness` starts afresh with each wait, and after any progress.
  void idle(Idleness& idleness, const Request* subject) {
    if (idleness.rounds < polls_before_yield && !in_the_way()) {
      ++idleness.rounds;
      relax();
    } else {
      rest(idleness, subject);
    }
  }

  // Lets others use the core or the lock if they need it.
  void give_way() {
    if (in_the_way()) yield();
  }

  // This thread may have done what a sleeping one waits for.
  void note_progress() {
    if (dormitory_.occupied()) [[unlikely]]
      dormitory_.wake();
  }

  // From now on the job's barrier can end a wait too.
  void begin_finishing() { finishing_ = true; }

 private:
  // A reply usually comes within this many polls, some tens of microseconds. After them a rank offers
  // its core to others between polls.
  static constexpr int polls_before_yield = 1000;
  // Waking takes tens of microseconds, which is a small part of a wait that has lasted this long.
  static constexpr double seconds_before_sleep = 2e-3;
  // A yield that finds nothing else to run is back sooner than this.
  static constexpr double seconds_of_idle_yield = 2e-6;
  // One that takes this long went to a process that computes. That keeps the core for a whole time slice,
  // while a sleeper that is woken gets it back at once, so after two in a row the rank sleeps instead.
  static constexpr double seconds_of_lost_turn = 1e-3;
  static constexpr double seconds_of_sleeping_at_once = 50e-3;

  // Whoever would end the wait may need this core, or the lock.
  [[nodiscard]] bool in_the_way() const { return crowded_ || core_wanted_ || finishing_ || lock_.shared(); }

  [[gnu::noinline]] void rest(Idleness& idleness, const Request* subject) {
    if (idleness.drowsy) {
      sleep(subject);
    } else if (core_wanted_ && monotonic_seconds() < sleep_at_once_until_) {
      idleness.drowsy = true;
    } else {
      const double now = yield();
      if (idleness.since == 0) idleness.since = now;
      idleness.drowsy = now > idleness.since + seconds_before_sleep;
    }
  }

  // Gives the time after it.
  double yield() {
    const double before = monotonic_seconds();
    lock_.without(::sched_yield);
    const double after = monotonic_seconds();
    core_wanted_ = after - before > seconds_of_idle_yield;
    const bool lost = after - before > seconds_of_lost_turn;
    if (lost && last_turn_lost_) sleep_at_once_until_ = after + seconds_of_sleeping_at_once;
    last_turn_lost_ = lost;
    return after;
  }

  void sleep(const Request* subject) {
    if (dormitory_.occupied()) {
      dormitory_.follow_watcher();
      return;
    }
    Stall stall = progress_.stall();
    std::vector<Alarm> alarms{near_.before_sleep(stall)};
    if (far_ != nullptr) alarms.push_back(far_->before_sleep(stall));
    if (finishing_) alarms.push_back({.descriptor = job_.descriptor()});
    if (!progress_.poll()) {
      std::optional<Stuck> stuck;
      if (const std::span<Board> boards = boards_of(near_);
          !boards.empty() && only_a_packet_can_wake(stall)) {
        const std::string waiting_for = progress_.describe_wait(subject);
        stall.waiting_for = waiting_for;
        stuck.emplace(boards, boards[index_of(job_.place().self)], stall, finishing_);
        if (const std::vector<std::string> waits = stuck->deadlock(); !waits.empty()) end_deadlocked(waits);
      }
      dormitory_.watch(alarms);
    }
    near_.after_sleep();
  }

  // Another thread might yet make a call, and what libfabric has in flight is not counted.
  [[nodiscard]] bool only_a_packet_can_wake(const Stall& stall) const {
    return far_ == nullptr && !stall.needs_room && thread_count() == 1;
  }

  [[noreturn]] void end_deadlocked(std::span<const std::string> waits) const {
    std::fflush(nullptr);
    std::fputs(deadlock_report(waits).c_str(), stderr);
    job_.abort(static_cast<int>(ErrorClass::other));
  }

  Progress& progress_;
  Lock& lock_;
  Job& job_;
  Transport& near_;
  Transport* far_;
  Dormitory dormitory_{lock_};
  double sleep_at_once_until_ = 0;
  bool crowded_;
  bool core_wanted_ = false;  // something else ran during the last yield, perhaps the very rank awaited
  bool last_turn_lost_ = false;
  bool finishing_ = false;
};

}  // namespace belay::core
