// The sums of time and bytes that BELAY_PROFILE asks for, and their tables.
module;
#include <algorithm>
#include <array>
#include <cstddef>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>
export module belay.comm.profile;
export import belay.message.witness;
import belay.base.fail;

export namespace belay::core {

struct Tally {
  Count calls = 0;
  double seconds = 0;
  Traffic traffic;

  void add(const Tally& more) {
    calls += more.calls;
    seconds += more.seconds;
    traffic = {traffic.out + more.traffic.out, traffic.in + more.traffic.in};
  }
};

// The sums of one call on one rank, in a form that can be sent.
struct ProfileRow {
  std::array<char, 56> call{};  // ends with a zero
  Tally tally;
};

struct RankProfile {
  double seconds = 0;
  double seconds_in_calls = 0;  // while any thread was in one
  std::vector<ProfileRow> rows;
};

std::string profile_report(std::span<const RankProfile> ranks);

}  // namespace belay::core

namespace belay::core {
namespace {

struct CallProfile {
  Tally all;
  std::map<Rank, Tally> by_rank;
};

// By how much the largest of some times exceeds their mean.
std::string imbalance(double largest, double sum, std::size_t ranks) {
  return text("{:.0f}%", sum > 0 ? std::max(0.0, 100 * (largest * static_cast<double>(ranks) / sum - 1)) : 0);
}

std::string call_line(std::string_view call, const std::string& rank, const Tally& tally) {
  return text("{:<32} {:>6} {:>10} {:>11.6f} {:>14} {:>14}", call, rank, tally.calls, tally.seconds,
              tally.traffic.out, tally.traffic.in);
}

std::string table_of_calls(std::span<const RankProfile> ranks) {
  std::map<std::string, CallProfile> calls;
  for (Rank rank = 0; const RankProfile& profile : ranks) {
    for (const ProfileRow& row : profile.rows) {
      CallProfile& call = calls[row.call.data()];
      call.all.add(row.tally);
      call.by_rank[rank].add(row.tally);
    }
    ++rank;
  }
  std::multimap<double, std::string> longest_first;
  for (const auto& [name, call] : calls) {
    std::string lines;
    double longest = 0;
    for (const auto& [rank, tally] : call.by_rank) {
      lines += call_line("", std::to_string(rank), tally) + '\n';
      longest = std::max(longest, tally.seconds);
    }
    longest_first.emplace(-call.all.seconds, text("{} {:>10}\n{}", call_line(name, "all", call.all),
                                                  imbalance(longest, call.all.seconds, ranks.size()), lines));
  }
  std::string table = text("{:<32} {:>6} {:>10} {:>11} {:>14} {:>14} {:>10}\n", "Call", "Rank", "Calls",
                           "Seconds", "Bytes out", "Bytes in", "Imbalance");
  for (const auto& [order, lines] : longest_first) table += lines;
  return table;
}

std::string table_of_ranks(std::span<const RankProfile> ranks) {
  std::string table = text("{:>6} {:>12} {:>12} {:>7} {:>14} {:>14}\n", "Rank", "Computing s", "In MPI s",
                           "In MPI", "Bytes out", "Bytes in");
  double sum = 0;
  double longest = 0;
  Rank busiest = 0;
  for (Rank rank = 0; const RankProfile& profile : ranks) {
    Tally all;
    for (const ProfileRow& row : profile.rows) all.add(row.tally);
    const double computing = profile.seconds - profile.seconds_in_calls;
    table +=
        text("{:>6} {:>12.6f} {:>12.6f} {:>6.0f}% {:>14} {:>14}\n", rank, computing, profile.seconds_in_calls,
             100 * profile.seconds_in_calls / profile.seconds, all.traffic.out, all.traffic.in);
    sum += computing;
    if (computing > longest) busiest = rank;
    longest = std::max(longest, computing);
    ++rank;
  }
  return text("{}\nImbalance: rank {} computed for {} longer than the mean.\n", table, busiest,
              imbalance(longest, sum, ranks.size()));
}

}  // namespace

std::string profile_report(std::span<const RankProfile> ranks) {
  return text("belay: profile of {} rank{} over {:.6f} s\n\n{}\n{}", ranks.size(),
              ranks.size() == 1 ? "" : "s", ranks.front().seconds, table_of_calls(ranks),
              table_of_ranks(ranks));
}

}  // namespace belay::core
