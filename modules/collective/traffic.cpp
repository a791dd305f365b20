// How much of this rank's buffers a collective call reads and fills, whatever its algorithm sends.
module;
#include <cstddef>
export module belay.collective.traffic;
export import belay.collective.description;
export import belay.message.engine;

namespace belay::core {
namespace {

Bytes total(const Blocks& blocks, std::size_t length) {
  Bytes size = 0;
  for (int index = 0; blocks && static_cast<std::size_t>(index) < length; ++index)
    size += blocks[index].bytes();
  return size;
}

// The blocks of a reduce-scatter have counts, and no displacements.
Bytes scattered_operand(const Blocks& blocks, int ranks) {
  if (!blocks.varying()) return total(blocks, ranks);
  Count count = 0;
  for (Rank rank = 0; rank < ranks; ++rank) count += blocks.count(rank);
  return count * blocks.first().type->size();
}

}  // namespace

[[gnu::cold, gnu::noinline]] Traffic traffic_of(const Context& context, const Collective& call) {
  using enum Collective::Pattern;
  const bool across = context.inter() && !call.local;
  const std::size_t peers = across ? context.peers().size() : context.size();
  // In a call with a root, these are the numbers of blocks that count here.
  const std::size_t as_root = call.root == (across ? root_here : context.rank()) ? 1 : 0;
  const std::size_t as_member = call.root >= 0 ? 1 : 0;
  const auto blocks = [&](std::size_t sent, std::size_t received) {
    return Traffic{total(call.send, sent), total(call.receive, received)};
  };
  switch (call.pattern) {
    case barrier: return {};
    case broadcast: return as_root == 1 ? Traffic{.out = total(call.receive, 1)} : blocks(0, as_member);
    case gather: return blocks(as_member, as_root * peers);
    case scatter: return blocks(as_root * peers, as_member);
    case allgather: return blocks(1, peers);
    case alltoall: return {total(call.send ? call.send : call.receive, peers), total(call.receive, peers)};
    case reduce: return blocks(as_member, as_root);
    case reduce_scatter: return {scattered_operand(call.send, context.size()), total(call.receive, 1)};
    case neighbour_allgather: return blocks(1, call.neighbours.sources.size());
    case neighbour_alltoall:
      return blocks(call.neighbours.destinations.size(), call.neighbours.sources.size());
    default: return blocks(1, 1);
  }
}

// Tells the engine's witness of a call that the user makes, and passes the call on.
export inline const Collective& shown(const Engine& engine, const Context& context, const Collective& call) {
  if (Witness* witness = engine.witness()) [[unlikely]]
    witness->accessed(context, traffic_of(context, call));
  return call;  // NOLINT(bugprone-return-const-ref-from-parameter)
}

}  // namespace belay::core
