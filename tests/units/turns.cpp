// What a rank does about the others on its core.
#include <doctest/doctest.h>
#include <sched.h>
#include <unistd.h>
#include <ctime>
#include <optional>
import belay.message.turns;

using belay::core::Turns;

namespace {

cpu_set_t allowed_cores() {
  cpu_set_t cores;
  REQUIRE(::sched_getaffinity(0, sizeof cores, &cores) == 0);
  return cores;
}

// The kernel may move a thread again at any moment, so one try in several must do.
bool goes_to(int core, double home) {
  for (int tries = 0; tries < 20; ++tries) {
    Turns(home).yield([] {});
    if (::sched_getcpu() == core) return true;
  }
  return false;
}

// Loses turns of 20 ms, and computes for `ticks` before each.
bool takes_to_sleeping(std::clock_t ticks) {
  Turns turns(std::nullopt);
  for (int turn = 0; turn < 30 && !turns.better_to_sleep(); ++turn) {
    for (const std::clock_t start = std::clock(); std::clock() - start < ticks;) {
    }
    turns.yield([] { ::usleep(20000); });
  }
  return turns.better_to_sleep();
}

}  // namespace

TEST_CASE("a crowded host's first and last ranks go to its first and last cores, and are not bound there") {
  const cpu_set_t before = allowed_cores();
  int first = 0, last = CPU_SETSIZE - 1;
  while (!CPU_ISSET(first, &before)) ++first;
  while (!CPU_ISSET(last, &before)) --last;
  CHECK(goes_to(last, 0.9999));
  CHECK(goes_to(first, 0));
  const cpu_set_t after = allowed_cores();
  CHECK(CPU_EQUAL(&before, &after));
}

TEST_CASE("only a rank that loses turns and uses none takes to sleeping") {
  CHECK(takes_to_sleeping(0));
  CHECK_FALSE(takes_to_sleeping(CLOCKS_PER_SEC / 200));
}
