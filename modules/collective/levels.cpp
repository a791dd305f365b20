// Collectives over several hosts, in two levels: among the ranks of each host, and among the hosts' leaders.
// Both levels run the ordinary algorithms, and only leaders use the network.
module;
#include <coroutine>
#include <cstdint>
#include <span>
#include <typeinfo>
#include <vector>
export module belay.collective.levels;
export import belay.collective.team;
import belay.collective.all;
import belay.collective.layout;
import belay.collective.reduce;
import belay.collective.rooted;

namespace belay::core {

constexpr Rank leader_seat = 0;

Task barrier_in_levels(Team all) {
  const Layout& layout = Layout::of(all);
  const Team host = layout.own_host(all);
  const Data nothing = raw_bytes(nullptr, 0);
  co_await gather(host, nothing, nothing, leader_seat);
  if (host.rank == leader_seat) co_await barrier(layout.leaders(all));
  co_await broadcast(host, nothing, leader_seat);
}

// A root that is no leader serves its own host first, which is how its leader gets the data.
Task broadcast_in_levels(Team all, Data data, Rank root) {
  const Layout& layout = Layout::of(all);
  const Team host = layout.own_host(all);
  const Rank source = layout.host_of(root) == layout.host_of(all.rank) ? layout.seat_of(root) : leader_seat;
  if (source != leader_seat) co_await broadcast(host, data, source);
  if (host.rank == leader_seat) co_await broadcast(layout.leaders(all), data, layout.host_of(root));
  if (source == leader_seat) co_await broadcast(host, data, source);
}

// The blocks travel host by host, so they need a place of their own unless that is rank order.
Task allgather_in_levels(Team all, Data send, Blocks receive) {
  const Layout& layout = Layout::of(all);
  const Team host = layout.own_host(all);
  const PackedBlocks copies(all, receive.first(), layout.consecutive() ? 0 : all.size);
  const Blocks& blocks = layout.consecutive() ? receive : copies.blocks;
  const int own_host = layout.host_of(all.rank);
  co_await gather(host, send.type != nullptr ? send : receive[all.rank], blocks[layout.start(own_host)],
                  leader_seat);
  if (host.rank == leader_seat) {
    std::vector<std::int64_t> counts(layout.hosts());
    std::vector<std::int64_t> starts(layout.hosts());
    for (int other = 0; other < layout.hosts(); ++other) {
      starts[other] = layout.start(other) * blocks.first().count;
      counts[other] = layout.start(other + 1) * blocks.first().count - starts[other];
    }
    const Blocks by_host(blocks.first().base, counts.data(), starts.data(), *blocks.first().type);
    co_await allgather_by_doubling(layout.leaders(all), by_host[own_host], by_host);
  }
  co_await broadcast(host, blocks.run(0, all.size), leader_seat);
  for (int index = 0; !layout.consecutive() && index < all.size; ++index) {
    all.copy(blocks[index], receive[layout.ranks()[index]]);
  }
}

Task reduce_segment_in_levels(Team all, Data mine, Data out) {
  const Layout& layout = Layout::of(all);
  const Team host = layout.own_host(all);
  const Rank root = all.exchange.call.root;
  const Vectors partial(all, mine, host.rank == leader_seat && all.rank != root ? 1 : 0);
  const Data sum = all.rank == root ? out : partial[0];
  co_await reduce(host, mine, sum, leader_seat);
  if (host.rank == leader_seat) co_await reduce(layout.leaders(all), sum, sum, layout.host_of(root));
  if (const Rank holder = layout.leader_of(root); holder != root) {
    if (all.rank == holder) co_await send_to(all, sum, root);
    if (all.rank == root) co_await receive_from(all, out, holder);
  }
}

// The leaders get the same bits, and the other ranks a copy of those.
Task allreduce_through_leaders(Team all, Data mine, Data out) {
  const Layout& layout = Layout::of(all);
  const Team host = layout.own_host(all);
  co_await reduce(host, mine, out, leader_seat);
  if (host.rank == leader_seat) co_await allreduce(layout.leaders(all), out, out);
  co_await broadcast(host, out, leader_seat);
}

Task allreduce_in_levels(const Team& all, const Data& mine, const Data& out) {
  return allreduce_through_leaders(all, mine, out);
}

// Only for a job on several hosts. Every rank of a call gets the same answer.
export bool gains_from_levels(const Team& all) {
  using enum Collective::Pattern;
  const Collective& call = all.exchange.call;
  const Layout& layout = Layout::of(all);
  if (layout.hosts() == 1 || layout.hosts() == all.size) return false;
  switch (call.pattern) {
    case barrier:
    case broadcast: return true;
    case allgather: return !call.has_arrays() && call.receive.first().bytes() <= all.tuning().forwarded_block;
    // Summing each host first would change the order of operands whose hosts alternate.
    case reduce:
    case allreduce:
    case reduce_scatter: return layout.consecutive() || call.reduction->commutative();
    default: return false;
  }
}

export Task run_in_levels(const Team& all) {
  using Pattern = Collective::Pattern;
  const Collective& call = all.exchange.call;
  const Data& send = call.send.first();
  const Data& receive = call.receive.first();
  switch (call.pattern) {
    case Pattern::barrier: return barrier_in_levels(all);
    case Pattern::allgather: return allgather_in_levels(all, send, call.receive);
    case Pattern::reduce_scatter: return reduce_scatter(all, call.send, receive, allreduce_in_levels);
    default: break;
  }
  all.exchange.agree_on(receive.bytes());
  switch (call.pattern) {
    case Pattern::broadcast: return broadcast_in_levels(all, receive, call.root);
    case Pattern::reduce:
      return in_segments(all, send, receive, all.tuning().segment, reduce_segment_in_levels);
    default: return allreduce_in_levels(all, send, receive);
  }
}

}  // namespace belay::core
