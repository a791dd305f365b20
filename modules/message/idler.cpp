// What a waiting rank does between polls that find nothing: it spins, then yields, then sleeps.
module;
#include <sched.h>
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <iterator>
#include <optional>
#include <span>
#include <string>
#include <vector>
export module belay.message.idler;
export import belay.base.lock;
export import belay.job.job;
export import belay.message.vigil;
export import belay.transport.transport;
import belay.base.fence;
import belay.base.system;
import belay.message.inquiry;
import belay.message.sleep;
import belay.message.turns;
import belay.transport.shm.deadlock;
import belay.transport.shm.deadlock_report;
import belay.transport.shm.shared_memory;

namespace belay::core {

// What an idler needs of its engine.
export class Progress {
 public:
  // True if anything happened.
  virtual bool poll() = 0;
  [[nodiscard]] virtual Stall stall() const = 0;
  // " waits for a message from ...". `subject` may be null.
  [[nodiscard]] virtual std::string describe_wait(const Request* subject) const = 0;

 protected:
  ~Progress() = default;
};

export class Idler {
 public:
  // `call` names the user's call in progress.
  Idler(Progress& progress, const char*& call, Lock& lock, Job& job, Transport& near, Transport* far,
        bool crowded, std::optional<double> home)
      : progress_(progress),
        call_(call),
        lock_(lock),
        job_(job),
        near_(near),
        far_(far),
        boards_(boards_of(near)),
        turns_(home),
        crowded_(crowded) {
    if (!boards_.empty()) inquiry_.emplace(world_rank(job.place().self), call, dormitory_);
  }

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

  // True for one rank of this host.
  bool first_to_report() { return boards_.empty() || !boards_.front().plight.reported.exchange(true); }

  Vigil vigil;

 private:
  // A reply usually comes within this many polls, some tens of microseconds. After them a rank offers
  // its core to others between polls.
  static constexpr int polls_before_yield = 1000;
  // A thread that shares the lock spins for less, and lets go of it each time. It does so even if its core is
  // wanted, or two ranks whose threads run out of step would yield for every message.
  static constexpr int shared_polls_before_yield = 60;
  // Waking takes tens of microseconds, which is a small part of a wait that has lasted this long.
  static constexpr double seconds_before_sleep = 2e-3;
  // Showing the others what a rank waits for takes tens of microseconds, which short sleeps are spared.
  static constexpr double seconds_before_stuck = 50e-3;
  // A nap is this part of the time waited so far, and at most the time above.
  static constexpr double nap_share = 1.0 / 8;

  // Whoever would end the wait may need this core, or the lock.
  [[nodiscard]] bool core_needed() const { return crowded_ || finishing_; }
  [[nodiscard]] bool in_the_way() const { return core_needed() || turns_.core_wanted() || lock_.shared(); }

  [[gnu::noinline]] void rest(Idleness& idleness, const Request* subject) {
    if (idleness.rounds < shared_polls_before_yield && lock_.shared() && !core_needed()) {
      ++idleness.rounds;
      unlocked([this] { lock_.without(relax); });
      return;
    }
    if (idleness.drowsy) {
      if (!sleep(subject)) idleness = {};
      return;
    }
    if (turns_.better_to_sleep()) {
      idleness.drowsy = true;
    } else {
      const double now = yield();
      if (idleness.since == 0) idleness.since = now;
      idleness.drowsy = now > idleness.since + seconds_before_sleep;
    }
    if (!idleness.drowsy) return;
    begin_spell();
    note_progress();  // a thread that watches the descriptors must set its alarms anew
  }

  void begin_spell() {
    ++idle_.spell;
    spell_began_ = monotonic_seconds();
  }

  // Other threads name their own calls meanwhile.
  template <class Action>
  void unlocked(Action action) {
    const char* call = call_;
    action();
    call_ = call;
  }

  // Gives the time after it.
  double yield() {
    return turns_.yield([this] { unlocked([this] { lock_.without(::sched_yield); }); });
  }

  // False if there turned out to be something to do.
  bool sleep(const Request* subject) {
    const Stall stall = progress_.stall();
    const double waited = monotonic_seconds() - spell_began_;
    if (dormitory_.occupied()) {
      if (dormitory_.sleepers() > 0) look_for_deadlock(stall, subject, waited);
      unlocked([this] { dormitory_.follow_watcher(); });
      return true;
    }
    const double longest = longest_sleep(waited);
    if (longest == 0) return false;
    std::vector<Alarm> alarms{near_.before_sleep(stall)};
    if (far_ != nullptr) alarms.push_back(far_->before_sleep(stall));
    if (finishing_) alarms.push_back({.descriptor = job_.descriptor()});
    if (std::isfinite(longest)) alarms.push_back({.timeout_ms = static_cast<int>(longest * 1e3) + 1});
    const bool quiet = !progress_.poll();
    if (quiet) {
      look_for_deadlock(stall, subject, waited);
      unlocked([&] {
        if (dormitory_.watch(alarms)) begin_spell();
      });
      stuck_.reset();
    }
    near_.after_sleep();
    if (inquiry_ && inquiry_->pending()) inquiry_->answer(Site::here(call_).describe() + words_for(subject));
    return quiet;
  }

  double longest_sleep(double waited) {
    double longest = vigil.chore ? vigil.chore() : INFINITY;
    if (waited < seconds_before_stuck) longest = std::min(longest, seconds_before_stuck - waited);
    if (vigil.watchers > 0) longest = std::min({longest, waited * nap_share, seconds_before_stuck});
    return longest;
  }

  [[nodiscard]] std::string words_for(const Request* subject) const {
    return progress_.describe_wait(subject) + vigil.remark;
  }

  // For a thread that is about to sleep. Any thread that is awake might yet make a call.
  void look_for_deadlock(Stall stall, const Request* subject, double waited) {
    if (waited < seconds_before_stuck || stall.needs_room || std::ssize(boards_) != job_.place().size) return;
    if (!vigil.one_caller && dormitory_.sleepers() + 1 != thread_count()) return;
    const std::string words = words_for(subject);
    stall.waiting_for = words;
    idle_.finishing = finishing_;
    idle_.watching = vigil.watchers > 0;
    stuck_.emplace(boards_, boards_[index_of(job_.place().self)], stall, idle_, Site::here(call_));
    const Stuck::Finding finding = stuck_->examine();
    idle_.looked_at = finding.date;  // as it will be when this rank is next marked
    if (!finding.deadlock || !first_to_report()) return;
    std::fflush(nullptr);
    std::fputs(deadlock_report(boards_).c_str(), stderr);
    job_.abort(static_cast<int>(ErrorClass::other));
  }

  Progress& progress_;
  const char*& call_;
  Lock& lock_;
  Job& job_;
  Transport& near_;
  Transport* far_;
  std::span<Board> boards_;
  Dormitory dormitory_{lock_};
  std::optional<Inquiry> inquiry_;
  std::optional<Stuck> stuck_;
  Idle idle_;
  double spell_began_ = 0;
  Turns turns_;
  bool crowded_;
  bool finishing_ = false;
};

}  // namespace belay::core
