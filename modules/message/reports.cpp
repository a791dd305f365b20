// The words for a job that cannot go on, and for one that is asked what it waits for.
module;
#include <signal.h>
#include <unistd.h>
#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstddef>
#include <cstdio>
#include <span>
#include <string>
#include <string_view>
export module belay.message.reports;
export import belay.message.sleep;
export import belay.transport.shm.board;
import belay.base.fail;

namespace belay::core {

constexpr int most_lines = 32;

bool same_wait(const Board& one, const Board& other) {
  return std::string_view(one.plight.waiting_for.data()) == other.plight.waiting_for.data() &&
         one.plight.site.call == other.plight.site.call &&
         one.plight.site.offsets == other.plight.site.offsets;
}

// Neighbours that wait for the same thing share a line.
export std::string deadlock_report(std::span<const Board> boards) {
  std::string report = "belay: deadlock: no rank can proceed\n";
  auto first = boards.begin();
  for (int lines = 0; first != boards.end() && lines < most_lines; ++lines) {
    const auto end =
        std::find_if(first, boards.end(), [&](const Board& next) { return !same_wait(next, *first); });
    const std::ptrdiff_t rank = first - boards.begin();
    const std::string wait = first->plight.site.describe() + first->plight.waiting_for.data();
    report += end - first == 1 ? text("  rank {}: {}\n", rank, wait)
                               : text("  ranks {} to {}: {}\n", rank, end - boards.begin() - 1, wait);
    first = end;
  }
  if (first != boards.end()) report += text("  and {} more ranks\n", boards.end() - first);
  return report +
         "  Give each receive a send with the same tag and communicator, and make the same collective calls "
         "on\n"
         "  all ranks. Where two ranks both send first, use MPI_Sendrecv or MPI_Isend.\n";
}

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
