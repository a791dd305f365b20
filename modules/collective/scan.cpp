// Inclusive and exclusive scans. In the costs, p is the number of ranks and n the size of the vector.
module;
#include <coroutine>
#include <cstdint>
#include <typeinfo>
export module belay.collective.scan;
export import belay.collective.team;
import belay.collective.combine;

namespace belay::core {

// Over the ranks from `first` on: log p rounds that each move n, and double the ranks that a sum covers.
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

// Every operand moves up one rank, and then an inclusive scan leaves rank 0 out.
Task exscan_by_doubling(Team team, Data mine, Data out) {
  const bool last = team.rank == team.size - 1;
  const bool overwritten = mine.base == out.base && team.rank > 0 && !last;
  const Vectors copy(team, mine, overwritten ? 1 : 0);
  if (overwritten) team.copy(mine, copy[0]);
  if (!last) team.send(overwritten ? copy[0] : mine, team.rank + 1);
  if (team.rank > 0) team.receive(out, team.rank - 1);
  co_await team.settled();
  if (team.rank > 0) co_await scan_by_doubling(team, out, out, 1);
}

// These two take p rounds, which successive segments overlap, so each rank moves n once.
Task scan_along_chain(Team team, Data mine, Data out) {
  if (team.rank == 0) {
    team.copy(mine, out);
  } else {
    co_await absorb(team, team.rank - 1, Side::left, mine, out);
  }
  if (team.rank < team.size - 1) co_await send_to(team, out, team.rank + 1);
}

Task exscan_within_chain(Team team, Data mine, Data out) {
  const Vectors sum(team, mine);
  team.copy(mine, sum[0]);
  co_await receive_from(team, out, team.rank - 1);
  combine(team, out, sum[0]);
  co_await send_to(team, sum[0], team.rank + 1);
}

Task exscan_along_chain(const Team& team, const Data& mine, const Data& out) {
  if (team.rank == 0) return send_to(team, mine, 1);
  if (team.rank == team.size - 1) return receive_from(team, out, team.rank - 1);
  return exscan_within_chain(team, mine, out);
}

// Ranks that share cores copy in turn anyway, so for them the fewest bytes matter more than the fewest
// rounds.
bool worth_a_chain(const Team& team, const Data& vector) {
  const Tuning& tuning = team.tuning();
  return team.size > 1 &&
         (team.size <= 3 ||
          vector.bytes() >= (tuning.few_rounds ? tuning.long_message : team.size * tuning.segment));
}

export enum class Prefix { inclusive, exclusive };

export Task scan(Team team, const Data& mine, const Data& out, Prefix prefix) {
  const bool chain = worth_a_chain(team, mine);
  return in_segments(
      team, mine, out, team.tuning().segment, [=](const Team& team, const Data& mine, const Data& out) {
        if (prefix == Prefix::exclusive)
          return chain ? exscan_along_chain(team, mine, out) : exscan_by_doubling(team, mine, out);
        return chain ? scan_along_chain(team, mine, out) : scan_by_doubling(team, mine, out, 0);
      });
}

}  // namespace belay::core
