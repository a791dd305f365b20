// What is the same under every launcher.
module;
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <cstdio>
module belay.job.job;

namespace belay::core {
namespace {

// Hydra exits as soon as it hears of an abort, and drops whatever it has not yet read from a rank's pipes.
void await_reader(int output) {
  constexpr int most_naps_of_1_ms = 500;
  struct stat status{};
  if (::fstat(output, &status) != 0 || !S_ISFIFO(status.st_mode)) return;
  for (int naps = 0, unread = 0; naps < most_naps_of_1_ms; ++naps) {
    if (::ioctl(output, FIONREAD, &unread) != 0 || unread == 0) return;
    ::poll(nullptr, 0, 1);
  }
}

}  // namespace

void Job::barrier() {
  enter_barrier();
  while (!barrier_passed()) {
    pollfd launcher{.fd = descriptor(), .events = POLLIN};
    ::poll(&launcher, 1, -1);
  }
}

void Job::abort(int code) {
  std::fflush(nullptr);
  await_reader(STDOUT_FILENO);
  await_reader(STDERR_FILENO);
  report_abort(code);
  // An exit status keeps 8 bits, and a failure must not wrap round to success.
  ::_exit(code != 0 && code % 256 == 0 ? 1 : code);
}

}  // namespace belay::core
