// Algorithms in which every block travels in a message of its own, straight to where it belongs.
module;
#include <algorithm>
#include <coroutine>
#include <iterator>
export module belay.collective.direct;
export import belay.collective.team;

namespace belay::core {

// What a rank has for itself. `from` is in_place if there is nothing to copy.
export struct OwnBlock {
  Data from;
  Data to;
};

int first_step(const Team& team) { return team.across ? 0 : 1; }
int ring_size(const Team& team) {
  return team.across ? std::max(team.size, team.exchange.context.size()) : team.size;
}
bool last_window(const Team& team, int first) { return ring_size(team) - first <= team.tuning().window; }

// In step s a rank sends to the one s places after it, which spreads the load, and means that partners
// post their ends in the same window.
Task exchange_window(const Team& team, const Blocks& send, const Blocks& receive, const OwnBlock& own,
                     int first) {
  const Team ring{team.exchange, team.rank, ring_size(team), team.lane, team.across};
  // Among many ranks most blocks of such a call are often empty. Elsewhere an empty message is worth
  // sending, since it shows that the counts agree.
  const bool sparse = send.varying() && receive.varying() && ring.size > team.tuning().flat_ranks;
  const bool last = last_window(team, first);
  for (int step = first, end = last ? ring.size : first + team.tuning().window; step < end; ++step) {
    if (const Rank to = ring.after(step); send && to < team.size) {
      if (const Data block = send[to]; !sparse || block.bytes() > 0) team.send(block, to);
    }
    if (const Rank from = ring.before(step); receive && from < team.size) {
      if (const Data block = receive[from]; !sparse || block.bytes() > 0) team.receive(block, from);
    }
  }
  if (last && own.from.type != nullptr && own.to.type != nullptr) team.copy(own.from, own.to);
  return finish(team);
}

Task exchange_in_windows(Team team, Blocks send, Blocks receive, OwnBlock own) {
  for (int first = first_step(team); first < ring_size(team); first += team.tuning().window) {
    co_await exchange_window(team, send, receive, own, first);
  }
}

// Sends and receives whichever Blocks it is given.
export Task exchange_directly(const Team& team, const Blocks& send, const Blocks& receive,
                              const OwnBlock& own = {}) {
  if (last_window(team, first_step(team))) return exchange_window(team, send, receive, own, first_step(team));
  return exchange_in_windows(team, send, receive, own);
}

// Messages between two ranks match in order, which is the standard's rule for repeated neighbours.
export Task exchange_with_neighbours(const Team& team, const Collective& call) {
  const auto& [sources, destinations, cartesian] = call.neighbours;
  for (int index = 0; index < std::ssize(destinations); ++index) {
    if (destinations[index] != proc_null) team.send(call.send[index], destinations[index]);
  }
  for (int turn = 0; turn < std::ssize(sources); ++turn) {
    const int index = cartesian ? turn ^ 1 : turn;
    if (sources[index] != proc_null) team.receive(call.receive[index], sources[index]);
  }
  return finish(team);
}

}  // namespace belay::core
