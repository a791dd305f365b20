// Collectives between the two groups of an intercommunicator. Mostly each group works within itself,
// and its rank 0, the leader, talks to the other. `remote` is the other group.
module;
#include <algorithm>
#include <coroutine>
#include <typeinfo>
export module belay.collective.across;
export import belay.collective.team;
import belay.collective.direct;
import belay.collective.reduce;
import belay.collective.rooted;

namespace belay::core {

constexpr Rank leader = 0;

Task broadcast_from(Team remote, Data data, Rank root) {
  if (remote.rank == leader) co_await receive_from(remote, data, root);
  co_await broadcast(Team::local(remote.exchange), data, leader);
}

// The leaders trade `mine` for `theirs`, and pass that on.
Task trade_and_broadcast(Team remote, Data mine, Data theirs) {
  if (remote.rank == leader) co_await trade(remote, mine, theirs, leader);
  co_await broadcast(Team::local(remote.exchange), theirs, leader);
}

Task allgather_through_leaders(Team remote, Data send, Blocks receive) {
  const Team local = Team::local(remote.exchange);
  const PackedBlocks ours(local, send, local.rank == leader ? local.size : 0);
  co_await gather(local, send, ours.blocks, leader);
  co_await trade_and_broadcast(remote, ours.blocks.run(0, local.size), receive.run(0, remote.size));
}

Task allgather_across(const Team& remote, const Collective& call) {
  const Tuning& tuning = remote.tuning();
  const Data& send = call.send.first();
  if (!call.has_arrays() && std::max(remote.size, remote.exchange.context.size()) > tuning.direct_ranks &&
      std::max(send.bytes(), call.receive.first().bytes()) <= tuning.forwarded_block) {
    return allgather_through_leaders(remote, send, call.receive);
  }
  return exchange_directly(remote, Blocks::repeated(send), call.receive);
}

// Reduces this group's operands at its leader, and goes on with next(their sum).
template <class Next>
Task reduce_here(Team remote, Data mine, Next next) {
  const Vectors sum(remote, mine, remote.rank == leader ? 1 : 0);
  co_await reduce(Team::local(remote.exchange), mine, sum[0], leader);
  co_await next(sum[0]);
}

Task reduce_segment(const Team& remote, const Data& mine, const Data& out) {
  const Rank root = remote.exchange.call.root;
  if (root == root_here) return receive_from(remote, out, leader);
  return reduce_here(remote, mine, [=](const Data& sum) {
    return remote.rank == leader ? send_to(remote, sum, root) : Task();
  });
}

Task allreduce_segment(const Team& remote, const Data& mine, const Data& out) {
  return reduce_here(remote, mine, [=](const Data& sum) { return trade_and_broadcast(remote, sum, out); });
}

Task reduce_scatter_across(Team remote, const Blocks& send, Data out) {
  const Parts parts(send, remote.exchange.context.size());
  remote.exchange.agree_on(parts.whole().bytes());
  co_await reduce_and_select(remote, parts, out, allreduce_segment);
}

// Scans and neighbourhoods are not defined here.
export Task run_across(Team remote, const Collective& call) {
  using enum Collective::Pattern;
  if (call.root == proc_null) return {};
  const bool root = call.root == root_here;
  const Data& send = call.send.first();
  const Data& receive = call.receive.first();
  const Data nothing = raw_bytes(nullptr, 0);
  switch (call.pattern) {
    case barrier: return allgather_through_leaders(remote, nothing, nothing);
    case broadcast:
      remote.exchange.agree_on(receive.bytes());
      return root ? send_to(remote, receive, leader) : broadcast_from(remote, receive, call.root);
    case gather: return root ? exchange_directly(remote, {}, call.receive) : send_to(remote, send, call.root);
    case scatter:
      return root ? exchange_directly(remote, call.send, {}) : receive_from(remote, receive, call.root);
    case allgather: return allgather_across(remote, call);
    case alltoall: return exchange_directly(remote, call.send, call.receive);
    case reduce_scatter: return reduce_scatter_across(remote, call.send, receive);
    case reduce:
      remote.exchange.agree_on(send.bytes());
      return in_segments(remote, send, receive, remote.tuning().segment, reduce_segment);
    case allreduce:
      remote.exchange.agree_on(send.bytes());
      return in_segments(remote, send, receive, remote.tuning().segment, allreduce_segment);
    default: return {};
  }
}

}  // namespace belay::core
