// How the ranks of a group lie on hosts. The first rank on each host is its leader.
module;
#include <algorithm>
#include <numeric>
#include <span>
#include <unordered_map>
#include <vector>
export module belay.collective.layout;
export import belay.collective.team;

export namespace belay::core {

// Working it out takes no message. The group keeps it, so a duplicate of a communicator pays nothing.
class Layout : public Object {
 public:
  static const Layout& of(const Team& all) {
    const Group& group = all.exchange.context.group();
    if (!group.layout()) group.layout() = make<Layout>(group, all.exchange.hosts());
    return static_cast<const Layout&>(*group.layout());
  }

  Layout(const Group& group, std::span<const int> hosts_of_job);

  // Hosts are numbered in the order of their leaders.
  [[nodiscard]] int hosts() const { return static_cast<int>(leaders_.size()); }
  [[nodiscard]] int host_of(Rank rank) const { return host_of_[rank]; }
  [[nodiscard]] Rank leader_of(Rank rank) const { return leaders_[host_of(rank)]; }
  // All ranks, host by host, and where those of a host start in that list.
  [[nodiscard]] std::span<const Rank> ranks() const { return ranks_; }
  [[nodiscard]] int start(int host) const { return starts_[host]; }
  // Whether that list is in rank order.
  [[nodiscard]] bool consecutive() const { return consecutive_; }
  // A rank's place in the team of its host.
  [[nodiscard]] Rank seat_of(Rank rank) const {
    const std::span<const Rank> members = neighbours_of(rank);
    return static_cast<Rank>(std::ranges::lower_bound(members, rank) - members.begin());
  }

  [[nodiscard]] Team own_host(const Team& all) const {
    return all.part(neighbours_of(all.rank), seat_of(all.rank));
  }
  // Only for a leader.
  [[nodiscard]] Team leaders(const Team& all) const { return all.part(leaders_, host_of(all.rank)); }

 private:
  [[nodiscard]] std::span<const Rank> neighbours_of(Rank rank) const {
    const int host = host_of(rank);
    return ranks().subspan(start(host), start(host + 1) - start(host));
  }

  std::vector<int> host_of_;
  std::vector<Rank> ranks_;
  std::vector<int> starts_;
  std::vector<Rank> leaders_;
  bool consecutive_;
};

Layout::Layout(const Group& group, std::span<const int> hosts_of_job)
    : host_of_(group.size()), ranks_(group.size()), starts_(1) {
  std::unordered_map<int, int> numbers;
  for (Rank rank = 0; rank < group.size(); ++rank) {
    const auto [number, first] = numbers.try_emplace(hosts_of_job[index_of(group.process(rank))], hosts());
    if (first) {
      leaders_.push_back(rank);
      starts_.push_back(0);
    }
    host_of_[rank] = number->second;
    ++starts_[number->second + 1];
  }
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  std::vector<int> next = starts_;
  for (Rank rank = 0; rank < group.size(); ++rank) ranks_[next[host_of_[rank]]++] = rank;
  consecutive_ = std::ranges::is_sorted(ranks_);
}

}  // namespace belay::core
