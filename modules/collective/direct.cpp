// Algorithms in which every block travels in a message of its own, straight to where it belongs.
module;
#include <algorithm>
#include <coroutine>
#include <iterator>
export module belay.collective.direct;
export import belay.collective.team;

export namespace belay::core {

// What a rank has for itself. `from` is in_place if there is nothing to copy.
struct OwnBlock {
  Data from;
  Data to;
};

// Sends and receives whichever Blocks it is given. In step s a rank sends to the one s places after
// it, which spreads the load, and means that partners post their ends in the same window.
Task exchange_directly(Team team, Blocks send, Blocks receive, OwnBlock own = {}) {
  const Tuning& tuning = team.tuning();
  Team ring = team;
  ring.size = std::max(team.size, team.exchange.context.size());
  // Among many ranks most blocks of such a call are often empty. Elsewhere an empty message is worth
  // sending, since it shows that the counts agree.
  const bool sparse = send.varying() && receive.varying() && ring.size > tuning.flat_ranks;
  int room = tuning.window;
  for (int step = team.across ? 0 : 1; step < ring.size; ++step) {
    if (room-- == 0) {
      co_await team.settled();
      room = tuning.window - 1;
    }
    if (const Rank to = ring.after(step); send && to < team.size) {
      if (const Data block = send[to]; !sparse || block.bytes() > 0) team.send(block, to);
    }
    if (const Rank from = ring.before(step); receive && from < team.size) {
      if (const Data block = receive[from]; !sparse || block.bytes() > 0) team.receive(block, from);
    }
  }
  if (own.from.type != nullptr && own.to.type != nullptr) team.copy(own.from, own.to);
  co_await team.settled();
}

// Messages between two ranks match in order, which is the standard's rule for repeated neighbours.
Task exchange_with_neighbours(Team team, const Collective& call) {
  const auto& [sources, destinations, cartesian] = call.neighbours;
  for (int index = 0; index < std::ssize(destinations); ++index) {
    if (destinations[index] != proc_null) team.send(call.send[index], destinations[index]);
  }
  for (int turn = 0; turn < std::ssize(sources); ++turn) {
    const int index = cartesian ? turn ^ 1 : turn;
    if (sources[index] != proc_null) team.receive(call.receive[index], sources[index]);
  }
  co_await team.settled();
}

}  // namespace belay::core
