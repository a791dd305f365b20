// Storing and searching a group's members.
module;
#include <algorithm>
#include <memory>
#include <numeric>
#include <utility>
#include <vector>
module belay.message.group;

namespace belay::core {

Group::Group(std::vector<Process> members) : size_(static_cast<int>(members.size())) {
  if (size_ > 0) first_ = world_rank(members[0]);
  if (size_ > 1) stride_ = world_rank(members[1]) - first_;
  const auto uneven = [&](Process a, Process b) { return world_rank(b) - world_rank(a) != stride_; };
  if (std::ranges::adjacent_find(members, uneven) != members.end()) {
    listed_ = std::make_shared<Listed>(Listed{.members = std::move(members)});
  }
}

Rank Group::rank_of(Process wanted) const {
  if (!listed_) {
    const Rank rank = (world_rank(wanted) - first_) / stride_;
    return rank >= 0 && rank < size_ && process(rank) == wanted ? rank : undefined;
  }
  const auto process_of = [this](Rank rank) { return process(rank); };
  std::vector<Rank>& ranks = listed_->by_process;
  if (ranks.empty()) {
    ranks.resize(size_);
    std::iota(ranks.begin(), ranks.end(), 0);
    std::ranges::sort(ranks, {}, process_of);
  }
  const auto found = std::ranges::lower_bound(ranks, wanted, {}, process_of);
  return found != ranks.end() && process(*found) == wanted ? *found : undefined;
}

}  // namespace belay::core
