// The words for a job that cannot go on.
module;
#include <algorithm>
#include <cstddef>
#include <span>
#include <string>
export module belay.message.reports;
import belay.base.fail;

namespace belay::core {

constexpr int most_lines = 32;

// `waits` has an entry for each rank. Neighbours that wait for the same thing share a line.
export std::string deadlock_report(std::span<const std::string> waits) {
  std::string report = "belay: deadlock: no rank can proceed\n";
  auto first = waits.begin();
  for (int lines = 0; first != waits.end() && lines < most_lines; ++lines) {
    const auto end =
        std::find_if(first, waits.end(), [&](const std::string& wait) { return wait != *first; });
    const std::ptrdiff_t rank = first - waits.begin();
    report += end - first == 1 ? text("  rank {}: {}\n", rank, *first)
                               : text("  ranks {} to {}: {}\n", rank, end - waits.begin() - 1, *first);
    first = end;
  }
  if (first != waits.end()) report += text("  and {} more ranks\n", waits.end() - first);
  return report +
         "  Give each receive a send with the same tag and communicator, and make the same collective calls "
         "on\n"
         "  all ranks. Where two ranks both send first, use MPI_Sendrecv or MPI_Isend.\n";
}

}  // namespace belay::core
