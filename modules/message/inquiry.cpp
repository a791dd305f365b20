// Saying what a rank waits for, when it is asked.
module;
#include <unistd.h>
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstddef>
#include <cstdio>
#include <initializer_list>
#include <string>
#include <string_view>
export module belay.message.inquiry;
export import belay.base.quantities;
export import belay.message.sleep;
import belay.base.fail;

namespace belay::core {

// Answers SIGURG while it lives, unless the program handles that signal. By default a process ignores it, so
// sending it can do no harm. A rank that sleeps in a call is woken to answer, and for any other the handler
// does.
export class Inquiry {
 public:
  Inquiry(Rank rank, const char* const& call, const Dormitory& dormitory)
      : prefix_(text("belay: rank {}: ", rank)), call_(call), dormitory_(dormitory) {
    struct sigaction action{};
    ::sigaction(SIGURG, nullptr, &action);
    if (action.sa_handler != SIG_DFL) return;
    current_ = this;
    action.sa_handler = on_signal;
    action.sa_flags = SA_RESTART;
    ::sigaction(SIGURG, &action, nullptr);
  }
  Inquiry(const Inquiry&) = delete;
  Inquiry& operator=(const Inquiry&) = delete;
  ~Inquiry() { current_ = nullptr; }

  // True once for each signal that woke the rank.
  bool pending() { return pending_.exchange(false); }
  void answer(const std::string& wait) const { std::fputs((prefix_ + wait + "\n").c_str(), stderr); }

 private:
  static void on_signal(int /*signal*/) {
    Inquiry* self = current_;
    if (self == nullptr) return;
    const int saved = errno;
    if (self->dormitory_.occupied()) {
      self->pending_ = true;
      self->dormitory_.ring();
    } else {
      self->say_busy();
    }
    errno = saved;
  }

  void say_busy() const {
    std::array<char, 160> line{};
    std::size_t size = 0;
    const char* last = *call_ != '\0' ? call_ : "MPI_Init";
    for (const std::string_view part : {prefix_.c_str(), "computes or polls, in or after ", last, "\n"})
      size += part.copy(line.data() + size, line.size() - size);
    [[maybe_unused]] const auto written = ::write(STDERR_FILENO, line.data(), size);
  }

  static inline std::atomic<Inquiry*> current_ = nullptr;
  std::string prefix_;
  const char* const& call_;
  const Dormitory& dormitory_;
  std::atomic<bool> pending_ = false;
};

}  // namespace belay::core
