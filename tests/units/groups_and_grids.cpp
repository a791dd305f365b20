// The algebra of groups, and the arithmetic of grids.
#include <doctest/doctest.h>
#include <algorithm>
#include <functional>
#include <limits>
#include <numeric>
#include <random>
#include <utility>
#include <vector>
import belay.comm.grid;
import belay.message.group_algebra;

using namespace belay::core;

namespace {

using List = std::vector<Process>;
constexpr int world_size = 12;

// Evenly spaced lists are stored another way, so half of them are.
List random_list(std::mt19937& random) {
  List list;
  const int stride = 1 + static_cast<int>(random() % 3);
  for (int rank = static_cast<int>(random() % 4); rank < world_size; rank += stride)
    list.push_back(Process{rank});
  if (random() % 2 == 0) std::ranges::reverse(list);
  if (random() % 2 == 0) std::ranges::shuffle(list, random);
  list.resize(random() % (list.size() + 1));
  return list;
}

bool holds(const List& list, Process process) { return std::ranges::count(list, process) > 0; }

List those_of(List list, const List& other, bool inside) {
  std::erase_if(list, [&](Process process) { return holds(other, process) != inside; });
  return list;
}

// Every descending list of `count` factors of `product`, in dictionary order.
void each_factoring(int product, int count, std::vector<int> start,
                    const std::function<void(std::vector<int>)>& visit) {
  if (count == 0 && product == 1) visit(start);
  if (count == 0) return;
  const int cap = start.empty() ? product : start.back();
  for (start.push_back(1); start.back() <= cap; ++start.back()) {
    if (product % start.back() == 0) each_factoring(product / start.back(), count - 1, start, visit);
  }
}

std::pair<int, std::vector<int>> merit(const std::vector<int>& sizes) {
  return {sizes.back() - sizes.front(), {sizes.rbegin(), sizes.rend()}};
}

std::vector<int> balanced(int ranks, std::vector<int> sizes) {
  balance_dimensions(ranks, sizes);
  return sizes;
}

}  // namespace

TEST_CASE("the algebra of groups agrees with plain lists") {
  std::mt19937 random(1);
  for (int trial = 0; trial < 2000; ++trial) {
    const List a = random_list(random);
    const List b = trial % 10 == 0 ? a : random_list(random);
    const Group first(a);
    const Group second(b);
    List all = a;
    for (const Process process : those_of(b, a, false)) all.push_back(process);
    REQUIRE(members(*unite(first, second)) == all);
    REQUIRE(members(*intersect(first, second)) == those_of(a, b, true));
    REQUIRE(members(*subtract(first, second)) == those_of(a, b, false));
    const Likeness unless_equal = std::ranges::is_permutation(a, b) ? Likeness::similar : Likeness::unequal;
    REQUIRE(compare(first, second) == (a == b ? Likeness::identical : unless_equal));

    std::vector<Rank> shared;
    for (Rank rank = 0; rank < second.size(); ++rank) {
      const Rank there = translate(second, rank, first);
      REQUIRE((there == undefined ? !holds(a, b[rank]) : a[there] == b[rank]));
      if (there != undefined) shared.push_back(there);
    }
    REQUIRE(members(*include(first, shared)) == those_of(b, a, true));
    REQUIRE(members(*exclude(first, shared)) == those_of(a, b, false));
  }
}

TEST_CASE("ranges run in either direction, and only their steps must lie in the group") {
  const Group group(Process{0}, 10);
  constexpr int most = std::numeric_limits<int>::max();
  const std::vector<RankRange> ranges{{9, 4, -2}, {0, 11, 6}, {2, 2, -1}, {3, most, most}};
  CHECK(ranks_in(group, ranges) == std::vector{9, 7, 5, 0, 6, 2, 3});
}

TEST_CASE("dimensions are as balanced as an exhaustive search makes them") {
  for (int ranks = 1; ranks <= 400; ++ranks) {
    for (int count = 1; count <= 5; ++count) {
      std::vector<int> best;
      each_factoring(ranks, count, {}, [&](std::vector<int> sizes) {
        if (best.empty() || merit(sizes) > merit(best)) best = std::move(sizes);
      });
      REQUIRE(balanced(ranks, std::vector<int>(count)) == best);
    }
  }
}

TEST_CASE("dimensions keep what is given, and come quickly for the hardest numbers") {
  CHECK(balanced(24, {0, 2, 0}) == std::vector{4, 2, 3});
  CHECK(balanced(5040, {0, 0, 0}) == std::vector{21, 16, 15});  // rather than 20, 18, 14
  CHECK(balanced(98784, std::vector<int>(5)) ==
        std::vector{14, 14, 9, 8, 7});  // rather than 14, 12, 12, 7, 7
  CHECK(balanced(1, {}).empty());
  CHECK(balanced(std::numeric_limits<int>::max(), {0, 0}) == std::vector{std::numeric_limits<int>::max(), 1});
  constexpr int most_divisors = 2095133040;
  for (const int count : {3, 6, 10, 40}) {
    const std::vector<int> sizes = balanced(most_divisors, std::vector<int>(count));
    CHECK(std::reduce(sizes.begin(), sizes.end(), 1, std::multiplies()) == most_divisors);
    CHECK(std::ranges::is_sorted(sizes, std::greater()));
  }
}
