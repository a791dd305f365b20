// Broadcast, gather and scatter. In the costs, p is the number of ranks and n the size of the data.
module;
#include <coroutine>
#include <cstdint>
export module belay.collective.rooted;
export import belay.collective.team;
import belay.collective.direct;
import belay.collective.scratch;
import belay.collective.tree;

namespace belay::core {

Task send_to_children(const Team& team, const Data& data, const Tree& tree) {
  tree.for_each_child([&](Tree::Run child) { team.send(data, child.first); });
  return finish(team);
}

Task relay(Team team, Data data, Tree tree) {
  co_await receive_from(team, data, tree.parent());
  co_await send_to_children(team, data, tree);
}

// log p rounds that each move n.
Task broadcast_down_tree(const Team& team, const Data& data, Rank root, int bits) {
  const Tree tree(team, root, bits);
  if (team.rank == root) return send_to_children(team, data, tree);
  return tree.subtree().size == 1 ? receive_from(team, data, tree.parent()) : relay(team, data, tree);
}

Task broadcast_directly(const Team& team, const Data& data, Rank root) {
  if (team.rank != root) return receive_from(team, data, root);
  for (int step = 1; step < team.size; ++step) team.send(data, team.after(step));
  return finish(team);
}

// A rank passes one segment on while the next arrives. A chain moves n through each rank, and takes
// p segments to fill; a binary tree moves 2n and takes log p.
Task broadcast_in_pipeline(Team team, Data data, Rank root) {
  const Stream stream(team, data);
  const std::int64_t fan = stream.segments() >= team.size ? 1 : 2;
  const std::int64_t place = team.before(root);
  const auto rank_at = [&](std::int64_t other) { return static_cast<Rank>((root + other) % team.size); };
  for (Count index = 0; index < stream.segments(); ++index) {
    if (place == 0) {
      stream.load(index);
    } else {
      team.receive(stream[index], rank_at((place - 1) / fan));
    }
    co_await team.settled();
    for (std::int64_t child = fan * place + 1; child <= fan * place + fan && child < team.size; ++child) {
      team.send(stream[index], rank_at(child));
    }
    if (place != 0) stream.store(index);
  }
  co_await team.settled();
}

// The blocks of this rank's subtree: the user's own at the root, and packed copies elsewhere.
class Subtree {
 public:
  Subtree(const Team& team, Rank root, const Data& block, const Blocks& at_root)
      : tree(team, root, team.tuning().tree_bits),
        copies_(team, block, team.rank == root ? 0 : tree.subtree().size),
        blocks_(team.rank == root ? at_root : copies_.blocks) {}

  Data operator[](Tree::Run run) const { return blocks_.run(run.first - tree.subtree().first, run.size); }

  const Tree tree;

 private:
  PackedBlocks copies_;
  const Blocks& blocks_;
};

// These two take log p rounds.
Task gather_up_tree(Team team, Data own, Blocks receive, Rank root) {
  const Subtree blocks(team, root, own, receive);
  blocks.tree.for_each_child([&](Tree::Run child) { team.receive(blocks[child], child.first); });
  team.copy(own, blocks[{team.rank, 1}]);
  co_await team.settled();
  if (team.rank != root) co_await send_to(team, blocks[blocks.tree.subtree()], blocks.tree.parent());
}

Task scatter_down_tree(Team team, Blocks send, Data own, Rank root) {
  const Subtree blocks(team, root, own, send);
  if (team.rank != root) co_await receive_from(team, blocks[blocks.tree.subtree()], blocks.tree.parent());
  blocks.tree.for_each_child([&](Tree::Run child) { team.send(blocks[child], child.first); });
  team.copy(blocks[{team.rank, 1}], own);
  co_await team.settled();
}

// Only the root knows the counts of a v form, so nobody else can forward its blocks.
bool worth_forwarding(const Team& team, const Data& block, bool varying) {
  return !varying && team.size > team.tuning().flat_ranks && block.bytes() <= team.tuning().forwarded_block;
}

// A wide tree saves rounds, and a binary one saves copies at each node.
export int tree_bits_for(const Team& team, const Data& data) {
  return data.bytes() < team.tuning().long_message ? team.tuning().tree_bits : 1;
}

export Task broadcast(const Team& team, const Data& data, Rank root) {
  if (team.size > 2 && data.bytes() > 2 * team.tuning().segment)
    return broadcast_in_pipeline(team, data, root);
  const int bits = tree_bits_for(team, data);
  if (team.size <= 1 << bits) return broadcast_directly(team, data, root);
  return broadcast_down_tree(team, data, root, bits);
}

export Task gather(const Team& team, const Data& send, const Blocks& receive, Rank root,
                   bool varying = false) {
  const Data own = send.type != nullptr ? send : receive[root];
  if (worth_forwarding(team, own, varying)) return gather_up_tree(team, own, receive, root);
  if (team.rank != root) return send_to(team, own, root);
  return exchange_directly(team, {}, receive, {own, receive[root]});
}

export Task scatter(const Team& team, const Blocks& send, const Data& receive, Rank root, bool varying) {
  const Data own = receive.type != nullptr ? receive : send[root];
  if (worth_forwarding(team, own, varying)) return scatter_down_tree(team, send, own, root);
  if (team.rank != root) return receive_from(team, own, root);
  return exchange_directly(team, send, {}, {send[root], own});
}

}  // namespace belay::core
