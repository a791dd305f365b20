// An asymmetric fence. Two sides that each store and then load need a full fence in between, or both
// may miss the other's store. Here the frequent side pays nothing, and the rare side has the kernel
// run the fence on every core that matters.
module;
#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <atomic>
export module belay.base.fence;

namespace belay::core {

// Where the kernel refuses membarrier, as some sandboxes do, both sides run a real fence.
[[gnu::visibility("hidden")]] constinit std::atomic<bool> expedited = false;

bool membarrier(int command) { return ::syscall(SYS_membarrier, command, 0, 0) == 0; }

// Call before the first light fence that another thread or process relies on. If this gives true, a
// light fence is only a barrier to the compiler.
export bool enable_light_fences() {
  if (!expedited.load()) expedited.store(membarrier(MEMBARRIER_CMD_REGISTER_GLOBAL_EXPEDITED));
  return expedited.load();
}

export void light_fence() {
  if (expedited.load(std::memory_order_relaxed)) [[likely]] {
    std::atomic_signal_fence(std::memory_order_seq_cst);
  } else {
    std::atomic_thread_fence(std::memory_order_seq_cst);
  }
}

// Pairs with the light fences of every thread and process on this host. It takes microseconds.
export void heavy_fence() {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  membarrier(MEMBARRIER_CMD_GLOBAL_EXPEDITED);
}

// Tells the core that this is a spin loop.
export void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

}  // namespace belay::core
