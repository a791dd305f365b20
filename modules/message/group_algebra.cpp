// Making groups from groups, and comparing them. Nothing here takes longer than n log n.
module;
#include <span>
#include <vector>
export module belay.message.group_algebra;
export import belay.message.group;

export namespace belay::core {

// The ranks first, first + stride and so on, as far as last.
struct RankRange {
  Rank first;
  Rank last;
  int stride;
};

// The values are those of the standard ABI. Only communicators are ever congruent.
enum class Likeness : int { identical = 201, congruent, similar, unequal };

std::vector<Process> members(const Group& group);
// Raises MPI_ERR_RANK unless `rank` is one of the group's.
void check_rank(const Group& group, Rank rank);
// The ranks that the ranges name, in order.
std::vector<Rank> ranks_in(const Group& group, std::span<const RankRange> ranges);

// The ranks must be the group's, and distinct.
Ref<Group> include(const Group& group, std::span<const Rank> ranks);
Ref<Group> exclude(const Group& group, std::span<const Rank> ranks);

// Members keep their order, and those of `first` come first.
Ref<Group> unite(const Group& first, const Group& second);
Ref<Group> intersect(const Group& first, const Group& second);
Ref<Group> subtract(const Group& first, const Group& second);

Likeness compare(const Group& first, const Group& second);
// The rank in `to` of a member of `from`, or `undefined`. proc_null stays as it is.
Rank translate(const Group& from, Rank rank, const Group& to);

}  // namespace belay::core
