// What a program leaves at its end: messages that it never received, handles and memory.
module;
#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>
module belay.check.checker;
import belay.base.fail;
import belay.message.protocol;

namespace belay::core {

bool Checker::take_unreceived() {
  bool any = false;
  for (const Ref<const Context>& context : closing_) {
    std::optional<Status> first;
    int count = 0;
    for (std::optional<Status> next; (next = engine_.probe(*context, {})) && next->bytes <= eager_limit;
         ++count) {
      if (!first) first = next;
      engine_.receive(*context, raw_bytes(nullptr, 0), {next->source, next->tag});
    }
    if (!first) continue;
    warn(
        text("rank {} sent {} bytes with tag {} on {}, which were never received{}.\n"
             "Give each send a receive.",
             first->source, first->bytes, first->tag, context->describe(),
             count > 1 ? text(", nor were {} more messages", count - 1) : ""));
    any = true;
  }
  return any;
}

void Checker::end_closing(bool final) {
  if (!final) return closing_.clear();
  engine_.poll();
  take_unreceived();
  std::map<std::string, int> left;
  std::map<const Site*, int> by_site;
  for (const auto& [handle, made] : history().survivors()) ++by_site[made];
  for (const auto& [made, count] : by_site) left[made->describe()] += count;
  std::string list;
  for (const auto& [made, count] : left) list += text("  {} from {}\n", count, made);

  // Ranks that have left the same would say the same, so one speaks for all.
  const Context& world = *closing_.front();
  std::uint64_t own = std::hash<std::string>{}(list);
  std::vector<std::uint64_t> all(world.size());
  run_collective(engine_, world,
                 Collective::allgather(raw_bytes(&own, sizeof own), raw_bytes(all.data(), sizeof own)));
  if (!list.empty() && std::ranges::find(all, own) - all.begin() == world.rank()) {
    const auto others = std::ranges::count(all, own) - 1;
    warn(
        text("Handles or memory are left{}:\n{}Free each when the program is done with it, and complete each "
             "request.",
             others > 0 ? text(", here and on {} more rank{}", others, others > 1 ? "s" : "") : "", list));
  }
  closing_.clear();
}

}  // namespace belay::core
