// Sleeping until something may have changed. One thread of a rank watches the descriptors, and any
// others wait for that one to wake.
module;
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <algorithm>
#include <atomic>
#include <cstdint>
#include <span>
#include <vector>
export module belay.message.sleep;
export import belay.base.lock;
export import belay.transport.transport;
import belay.base.descriptor;
import belay.base.fail;

export namespace belay::core {

// Of this process. Each is a folder in /proc, which gives its parent one more link.
long thread_count() {
  struct stat tasks{};
  return ::stat("/proc/self/task", &tasks) == 0 ? static_cast<long>(tasks.st_nlink) - 2 : 0;
}

class Dormitory final : Sleeper {
 public:
  explicit Dormitory(Lock& lock) : lock_(lock) {}

  // Whether some thread is watching the descriptors.
  [[nodiscard]] bool occupied() const { return occupied_.load(std::memory_order_relaxed); }
  // The threads that sleep, with no reason yet to wake.
  [[nodiscard]] long sleepers() const { return occupied() && !rung_ ? followers_ + 1 : 0; }

  // Also ends when another thread finishes a call, or calls wake(), and then gives true.
  bool watch(std::span<const Alarm> alarms) {
    if (!bell_) bell_ = Descriptor(checked(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "create an eventfd"));
    std::vector<pollfd> descriptors{{.fd = bell_.number(), .events = POLLIN}};
    unsigned timeout_ms = -1;
    for (const Alarm& alarm : alarms) {
      descriptors.push_back({.fd = alarm.descriptor, .events = POLLIN});
      timeout_ms = std::min<unsigned>(timeout_ms, alarm.timeout_ms);
    }
    occupied_.store(true, std::memory_order_release);
    rung_ = false;
    lock_.wake_on_unlock(this);
    lock_.without([&] { ::poll(descriptors.data(), descriptors.size(), static_cast<int>(timeout_ms)); });
    lock_.wake_on_unlock(nullptr);
    occupied_.store(false, std::memory_order_relaxed);
    if (eventfd_t rings = 0; rung_ || descriptors[0].revents != 0) ::eventfd_read(bell_.number(), &rings);
    followers_ = 0;
    mornings_.fetch_add(1);
    mornings_.notify_all();
    return rung_;
  }

  void follow_watcher() {
    const std::uint32_t last = mornings_.load();
    ++followers_;
    lock_.without([&] { mornings_.wait(last); });
  }

  void wake() noexcept override {
    if (!rung_) ring();
    rung_ = true;
  }
  // Needs no lock, so a signal handler may call it.
  void ring() const noexcept { ::eventfd_write(bell_.number(), 1); }

 private:
  Lock& lock_;
  Descriptor bell_;
  std::atomic<bool> occupied_ = false;
  long followers_ = 0;
  bool rung_ = false;
  std::atomic<std::uint32_t> mornings_ = 0;
};

}  // namespace belay::core
