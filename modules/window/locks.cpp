// The locks of one rank's part of a window. They are free when all their bytes are zero, and work in
// memory that several processes share.
module;
#include <sched.h>
#include <atomic>
#include <cstdint>
export module belay.window.locks;
export import belay.base.quantities;
import belay.base.fence;

export namespace belay::core {

enum class LockMode : std::uint8_t { shared, exclusive };

// The lock of MPI_Win_lock. It is granted in the order of asking, so no rank starves.
class EpochLock {
 public:
  // The requests that came before one.
  using Ticket = std::uint64_t;

  Ticket ask(LockMode mode) { return asked_.fetch_add(step(mode)); }
  [[nodiscard]] bool grants(Ticket ticket, LockMode mode) const {
    const std::uint64_t unfinished = ticket ^ released_.load(std::memory_order_acquire);
    return mode == LockMode::exclusive ? unfinished == 0 : static_cast<std::uint32_t>(unfinished) == 0;
  }
  [[nodiscard]] std::uint64_t releases() const { return released_.load(std::memory_order_acquire); }
  void release(LockMode mode) { released_.fetch_add(step(mode)); }

 private:
  // Exclusive requests count in the low half. Its carry reaches both words alike.
  static std::uint64_t step(LockMode mode) {
    return mode == LockMode::exclusive ? 1 : std::uint64_t{1} << 32;
  }

  std::atomic<std::uint64_t> asked_;
  std::atomic<std::uint64_t> released_;
};

// Makes an accumulate atomic. It costs what one atomic instruction does, and lets a long accumulate use
// vector instructions. Its holder waits for nothing.
class UpdateLock {
 public:
  void lock() {
    while (held_.exchange(true, std::memory_order_acquire)) [[unlikely]]
      await();
  }
  void unlock() { held_.store(false, std::memory_order_release); }

 private:
  [[gnu::noinline]] void await() const {
    constexpr int spins_before_yield = 200;  // after which the holder has probably lost its core
    for (int spins = 0; held_.load(std::memory_order_relaxed); ++spins)
      spins < spins_before_yield ? relax() : static_cast<void>(::sched_yield());
  }

  std::atomic<bool> held_;
};

struct Locks {
  alignas(cache_line) EpochLock epoch;
  alignas(cache_line) UpdateLock update;
};

// Orders earlier stores before later loads. On x86 a locked instruction does so sooner than mfence.
inline void full_fence() {
#if defined(__x86_64__)
  asm volatile("lock orl $0, -8(%%rsp)" ::: "memory", "cc");
#else
  std::atomic_thread_fence(std::memory_order_seq_cst);
#endif
}

}  // namespace belay::core
