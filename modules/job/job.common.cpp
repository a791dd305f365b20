// What is the same under every launcher.
module;
#include <poll.h>
#include <unistd.h>
#include <cstdio>
module belay.job.job;

namespace belay::core {

void Job::barrier() {
  enter_barrier();
  while (!barrier_passed()) {
    pollfd launcher{.fd = descriptor(), .events = POLLIN};
    ::poll(&launcher, 1, -1);
  }
}

void Job::abort(int code) {
  std::fflush(nullptr);
  report_abort(code);
  // An exit status keeps 8 bits, and a failure must not wrap round to success.
  ::_exit(code != 0 && code % 256 == 0 ? 1 : code);
}

}  // namespace belay::core
