// Barrier, allgather and all-to-all. In the costs, p is the number of ranks.
module;
#include <algorithm>
#include <coroutine>
#include <cstdint>
export module belay.collective.all;
export import belay.collective.team;
import belay.collective.direct;
import belay.collective.rooted;
import belay.collective.scratch;

namespace belay::core {

// The packed size of `count` blocks from the one `distance` after this rank's, around the ring.
Bytes bytes_around(const Team& team, const Blocks& blocks, int distance, int count) {
  if (!blocks.varying()) return count * blocks.first().bytes();
  Bytes total = 0;
  for (int index = 0; index < count; ++index) total += blocks[team.after(distance + index)].bytes();
  return total;
}

// Bruck's algorithm. A rank holds the blocks from its own onwards, and doubles them in each of log p rounds.
Task double_holdings(Team team, Data own, Blocks receive) {
  const Memory held(team, bytes_around(team, receive, 0, team.size));
  const Datatype& type = *receive.first().type;
  Bytes filled = bytes_around(team, receive, 0, 1);
  team.copy(own, packed(held.at(0), filled, type));
  for (int have = 1; have < team.size;) {
    const int count = std::min(have, team.size - have);
    const Bytes coming = bytes_around(team, receive, have, count);
    team.send(packed(held.at(0), bytes_around(team, receive, 0, count), type), team.before(have));
    team.receive(packed(held.at(filled), coming, type), team.after(have));
    co_await team.settled();
    filled += coming;
    have += count;
  }
  Bytes offset = 0;
  for (int distance = 0; distance < team.size; ++distance) {
    const Data block = receive[team.after(distance)];
    team.copy(packed(held.at(offset), block.bytes(), type), block);
    offset += block.bytes();
  }
}

// GCC 16 cannot read that coroutine back if it is exported itself.
export Task allgather_by_doubling(const Team& team, const Data& own, const Blocks& receive) {
  return double_holdings(team, own, receive);
}

Task allgather_through_root(Team team, Data own, Blocks receive) {
  co_await gather(team, own, receive, 0);
  co_await broadcast(team, receive.run(0, team.size), 0);
}

// p rounds that move each block once, between the same two neighbours.
Task allgather_around_ring(Team team, Data own, Blocks receive) {
  team.copy(own, receive[team.rank]);
  for (int step = 0; step < team.size - 1; ++step) {
    team.send(receive[team.before(step)], team.after(1));
    team.receive(receive[team.before(step + 1)], team.before(1));
    co_await team.settled();
  }
}

// Bruck's algorithm. A block that must go d ranks further makes one hop for each bit of d, so there
// are log p rounds that each move half of the blocks.
Task alltoall_by_bits(Team team, Blocks send, Blocks receive) {
  const PackedBlocks held(team, receive.first(), team.size);
  const PackedBlocks leaving(team, receive.first(), team.size / 2);
  const PackedBlocks arriving(team, receive.first(), team.size / 2);
  for (int distance = 0; distance < team.size; ++distance) {
    team.copy(send[team.after(distance)], held.blocks[distance]);
  }
  for (std::int64_t bit = 1; bit < team.size; bit *= 2) {
    const int hop = static_cast<int>(bit);
    // Visits each run of blocks that have the bit, with its place in the message, and counts the blocks.
    const auto for_each_run = [&](const auto& visit) {
      int count = 0;
      for (std::int64_t first = bit; first < team.size; first += 2 * bit) {
        const int length = std::min(hop, team.size - static_cast<int>(first));
        visit(held.blocks.run(static_cast<int>(first), length), count, length);
        count += length;
      }
      return count;
    };
    const int count = for_each_run(
        [&](const Data& run, int place, int length) { team.copy(run, leaving.blocks.run(place, length)); });
    team.send(leaving.blocks.run(0, count), team.after(hop));
    team.receive(arriving.blocks.run(0, count), team.before(hop));
    co_await team.settled();
    for_each_run(
        [&](const Data& run, int place, int length) { team.copy(arriving.blocks.run(place, length), run); });
  }
  for (int distance = 0; distance < team.size; ++distance) {
    team.copy(held.blocks[distance], receive[team.before(distance)]);
  }
}

Task alltoall_from_copy(Team team, Blocks blocks) {
  const PackedBlocks copy(team, blocks.first(), team.size);
  team.copy(blocks.run(0, team.size), copy.blocks.run(0, team.size));
  co_await exchange_directly(team, copy.blocks, blocks);
}

// In round r the ranks that add up to r swap their blocks, a segment at a time.
Task alltoall_by_swaps(Team team, Blocks blocks) {
  for (int round = 0; round < team.size; ++round) {
    const Rank partner = round - team.rank + (round < team.rank ? team.size : 0);
    if (partner == team.rank) continue;
    const Stream leaving(team, blocks[partner], Stream::Staging::always);
    const Stream arriving(team, blocks[partner]);
    for (Count index = 0; index < leaving.segments(); ++index) {
      leaving.load(index);
      co_await trade(team, leaving[index], arriving[index], partner);
      arriving.store(index);
    }
  }
}

// Dissemination. Each round multiplies the ranks that this one has heard of by the fan.
Task barrier_round(const Team& team, std::int64_t heard) {
  const Data nothing = raw_bytes(nullptr, 0);
  const std::int64_t end = std::min<std::int64_t>(heard << team.tuning().tree_bits, team.size);
  for (std::int64_t distance = heard; distance < end; distance += heard) {
    team.send(nothing, team.after(static_cast<int>(distance)));
    team.receive(nothing, team.before(static_cast<int>(distance)));
  }
  return finish(team);
}

Task barrier_in_rounds(Team team) {
  for (std::int64_t heard = 1; heard < team.size; heard <<= team.tuning().tree_bits) {
    co_await barrier_round(team, heard);
  }
}

Task barrier_through_root(Team team) {
  const Data nothing = raw_bytes(nullptr, 0);
  co_await gather(team, nothing, nothing, 0);
  co_await broadcast(team, nothing, 0);
}

export Task barrier(const Team& team) {
  if (team.tuning().meets_at_root(team.size)) return barrier_through_root(team);
  return team.size <= 1 << team.tuning().tree_bits ? barrier_round(team, 1) : barrier_in_rounds(team);
}

export Task allgather(const Team& team, const Data& send, const Blocks& receive) {
  const Tuning& tuning = team.tuning();
  const Data place = receive[team.rank];
  const Data& own = send.type != nullptr ? send : place;
  if (tuning.meets_at_root(team.size) && !receive.varying() &&
      team.size * place.bytes() < tuning.long_message)
    return allgather_through_root(team, own, receive);
  if (team.size > tuning.direct_ranks) {
    if (bytes_around(team, receive, 0, team.size) <= team.size * tuning.forwarded_block) {
      return allgather_by_doubling(team, own, receive);
    }
    if (!tuning.few_rounds) return allgather_around_ring(team, own, receive);
  }
  return exchange_directly(team, Blocks::repeated(own), receive, {copy_of(own), copy_of(place)});
}

export Task alltoall(const Team& team, const Blocks& send, const Blocks& receive) {
  const Tuning& tuning = team.tuning();
  const Bytes block = receive.first().bytes();
  if (!receive.varying() && team.size > tuning.flat_ranks && block <= tuning.shuffled_block) {
    return alltoall_by_bits(team, send ? send : receive, receive);
  }
  if (send) return exchange_directly(team, send, receive, {send[team.rank], receive[team.rank]});
  if (!receive.varying() && team.size * block <= tuning.segment) return alltoall_from_copy(team, receive);
  return alltoall_by_swaps(team, receive);
}

}  // namespace belay::core
