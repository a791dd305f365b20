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
  [[nodiscard]] bool occupied() const { return occupied_; }

  // Also ends when another thread finishes a call, or calls wake().
  void watch(std::span<const Alarm> alarms) {
    if (!bell_) bell_ = Descriptor(checked(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "create an eventfd"));
    std::vector<pollfd> descriptors{{.fd = bell_.number(), .events = POLLIN}};
    unsigned timeout_ms = -1;
    for (const Alarm& alarm : alarms) {
      descriptors.push_back({.fd = alarm.descriptor, .events = POLLIN});
      timeout_ms = std::min<unsigned>(timeout_ms, alarm.timeout_ms);
    }
    occupied_ = true;
    rung_ = false;
    lock_.wake_on_unlock(this);
    lock_.without([&] { ::poll(descriptors.data(), descriptors.size(), static_cast<int>(timeout_ms)); });
    lock_.wake_on_unlock(nullptr);
    occupied_ = false;
    if (eventfd_t rings = 0; rung_) ::eventfd_read(bell_.number(), &rings);
    mornings_.fetch_add(1);
    mornings_.notify_all();
  }

  void follow_watcher() {
    const std::uint32_t last = mornings_.load();
    lock_.without([&] { mornings_.wait(last); });
  }

  void wake() noexcept override {
    if (!rung_) ::eventfd_write(bell_.number(), 1);
    rung_ = true;
  }

 private:
  Lock& lock_;
  Descriptor bell_;
  bool occupied_ = false;
  bool rung_ = false;
  std::atomic<std::uint32_t> mornings_ = 0;
};

}  // namespace belay::core
