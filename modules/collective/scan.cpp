// Inclusive and exclusive scans. In the costs, p is the number of ranks and n the size of the vector.
module;
#include <coroutine>
#include <cstdint>
#include <typeinfo>
export module belay.collective.scan;
export import belay.collective.team;
import belay.collective.combine;

namespace belay::core {

// An inclusive scan over the ranks from `first` on.
using Scan = Task (*)(Team team, Data mine, Data out, Rank first);

// log p rounds that each move n, and double the ranks that a sum covers.
Task scan_by_doubling(Team team, Data mine, Data out, Rank first) {
  for (std::int64_t distance = 1; distance < team.size; distance *= 2) {
    if (team.rank + distance < team.size) team.send(mine, static_cast<Rank>(team.rank + distance));
    if (team.rank - distance >= first) {
      co_await absorb(team, static_cast<Rank>(team.rank - distance), Side::left, mine, out);
      mine = out;
    }
  }
  team.copy(mine, out);
  co_await team.settled();
}

// p rounds, which successive segments overlap, so each rank moves n once.
Task scan_along_chain(Team team, Data mine, Data out, Rank first) {
  if (team.rank == first) {
    team.copy(mine, out);
  } else {
    co_await absorb(team, team.rank - 1, Side::left, mine, out);
  }
  if (team.rank < team.size - 1) co_await send_to(team, out, team.rank + 1);
}

// Every operand moves up one rank, and then an inclusive scan leaves rank 0 out.
Task shift_and_scan(Team team, Data mine, Data out, Scan scan) {
  const bool last = team.rank == team.size - 1;
  const bool overwritten = mine.base == out.base && team.rank > 0 && !last;
  const Vectors copy(team, mine, overwritten ? 1 : 0);
  if (overwritten) team.copy(mine, copy[0]);
  if (!last) team.send(overwritten ? copy[0] : mine, team.rank + 1);
  if (team.rank > 0) team.receive(out, team.rank - 1);
  co_await team.settled();
  if (team.rank > 0) co_await scan(team, out, out, 1);
}

export enum class Prefix { inclusive, exclusive };

export Task scan(Team team, const Data& mine, const Data& out, Prefix prefix) {
  const Bytes segment = team.tuning().segment;
  const Scan algorithm = mine.bytes() >= team.size * segment ? scan_along_chain : scan_by_doubling;
  return in_segments(team, mine, out, segment, [=](const Team& team, const Data& mine, const Data& out) {
    return prefix == Prefix::inclusive ? algorithm(team, mine, out, 0)
                                       : shift_and_scan(team, mine, out, algorithm);
  });
}

}  // namespace belay::core
