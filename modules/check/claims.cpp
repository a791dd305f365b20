// Which bytes are in use, and how. It finds a use that conflicts with a new one in logarithmic time.
module;
#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <utility>
#include <vector>
export module belay.check.claims;
export import belay.base.site;
export import belay.datatype.data;

export namespace belay::core {

// Addresses, or offsets in a window.
struct Stretch {
  Bytes begin = 0;
  Bytes end = 0;

  auto operator<=>(const Stretch&) const = default;
};

// Where `data` lies. Of very scattered data, only the start: a check must not take more memory than the job.
std::vector<Stretch> stretches_of(const Data& data) {
  constexpr Bytes most = 4096;
  const auto base = reinterpret_cast<Bytes>(data.base);
  if (data.bytes() == 0) return {};
  std::vector<Run> runs(data.contiguous() ? 1 : std::min(most, data.bytes()));
  std::vector<Stretch> stretches;
  for (const Run& run : data.runs(0, runs))
    stretches.push_back({base + run.displacement, base + run.displacement + run.size});
  return stretches;
}

// The last two are atomic: an accumulate, and one with MPI_NO_OP.
enum class Use : std::uint8_t { read, write, update, fetch };

struct Claim {
  Stretch bytes;
  Use use = Use::read;
  const Site* site = nullptr;
  Rank rank = 0;  // that made it, where that may be another

  auto operator<=>(const Claim&) const = default;
};

class Claims {
 public:
  void add(const Claim& claim) { ++shelves_[shelf_of(claim)][claim]; }
  void remove(const Claim& claim) {
    auto& shelf = shelves_[shelf_of(claim)];
    if (const auto found = shelf.find(claim); --found->second == 0) shelf.erase(found);
  }
  [[nodiscard]] std::optional<Claim> conflict_with(const Claim& wanted) const {
    for (const auto& [label, shelf] : shelves_) {
      const auto [use, longest] = label;
      if (!conflict(use, wanted.use)) continue;
      for (auto next = shelf.lower_bound({{wanted.bytes.begin - longest}});
           next != shelf.end() && next->first.bytes.begin < wanted.bytes.end; ++next) {
        if (next->first.bytes.end > wanted.bytes.begin) return next->first;
      }
    }
    return std::nullopt;
  }

 private:
  static bool conflict(Use one, Use other) {
    if (one > other) std::swap(one, other);
    return one == Use::write || other == Use::write || (one == Use::read && other == Use::update);
  }

  // Claims are sorted by use, and by length to a power of two, which bounds how far back to look.
  using Label = std::pair<Use, Bytes>;
  static Label shelf_of(const Claim& claim) {
    return {claim.use, std::bit_ceil(static_cast<std::uint64_t>(claim.bytes.end - claim.bytes.begin))};
  }

  std::map<Label, std::map<Claim, std::size_t>> shelves_;  // equal claims are counted
};

}  // namespace belay::core
