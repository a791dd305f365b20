// Reduce, allreduce and reduce-scatter. In the costs, p is the number of ranks and n the size of the
// vector. `mine` is this rank's operand, and may be the same memory as `out`.
module;
#include <algorithm>
#include <bit>
#include <coroutine>
#include <functional>
#include <typeinfo>
#include <vector>
export module belay.collective.reduce;
export import belay.collective.combine;
import belay.collective.direct;
import belay.collective.rooted;
import belay.collective.tree;

namespace belay::core {

// log p rounds that each move n.
Task reduce_up_tree(Team team, Data mine, Data out, Rank root) {
  const Tree tree(team, root, tree_bits_for(team, mine));
  const Vectors partial(team, mine, team.rank != root && tree.subtree().size > 1 ? 1 : 0);
  const Data sum = team.rank == root ? out : partial[0];
  Tree::Walk children(tree);
  for (Tree::Run child{}; children.next(child); mine = sum) {
    co_await absorb(team, child.first, side_of(child.first, team), mine, sum);
  }
  if (team.rank == root) {
    team.copy(mine, out);
  } else {
    team.send(mine, tree.parent());
    co_await team.settled();
  }
}

// Leaves each rank with the reduction of everyone's part_for(that rank): p rounds that move n in all.
// Operands come from ever lower ranks and then from the top down, so keeping their order takes two sums.
Task reduce_parts(Team team, std::function<Data(Rank)> part_for, Data out) {
  const bool two_sums = !team.exchange.call.reduction->commutative() && team.rank < team.size - 1;
  const Vectors upper(team, out, two_sums ? 1 : 0);
  Data sum = part_for(team.rank);
  for (int step = 1; step < team.size; ++step) {
    team.send(part_for(team.after(step)), team.after(step));
    const Rank from = team.before(step);
    if (!two_sums || from < team.rank) {
      co_await absorb(team, from, Side::left, sum, out);
      sum = out;
    } else if (from == team.size - 1) {
      co_await receive_from(team, upper[0], from);
    } else {
      co_await absorb(team, from, Side::left, upper[0], upper[0]);
    }
  }
  if (two_sums) combine(team, sum, upper[0]);
  team.copy(two_sums ? upper[0] : sum, out);
}

Task reduce_equal_parts(const Team& team, const Data& mine, const Data& out) {
  return reduce_parts(team, [parts = Blocks::split(mine, team.size)](Rank rank) { return parts[rank]; }, out);
}

// These two move 2n, for any p.
Task reduce_by_parts(Team team, Data mine, Data out, Rank root) {
  const Blocks parts = Blocks::split(out, team.size);
  const Vectors own(team, parts[team.rank], team.rank == root ? 0 : 1);
  co_await reduce_equal_parts(team, mine, team.rank == root ? parts[root] : own[0]);
  co_await (team.rank == root ? exchange_directly(team, {}, parts) : send_to(team, own[0], root));
}

Task allreduce_by_parts(Team team, Data mine, Data out) {
  const Blocks parts = Blocks::split(out, team.size);
  co_await reduce_equal_parts(team, mine, parts[team.rank]);
  co_await exchange_directly(team, Blocks::repeated(parts[team.rank]), parts);
}

bool parts_are_long(const Team& team, const Data& vector) {
  return team.size > 2 && !team.tuning().few_rounds &&
         vector.bytes() >= team.size * team.tuning().long_message;
}

// One round of p messages, after which every rank does the same sum.
Task allreduce_directly(Team team, Data mine, Data out) {
  const Vectors operands(team, mine, team.size);
  for (int step = 1; step < team.size; ++step) {
    team.send(mine, team.after(step));
    team.receive(operands[team.before(step)], team.before(step));
  }
  team.copy(mine, operands[team.rank]);
  co_await team.settled();
  team.copy(operands[team.size - 1], out);
  for (Rank rank = team.size - 2; rank >= 0; --rank) combine(team, operands[rank], out);
}

Task allreduce_through_root(Team team, Data mine, Data out) {
  co_await reduce_up_tree(team, mine, out, 0);
  co_await broadcast(team, out, 0);
}

// A butterfly has a power of two of members. To get there, the first ranks act in pairs, each as its odd
// rank.
struct Butterfly {
  explicit Butterfly(const Team& team)
      : members(static_cast<int>(std::bit_floor(static_cast<unsigned>(team.size)))),
        pairs(team.size - members),
        place(team.rank < 2 * pairs ? team.rank / 2 : team.rank - pairs) {}

  [[nodiscard]] Rank partner(int bit) const { return (place ^ bit) + std::min(pairs, (place ^ bit) + 1); }

  int members;
  int pairs;
  int place;
};

Task allreduce_with(const Team& team, Rank partner, const Data& mine, const Data& out) {
  team.send(mine, partner);
  return absorb(team, partner, side_of(partner, team), mine, out);
}

// Halving in the last round moves no less, so there it pays only to share the work of a user's operation.
bool worth_halving(const Team& team, const Data& vector, bool last_round) {
  return vector.bytes() >= team.tuning().long_message && vector.count > 1 &&
         (!last_round || team.exchange.call.reduction->id() == Operator::user);
}

// log p rounds. Partners exchange a short vector whole (recursive doubling). Of a long one each takes
// half through the remaining rounds, and they exchange the results (Rabenseifner), which moves 2n in all.
Task allreduce_in_butterfly(Team team, Data mine, Data out, int bit = 1) {
  for (const Butterfly butterfly(team); bit < butterfly.members; bit *= 2) {
    const Rank partner = butterfly.partner(bit);
    if (worth_halving(team, mine, 2 * bit == butterfly.members)) {
      const int kept = partner < team.rank ? 1 : 0;
      const Blocks halves = Blocks::split(mine, 2);
      const Blocks results = Blocks::split(out, 2);
      team.send(halves[1 - kept], partner);
      co_await absorb(team, partner, side_of(partner, team), halves[kept], results[kept]);
      co_await allreduce_in_butterfly(team, results[kept], results[kept], 2 * bit);
      co_await trade(team, results[kept], results[1 - kept], partner);
      co_return;
    }
    co_await allreduce_with(team, partner, mine, out);
    mine = out;
  }
  team.copy(mine, out);
}

Task allreduce_as_pair(Team team, Data mine, Data out) {
  if (team.rank % 2 == 0) {
    co_await send_to(team, mine, team.rank + 1);
    co_await receive_from(team, out, team.rank + 1);
  } else {
    co_await absorb(team, team.rank - 1, Side::left, mine, out);
    co_await allreduce_in_butterfly(team, out, out);
    co_await send_to(team, out, team.rank - 1);
  }
}

Task allreduce_in_rounds(const Team& team, const Data& mine, const Data& out) {
  if (team.size == 2 && !worth_halving(team, mine, true))
    return allreduce_with(team, 1 - team.rank, mine, out);
  if (team.rank < 2 * Butterfly(team).pairs) return allreduce_as_pair(team, mine, out);
  return allreduce_in_butterfly(team, mine, out);
}

export Task reduce(const Team& team, const Data& mine, const Data& out, Rank root) {
  const bool by_parts = parts_are_long(team, mine);
  const auto algorithm = by_parts ? reduce_by_parts : reduce_up_tree;
  const Bytes segment = team.tuning().segment * (by_parts ? team.size : 1);
  return in_segments(team, mine, out, segment, [=](const Team& team, const Data& mine, const Data& out) {
    return algorithm(team, mine, out, root);
  });
}

export Task allreduce(const Team& team, const Data& mine, const Data& out) {
  const Tuning& tuning = team.tuning();
  if (tuning.meets_at_root(team.size) && mine.bytes() < tuning.long_message)
    return allreduce_through_root(team, mine, out);
  if (team.size > 2 && team.size <= tuning.direct_ranks && mine.bytes() <= tuning.forwarded_block) {
    return allreduce_directly(team, mine, out);
  }
  if (parts_are_long(team, mine))
    return in_segments(team, mine, out, team.size * tuning.segment, allreduce_by_parts);
  return in_segments(team, mine, out, tuning.exchanged_segment, allreduce_in_rounds);
}

// The operand of a reduce-scatter, which has a part for each rank of this side.
export class Parts {
 public:
  Parts(const Blocks& send, int size) : send_(send), size_(size) {
    if (!send.varying()) return;
    starts_.resize(size + 1);
    for (Rank rank = 0; rank < size; ++rank) starts_[rank + 1] = starts_[rank] + send.count(rank);
  }

  [[nodiscard]] Count start(Rank rank) const {
    return starts_.empty() ? rank * send_.first().count : starts_[rank];
  }
  Data operator[](Rank rank) const {
    return slice(send_.first(), start(rank), start(rank + 1) - start(rank));
  }
  [[nodiscard]] Data whole() const { return slice(send_.first(), 0, start(size_)); }

 private:
  const Blocks& send_;
  int size_;
  std::vector<Count> starts_;
};

export using Allreduce = Task(*)(const Team& team, const Data& mine, const Data& out);

// Gives every rank each segment of the result, with `allreduce`, and keeps what lies in this rank's part.
// In place, that only overwrites segments that are done with.
export Task reduce_and_select(Team team, const Parts& parts, Data out, Allreduce allreduce) {
  const Data whole = parts.whole();
  const Count length = elements_within(team.tuning().segment, *out.type);
  const Count start = parts.start(team.rank);
  Count first = 0;
  do {
    const Data mine = clipped(whole, first, length);
    const Vectors result(team, mine);
    co_await allreduce(team, mine, result[0]);
    const Count from = std::max(first, start);
    const Count count = std::min(first + mine.count, start + out.count) - from;
    if (count > 0) team.copy(slice(result[0], from - first, count), slice(out, from - start, count));
    first += length;
  } while (first < whole.count);
}

// GCC 16 cannot read back an exported coroutine that has a lambda in it.
Task reduce_segment_of_parts(const Team& team, const Parts& parts, Count first, Count length,
                             const Data& out) {
  return reduce_parts(
      team, [&parts, first, length](Rank rank) { return clipped(parts[rank], first, length); }, out);
}

export Task reduce_scatter(Team team, const Blocks& send, Data out, Allreduce of_short = allreduce) {
  const Tuning& tuning = team.tuning();
  const Parts parts(send, team.size);
  team.exchange.agree_on(parts.whole().bytes());
  if (team.size > 2 && parts.whole().bytes() <= team.size * tuning.forwarded_block) {
    co_await reduce_and_select(team, parts, out, of_short);
    co_return;
  }
  // A round reduces one segment of every part. In place, its result lands on operands of this round or
  // of earlier ones, so it waits elsewhere until the round is over.
  const bool overlapping = send.first().base == out.base && parts.start(team.rank) > 0;
  const Count length = elements_within(tuning.segment, *out.type);
  Count longest = 1;
  for (Rank rank = 0; rank < team.size; ++rank) longest = std::max(longest, parts[rank].count);
  for (Count first = 0; first < longest; first += length) {
    const Data segment = clipped(out, first, length);
    const Vectors elsewhere(team, segment, overlapping ? 1 : 0);
    const Data result = overlapping ? elsewhere[0] : segment;
    co_await reduce_segment_of_parts(team, parts, first, length, result);
    team.copy(result, segment);
  }
}

}  // namespace belay::core
