// The lock that every call into Belay holds. It is recursive, because callbacks call MPI, and it is
// biased: the first thread pays two plain stores for it, until a second thread arrives.
module;
#include <sched.h>
#include <atomic>
#include <utility>
export module belay.base.lock;
import belay.base.fence;

// ThreadSanitizer's, if the program has it. It sees our calls of memcpy and malloc, so it must hear of the
// lock.
extern "C" [[gnu::weak]] void __tsan_acquire(void* lock);
extern "C" [[gnu::weak]] void __tsan_release(void* lock);

export namespace belay::core {

// Someone who sleeps without the lock, and must hear when another thread has used it.
class Sleeper {
 public:
  virtual void wake() noexcept = 0;

 protected:
  ~Sleeper() = default;
};

class Lock {
 public:
  void lock() noexcept {
    if (favourite_.load(std::memory_order_relaxed) == this_thread()) [[likely]] {
      const int depth = favourite_depth_.load(std::memory_order_relaxed);
      favourite_depth_.store(depth + 1, std::memory_order_relaxed);
      std::atomic_signal_fence(std::memory_order_seq_cst);  // a light fence, or there would be no favourite
      if (!shared_.load(std::memory_order_relaxed)) [[likely]]
        return;
      if (depth > 0) return;
      favourite_depth_.store(0, std::memory_order_release);
    }
    lock_slowly();
  }

  void unlock() noexcept {
    if (depth_ == 0) [[likely]] {
      favourite_depth_.store(favourite_depth_.load(std::memory_order_relaxed) - 1, std::memory_order_release);
      return;
    }
    unlock_slowly();
  }

  // Whether a second thread has ever asked for the lock.
  [[nodiscard]] bool shared() const { return shared_.load(std::memory_order_relaxed); }

  // Has the next thread to finish a call wake `sleeper`, once. Null withdraws the request.
  void wake_on_unlock(Sleeper* sleeper) { sleeper_ = sleeper; }

  // Runs `action` without the lock, however deeply it is held, and wakes nobody.
  template <class Action>
  void without(Action action) noexcept {
    const int depth = release();
    action();
    for (int level = 0; level < depth; ++level) lock();
  }

 private:
  static const void* this_thread() { return __builtin_thread_pointer(); }

  // These keep their callers' registers, so that the favourite's calls need save none for them.
  [[gnu::noinline, clang::preserve_most]] void lock_slowly() noexcept;
  [[gnu::noinline, clang::preserve_most]] void unlock_slowly() noexcept;
  void let_go() noexcept;
  int release() noexcept;

  std::atomic<const void*> favourite_ = nullptr;
  std::atomic<int> favourite_depth_ = 0;  // written by the favourite alone
  std::atomic<bool> shared_ = false;
  std::atomic<const void*> holder_ = nullptr;
  int depth_ = 0;                // of holder_
  const void* first_ = nullptr;  // the first holder, where there can be no favourite
  Sleeper* sleeper_ = nullptr;
};

class Guard {
 public:
  explicit Guard(Lock& lock) : lock_(lock) { lock_.lock(); }
  Guard(const Guard&) = delete;
  Guard& operator=(const Guard&) = delete;
  ~Guard() { lock_.unlock(); }

 private:
  Lock& lock_;
};

}  // namespace belay::core

namespace belay::core {

void Lock::lock_slowly() noexcept {
  const void* nobody = nullptr;
  if (favourite_.load(std::memory_order_relaxed) == nullptr && __tsan_acquire == nullptr &&
      enable_light_fences() && favourite_.compare_exchange_strong(nobody, this_thread())) {
    lock();
    return;
  }
  if (holder_.load(std::memory_order_relaxed) == this_thread()) {
    ++depth_;
    return;
  }
  // A holder never blocks, so a short spin usually wins; yielding covers one that lost its core.
  constexpr int spins_before_yield = 32;
  for (int tries = 0;; ++tries) {
    nobody = nullptr;
    if (holder_.load(std::memory_order_relaxed) == nullptr &&
        holder_.compare_exchange_weak(nobody, this_thread(), std::memory_order_acquire)) {
      break;
    }
    tries < spins_before_yield ? relax() : static_cast<void>(::sched_yield());
  }
  if (first_ == nullptr && favourite_.load(std::memory_order_relaxed) == nullptr) first_ = this_thread();
  if (first_ != this_thread() && !shared_.exchange(true)) {
    heavy_fence();
    while (favourite_depth_.load(std::memory_order_acquire) != 0) ::sched_yield();
    favourite_.store(this, std::memory_order_relaxed);  // no thread's address
  }
  if (__tsan_acquire != nullptr) __tsan_acquire(this);
  depth_ = 1;
}

void Lock::unlock_slowly() noexcept {
  if (depth_ == 1 && sleeper_ != nullptr) std::exchange(sleeper_, nullptr)->wake();
  if (--depth_ == 0) let_go();
}

void Lock::let_go() noexcept {
  if (__tsan_release != nullptr) __tsan_release(this);
  holder_.store(nullptr, std::memory_order_release);
}

int Lock::release() noexcept {
  if (depth_ == 0) return favourite_depth_.exchange(0, std::memory_order_release);
  const int depth = std::exchange(depth_, 0);
  let_go();
  return depth;
}

}  // namespace belay::core
