// benchmark GROUP [CASE [CORE...]]: times the cases of GROUP whose names contain CASE, and prints
// `name<TAB>microseconds` for each. Rank r is pinned to the r-th CORE, and then the time of a bare flag
// before and after the case follows in two more columns. The group `launch` has no cases.
#include <sched.h>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include "harness.hpp"

namespace {

using namespace benchmark;

void pin_to(int core) {
  cpu_set_t cores;
  CPU_ZERO(&cores);
  CPU_SET(core, &cores);
  if (sched_setaffinity(0, sizeof cores, &cores) == 0) return;
  std::perror("benchmark: could not pin a rank");
  MPI_Abort(MPI_COMM_WORLD, 1);
}

void report(const Case& each, bool pinned) {
  const double before = pinned ? flag_one_way() : 0;
  const double seconds = each.run();
  const double after = pinned ? flag_one_way() : 0;
  if (rank() != 0 || seconds == unsupported) return;
  std::printf("%s\t%.6g\t%.3g\t%.3g\n", each.name.c_str(), seconds * 1e6, before * 1e6, after * 1e6);
  std::fflush(stdout);
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, Cases (*)()> groups = {
      {"messages", message_cases},
      {"threads", thread_cases},
      {"datatypes", datatype_cases},
      {"matching", matching_cases},
      {"collectives", collective_cases},
      {"windows", window_cases},
      {"objects", object_cases},
      {"crowded", crowded_cases},
      {"launch", [] { return Cases{}; }},
      {"sweep", sweep_cases},
      {"allocated", allocated_cases},
      {"files", file_cases},
      {"patterns", pattern_cases},
      {"several-threads", several_thread_cases},
      {"every-collective", every_collective_cases},
      {"scale", scale_cases},
      {"floor", floor_cases},
      {"tcp-floor", tcp_floor_cases},
  };
  const auto group = groups.find(argc > 1 ? argv[1] : "");
  if (group == groups.end()) {
    std::fputs("Usage: benchmark GROUP [CASE [CORE...]]\nGroups:", stderr);
    for (const auto& [name, cases] : groups) std::fprintf(stderr, " %s", name.c_str());
    std::fputs("\n", stderr);
    return 2;
  }

  const int level =
      group->first.find("threads") != std::string::npos ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
  int provided = 0;
  MPI_Init_thread(&argc, &argv, level, &provided);
  expect(provided >= level);
  const bool pinned = size() == 2 && argc > 4;
  if (pinned) pin_to(std::atoi(argv[3 + rank()]));
  for (const Case& each : group->second()) {
    if (each.name.find(argc > 2 ? argv[2] : "") != std::string::npos) report(each, pinned);
  }
  MPI_Finalize();
}
