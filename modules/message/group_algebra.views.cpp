// The algebra of groups, as views over their members.
module;
#include <algorithm>
#include <cstdint>
#include <range/v3/algorithm/all_of.hpp>
#include <range/v3/algorithm/equal.hpp>
#include <range/v3/range/conversion.hpp>
#include <range/v3/view/concat.hpp>
#include <range/v3/view/filter.hpp>
#include <range/v3/view/iota.hpp>
#include <range/v3/view/remove_if.hpp>
#include <range/v3/view/transform.hpp>
#include <span>
#include <vector>
module belay.message.group_algebra;
import belay.base.fail;

namespace belay::core {
namespace {

namespace views = ranges::views;

auto all_ranks(const Group& group) { return views::iota(0, group.size()); }
auto as_processes(const Group& group) {
  return views::transform([&group](Rank rank) { return group.process(rank); });
}
auto processes(const Group& group) { return all_ranks(group) | as_processes(group); }
auto member_of(const Group& group) {
  return [&group](Process process) { return group.rank_of(process) != undefined; };
}

template <class Processes>
Ref<Group> derive(const Group& origin, Processes chosen) {
  auto group = make<Group>(ranges::to<std::vector<Process>>(chosen));
  group->set_session(origin.session());
  return group;
}

std::vector<Rank> sorted_and_checked(const Group& group, std::span<const Rank> ranks) {
  for (const Rank rank : ranks) check_rank(group, rank);
  std::vector<Rank> sorted(ranks.begin(), ranks.end());
  std::sort(sorted.begin(), sorted.end());
  if (const auto twice = std::adjacent_find(sorted.begin(), sorted.end()); twice != sorted.end()) {
    fail(ErrorClass::rank, "Rank {} is named twice. Name each member of the group at most once.", *twice);
  }
  return sorted;
}

// Of a range that stays inside the group. `last` itself may lie outside, if no step lands on it.
int checked_length(const Group& group, RankRange range) {
  const std::int64_t distance = std::int64_t{range.last} - range.first;
  if (range.stride == 0 || distance * range.stride < 0) {
    fail(ErrorClass::arg,
         "A stride of {} never leads from rank {} to rank {}. A range is (first, last, stride).",
         range.stride, range.first, range.last);
  }
  check_rank(group, range.first);
  const std::int64_t steps = distance / range.stride;
  check_rank(group, static_cast<Rank>(range.first + steps * range.stride));
  return static_cast<int>(steps + 1);
}

}  // namespace

std::vector<Process> members(const Group& group) {
  return ranges::to<std::vector<Process>>(processes(group));
}

void check_rank(const Group& group, Rank rank) {
  if (rank < 0 || rank >= group.size()) {
    fail(ErrorClass::rank, "There is no rank {} in a group of {}. Ranks count from 0.", rank, group.size());
  }
}

std::vector<Rank> ranks_in(const Group& group, std::span<const RankRange> list) {
  std::vector<Rank> ranks;
  for (const RankRange range : list) {
    for (const int step : views::iota(0, checked_length(group, range))) {
      ranks.push_back(range.first + step * range.stride);
    }
    // Some rank is there twice, so stop before the ranges multiply the memory.
    if (std::ssize(ranks) > group.size()) sorted_and_checked(group, ranks);
  }
  return ranks;
}

Ref<Group> include(const Group& group, std::span<const Rank> ranks) {
  sorted_and_checked(group, ranks);
  return derive(group, views::all(ranks) | as_processes(group));
}

Ref<Group> exclude(const Group& group, std::span<const Rank> ranks) {
  const std::vector<Rank> sorted = sorted_and_checked(group, ranks);
  const auto named = [&sorted](Rank rank) { return std::binary_search(sorted.begin(), sorted.end(), rank); };
  return derive(group, all_ranks(group) | views::remove_if(named) | as_processes(group));
}

Ref<Group> unite(const Group& first, const Group& second) {
  return derive(first.size() > 0 ? first : second,
                views::concat(processes(first), processes(second) | views::remove_if(member_of(first))));
}

Ref<Group> intersect(const Group& first, const Group& second) {
  return derive(first, processes(first) | views::filter(member_of(second)));
}

Ref<Group> subtract(const Group& first, const Group& second) {
  return derive(first, processes(first) | views::remove_if(member_of(second)));
}

Likeness compare(const Group& first, const Group& second) {
  if (first.size() != second.size()) return Likeness::unequal;
  if (&first == &second || ranges::equal(processes(first), processes(second))) return Likeness::identical;
  return ranges::all_of(processes(first), member_of(second)) ? Likeness::similar : Likeness::unequal;
}

Rank translate(const Group& from, Rank rank, const Group& to) {
  if (rank == proc_null) return proc_null;
  check_rank(from, rank);
  return to.rank_of(from.process(rank));
}

}  // namespace belay::core
