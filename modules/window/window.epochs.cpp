// Opening and closing epochs, and completing the accesses in them.
module;
#include <cstddef>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>
module belay.window.window;
import belay.base.fail;
import belay.collective.collective;
import belay.window.orders;

namespace belay::core {

void Window::reject_epoch(std::string_view remedy) const {
  const std::string_view state = epoch_ == Epoch::none      ? "no access epoch"
                                 : epoch_ == Epoch::fence   ? "an epoch from MPI_Win_fence"
                                 : epoch_ == Epoch::started ? "an epoch from MPI_Win_start"
                                 : epoch_ == Epoch::locks   ? "an epoch from MPI_Win_lock"
                                                            : "an epoch from MPI_Win_lock_all";
  fail(ErrorClass::rma_sync, "This rank has {} on {}. {}", state, describe(), remedy);
}

// A fence starts an epoch only if accesses and another fence follow it.
void Window::require_no_epoch() const {
  if (epoch_ != Epoch::none && epoch_ != Epoch::fence) reject_epoch("End that epoch first.");
}

void Window::enter(Epoch epoch) {
  epoch_ = epoch;
  open_to_all_ = epoch == Epoch::fence || epoch == Epoch::all_locked;
}

void Window::await_epoch(Rank rank) {
  Target& target = targets_[rank];
  if (!target.post)
    reject_epoch(
        text("To access rank {}, first call MPI_Win_fence, or MPI_Win_lock or MPI_Win_start with that rank.",
             rank));
  engine_.wait(*Ref(target.post));
  target.open = true;
}

// A rank may be spinning on its own memory, for a change that only its own progress can bring.
void Window::serve_others() {
  constexpr unsigned calls_per_poll = 64;
  if (++calls_ % calls_per_poll == 0) [[unlikely]] {
    engine_.poll_politely();
  } else if (server_) {
    engine_.poll();
  }
}

// Fence

// The barrier comes first even if an access has failed, since the other ranks are waiting in it.
void Window::fence(bool last) {
  require_no_epoch();
  channel_->settle_all();
  full_fence();
  run_collective(engine_, *channel_, Collective::barrier());
  enter(last ? Epoch::none : Epoch::fence);
  channel_->raise_error();
}

// Post, start, complete and wait

std::vector<Rank> Window::ranks_of(const Group& members) const {
  std::vector<Rank> ranks(members.size());
  for (Rank member = 0; member < members.size(); ++member) {
    ranks[member] = group().rank_of(members.process(member));
    if (ranks[member] == undefined)
      fail(ErrorClass::group, "Rank {} of the group is not in {}. Take the group from MPI_Win_get_group.",
           member, describe());
  }
  return ranks;
}

void Window::post(const Group& origins, bool unchecked) {
  if (completions_)
    fail(ErrorClass::rma_sync, "The window is already exposed by MPI_Win_post. Call MPI_Win_wait first.");
  const std::vector<Rank> ranks = ranks_of(origins);
  full_fence();
  completions_ = join(engine_, nullptr, [&](Joined* completions) {
    for (const Rank origin : ranks) {
      completions->add(engine_.receive(*channel_, raw_bytes(nullptr, 0), {origin, complete_tag}));
      if (!unchecked) channel_->tell({}, {origin, post_tag});
    }
  });
}

// It does not wait: the first access to each target does.
void Window::start(const Group& targets, bool unchecked) {
  require_no_epoch();
  started_ = ranks_of(targets);
  for (const Rank rank : started_) {
    targets_[rank].open = unchecked;
    if (!unchecked) targets_[rank].post = engine_.receive(*channel_, raw_bytes(nullptr, 0), {rank, post_tag});
  }
  enter(Epoch::started);
}

void Window::complete() {
  if (epoch_ != Epoch::started) reject_epoch("MPI_Win_complete ends one from MPI_Win_start.");
  end_access();
  channel_->raise_error();
}

void Window::wait() {
  if (completions_) engine_.wait(*Ref(completions_));
  test();
}

bool Window::test() {
  if (!completions_) fail(ErrorClass::rma_sync, "The window is not exposed. Call MPI_Win_post first.");
  const Ref<Request> completions = completions_;
  if (!completions->done()) engine_.poll_politely();
  if (completions->done()) completions_ = nullptr;
  return completions->done();
}

// Locks

void Window::acquire(Rank rank, LockMode mode) {
  Target& target = targets_[rank];
  if (locks_shared_) {
    EpochLock& lock = locks_of(target).epoch;
    const EpochLock::Ticket ticket = lock.ask(mode);
    // Each release starts a new wait, or ranks that nap would hold up the queue for each other.
    for (auto seen = lock.releases(); !lock.grants(ticket, mode); seen = lock.releases()) {
      engine_.watch_until([&] { return lock.releases() != seen; },
                          [&] { return text("the lock of rank {} in {}", rank, describe()); });
    }
  } else {
    engine_.wait(*courier_->lock(rank, mode));
  }
  target.held = mode;
}

// Its accesses are complete.
void Window::close(Rank rank) {
  Target& target = targets_[rank];
  target.open = false;
  target.post = nullptr;
  const std::optional<LockMode> held = std::exchange(target.held, std::nullopt);
  if (held) locks_shared_ ? locks_of(target).epoch.release(*held) : courier_->unlock(rank, *held);
}

void Window::end_access() {
  channel_->settle_all();
  full_fence();
  if (epoch_ == Epoch::started) {
    for (const Rank rank : std::exchange(started_, {})) {
      close(rank);
      channel_->tell({}, {rank, complete_tag});
    }
  } else {
    for (Rank rank = 0; rank < size(); ++rank) close(rank);
  }
  locked_ = 0;
  enter(Epoch::none);
}

void Window::abandon() noexcept { end_access(); }

void Window::lock(Rank target, LockMode mode, bool unchecked) {
  if (target == proc_null) return;
  Target& locked = target_at(target);
  if (epoch_ != Epoch::locks) require_no_epoch();
  if (locked.open) reject_epoch(text("It has locked rank {} already. Unlock that first.", target));
  enter(Epoch::locks);
  locked.open = true;
  ++locked_;
  if (!unchecked) acquire(target, mode);
}

void Window::unlock(Rank target) {
  if (target == proc_null) return;
  if (!target_at(target).open || epoch_ != Epoch::locks)
    reject_epoch(text("It has not locked rank {} with MPI_Win_lock.", target));
  channel_->settle(target);
  full_fence();
  close(target);
  if (--locked_ == 0) enter(Epoch::none);
  serve_others();
  channel_->raise_error();
}

// In the order of ranks: two that asked for all at once could each be queued behind a rank that waits for the
// other.
void Window::lock_all(bool unchecked) {
  require_no_epoch();
  enter(Epoch::all_locked);
  for (Rank rank = 0; !unchecked && rank < size(); ++rank) acquire(rank, LockMode::shared);
}

void Window::unlock_all() {
  if (epoch_ != Epoch::all_locked) reject_epoch("MPI_Win_unlock_all ends one from MPI_Win_lock_all.");
  end_access();
  serve_others();
  channel_->raise_error();
}

void Window::require_passive() const {
  if (!passive()) [[unlikely]]
    reject_epoch("A flush needs one from MPI_Win_lock or MPI_Win_lock_all.");
}

[[clang::always_inline]] void Window::flush(Rank target) {
  if (target == proc_null) return;
  target_at(target);
  require_passive();
  if (!channel_->settle(target)) serve_others();
  full_fence();
  channel_->raise_error();
}

void Window::flush_all() {
  require_passive();
  if (!channel_->settle_all()) serve_others();
  full_fence();
  channel_->raise_error();
}

void Window::sync() {
  serve_others();
  full_fence();
}

}  // namespace belay::core
