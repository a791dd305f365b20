// Sorts keys that are spread over the ranks. Samples choose a range of keys for each rank, and one
// all-to-all sends every key to its owner.
//
//   mpicxx -O2 sample_sort.cpp -o sample_sort && mpiexec -n 4 ./sample_sort
#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <numeric>
#include <vector>
import belay;

namespace {

using Keys = std::vector<std::uint64_t>;

constexpr int keys_per_rank = 20'000;
constexpr int samples_per_rank = 32;

// The keys come in random order, so the first few are a fair sample.
Keys sample_sort(const belay::Comm& world, const Keys& keys) {
  Keys samples = world.allgather(Keys(keys.begin(), keys.begin() + samples_per_rank));
  std::ranges::sort(samples);
  std::vector<Keys> buckets(world.size());
  for (const auto key : keys) {
    const auto below = std::lower_bound(samples.begin(), samples.end() - 1, key) - samples.begin();
    buckets[below / samples_per_rank].push_back(key);
  }
  Keys mine = world.alltoall<Keys>(buckets);
  std::ranges::sort(mine);
  return mine;
}

int sort_and_check(const belay::Comm& world) {
  Keys keys(keys_per_rank);
  std::uint64_t state = world.rank();
  for (auto& key : keys) key = state = state * 6364136223846793005 + 1442695040888963407;

  const Keys sorted = sample_sort(world, keys);

  const auto checksum = [&](const Keys& some) {
    return world.allreduce(std::reduce(some.begin(), some.end()), belay::sum);
  };
  const std::uint64_t largest_before = world.exscan(sorted.back(), belay::max);
  const bool in_order = world.allreduce(largest_before <= sorted.front(), belay::bit_and);
  const bool right = checksum(keys) == checksum(sorted) && in_order;
  const std::size_t total = world.allreduce(sorted.size(), belay::sum);
  if (world.rank() == 0) std::printf("%zu keys sorted: %s.\n", total, right ? "correct" : "WRONG");
  return right ? 0 : 1;
}

}  // namespace

int main() { return belay::run(sort_and_check); }
