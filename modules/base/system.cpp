// Small things that the operating system knows.
module;
#include <sys/random.h>
#include <cstdint>
#include <ctime>
export module belay.base.system;
import belay.base.fail;

export namespace belay::core {

// Seconds since some fixed moment.
double monotonic_seconds() {
  timespec now{};
  ::clock_gettime(CLOCK_MONOTONIC, &now);
  return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
}

std::uint64_t unguessable_number() {
  std::uint64_t number = 0;
  checked(::getrandom(&number, sizeof number, 0), "get random bytes");
  return number;
}

}  // namespace belay::core
