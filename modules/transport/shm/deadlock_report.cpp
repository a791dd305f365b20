// The words for a job that cannot go on.
module;
#include <algorithm>
#include <array>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>
export module belay.transport.shm.deadlock_report;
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

}  // namespace belay::core
