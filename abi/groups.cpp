// Groups.
module;
#include <mpi.h>
#include <algorithm>
#include <span>
#include <utility>
#include <vector>
export module belay.abi.groups;
export import belay.abi;
export import belay.message.group_algebra;

namespace belay::abi {
using namespace core;

using Triplets = std::span<const int[3]>;

std::vector<Rank> ranks_of(const Group& group, Triplets triplets) {
  std::vector<RankRange> ranges;
  for (const auto& [first, last, stride] : triplets) ranges.push_back({first, last, stride});
  return ranks_in(group, ranges);
}

Handle handle_for(Ref<Group> group) {
  return group->size() == 0 ? handle_of(MPI_GROUP_EMPTY) : hand_over(std::move(group));
}

}  // namespace belay::abi

export namespace belay::abi {

int group_size(const Group& group) { return group.size(); }
Rank group_rank(const Group& group) { return group.rank_of(engine().place().self); }
Likeness group_compare(const Group& first, const Group& second) { return compare(first, second); }

void group_translate_ranks(const Group& from, std::span<const Rank> ranks, const Group& to,
                           std::span<Rank> results) {
  std::vector<Rank> translated;
  for (const Rank rank : ranks) translated.push_back(translate(from, rank, to));
  std::ranges::copy(translated, results.begin());
}

Handle group_union(const Group& first, const Group& second) { return handle_for(unite(first, second)); }
Handle group_intersection(const Group& first, const Group& second) {
  return handle_for(intersect(first, second));
}
Handle group_difference(const Group& first, const Group& second) {
  return handle_for(subtract(first, second));
}

Handle group_incl(const Group& group, std::span<const Rank> ranks) {
  return handle_for(include(group, ranks));
}
Handle group_excl(const Group& group, std::span<const Rank> ranks) {
  return handle_for(exclude(group, ranks));
}
Handle group_range_incl(const Group& group, Triplets ranges) {
  return group_incl(group, ranks_of(group, ranges));
}
Handle group_range_excl(const Group& group, Triplets ranges) {
  return group_excl(group, ranks_of(group, ranges));
}

// MPI_GROUP_EMPTY is allowed, since any constructor may have given it.
void group_free(Held<Group> group) {
  group.get();
  group.release();
}

}  // namespace belay::abi
