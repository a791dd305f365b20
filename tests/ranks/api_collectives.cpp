// Collectives and communicators in C++.
#include <array>
#include <climits>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>
#include "api.hpp"
import belay;

WORLD_CASE("allreduce takes the named operations and any callable, in rank order", reducing) {
  const int size = world.size(), rank = world.rank();
  CHECK(world.allreduce(rank + 1, belay::sum) == size * (size + 1) / 2);
  CHECK(world.allreduce(2.0, belay::product) == 1 << size);
  CHECK(world.allreduce(rank == 0 ? 0 : ULONG_MAX, belay::min) == 0);
  CHECK(world.allreduce(static_cast<char>('a' + rank), belay::max) == 'a' + size - 1);
  CHECK((world.allreduce(counting(rank, large), belay::max) == counting(size - 1, large)));
  CHECK(world.allreduce(7, [base = 10](int a, int b) { return (a + b) % base; }) == 7 * size % 10);

  const auto first_and_last = [](Particle a, Particle b) { return Particle{a.x, b.y, a.id + b.id}; };
  const std::vector<Particle> mine(10'000, {1.0 * rank, 1.0 * rank, 1});
  CHECK((world.allreduce(mine, first_and_last) == std::vector<Particle>(10'000, {0, size - 1.0, size})));
}

namespace {

// `ended` turns what a call gives into its result.
template <class Calls, class End>
void check_collectives(const Comm& world, const Calls& calls, End ended) {
  const int size = world.size(), rank = world.rank(), last = size - 1;
  Ints ramps, column;  // rank r has r numbers
  std::vector<Ints> parts, to_each, from_each;
  for (int each = 0; each < size; ++each) {
    parts.push_back(counting(0, each));
    ramps.insert(ramps.end(), parts.back().begin(), parts.back().end());
    to_each.push_back(counting(rank, each));
    from_each.push_back(counting(each, rank));
    column.push_back(each + rank);
  }
  const std::vector<std::string> words{"from", "the root"};
  CHECK(ended(calls.broadcast(rank, {last})) == last);
  CHECK((ended(calls.broadcast(parts[rank], {last})) == parts[last]));
  CHECK((ended(calls.broadcast(rank == 0 ? words : std::vector<std::string>())) == words));
  CHECK((ended(calls.gather(rank, {last})) == counting(0, rank == last ? size : 0)));
  CHECK((ended(calls.gather(parts[rank])) == (rank == 0 ? ramps : Ints())));
  CHECK((ended(calls.allgather(parts[rank])) == ramps));
  CHECK((ended(calls.allgather(parts[rank], std::vector<Ints>())) == parts));
  CHECK(ended(calls.scatter(rank == last ? counting(5, size) : Ints(), {last})) == 5 + rank);
  CHECK((ended(calls.scatter(parts)) == parts[rank]));
  CHECK((ended(calls.alltoall(column)) == column));
  CHECK((ended(calls.alltoall(to_each)) == from_each));
  CHECK((ended(calls.reduce(1, belay::sum, {last})) == (rank == last ? std::optional(size) : std::nullopt)));
  CHECK(ended(calls.scan(1, [step = std::vector{0}](int a, int b) { return a + b + step[0]; })) == rank + 1);
  CHECK(ended(calls.exscan(1, belay::sum)) == rank);
  CHECK((ended(calls.reduce_scatter(column, belay::max)) == Ints{rank + last}));
  CHECK((ended(calls.reduce_scatter(to_each, belay::max)) == counting(last, rank)));
  for (const int count : {0, 3, large}) {
    const auto got = ended(calls.sparse_alltoall(std::map<int, Ints>{{next(world), counting(rank, count)}}));
    CHECK((got == std::map<int, Ints>{{previous(world), counting(previous(world), count)}}));
  }
  CHECK(ended(calls.sparse_alltoall(std::map<int, int>{{next(world), rank}})).at(previous(world)) ==
        previous(world));
  CHECK(ended(calls.sparse_alltoall(std::map<int, Ints>{{0, {rank}}})).size() == (rank == 0 ? size : 0));
}

}  // namespace

WORLD_CASE("every collective, in both modes", collectives) {
  check_collectives(world, world, [](auto result) { return result; });
  check_collectives(world, world.nonblocking(), [&](auto request) {
    world.barrier();  // a later call may pass between the two steps of an earlier one
    return std::move(request).wait();
  });
  world.nonblocking().barrier().wait();
}

WORLD_CASE("collectives fill the caller's storage", filling) {
  const int size = world.size();
  Ints all(size), ones(4, 1);
  world.allgather(world.rank(), std::span(all));
  CHECK((all == counting(0, size)));
  world.allreduce(ones, belay::sum, ones);
  CHECK((ones == Ints(4, size)));
  belay::lend(ones, all, [&](auto in, auto out) {
    world.nonblocking().allreduce(in.slice(0, 1), [](int a, int b) { return a + b; }, out.slice(0, 1));
  });
  CHECK(all[0] == size * size);

  Ints wrong(size + 1);
  CHECK(error_of([&] { world.allgather(1, std::span(wrong)); }) == ErrorClass::count);
  CHECK(error_of([&] { world.alltoall(all, std::span(all)); }) == ErrorClass::buffer);
  CHECK(error_of([&] { world.reduce_scatter(std::vector<Ints>(size + 1), belay::sum, all); }) ==
        ErrorClass::count);
  CHECK(error_of([&] { world.allgather(ones, ones); }) == ErrorClass::buffer);
  CHECK(error_of([&] { static_cast<void>(world.broadcast(1, {size})); }) == ErrorClass::root);
  CHECK(error_of([&] { static_cast<void>(world.neighbour_allgather(1)); }) == ErrorClass::topology);
}

WORLD_CASE("communicators split, and have neighbours", communicators) {
  const int size = world.size(), rank = world.rank();
  CHECK(world.split(0, -rank).rank() == size - 1 - rank);
  CHECK(world.split(rank == 0 ? std::optional(0) : std::nullopt).has_value() == (rank == 0));
  CHECK(error_of([&] { static_cast<void>(world.split(-1)); }) == ErrorClass::arg);
  const belay::Comm host = world.split_by_host();
  CHECK(world.allreduce(host.rank() == 0 ? host.size() : 0, belay::sum) == size);
  CHECK((host.size() == size) == one_host());
  const belay::Group all = world.group(), others = all.exclude(std::array{0});
  CHECK(world.split(others).has_value() == (rank != 0));
  CHECK(!all.translate(0, others));
  CHECK(all.subtract(others).unite(others).intersect(all.include(std::array{0})).size() == 1);

  const belay::Cartesian grid(world, {{.periodic = true}, {.size = 1}});
  CHECK(grid.extent(0) == size);
  CHECK(grid.rank_at(std::array{grid.coordinate(0), 0}) == rank);
  CHECK(grid.neighbour(1, 1) == belay::nobody);
  CHECK(error_of([&] { static_cast<void>(grid.extent(2)); }) == ErrorClass::dims);
  CHECK((grid.neighbour_allgather(rank) == Ints{previous(world), next(world), 0, 0}));
  CHECK((grid.neighbour_alltoall(std::vector<Ints>{{1}, {2, 2}, {3}, {4}}) ==
         std::vector<Ints>{{2, 2}, {1}, {}, {}}));
  const belay::Graph ring(world, std::array{previous(world)}, std::array{next(world)});
  CHECK((ring.neighbour_allgather(counting(0, rank)) == counting(0, previous(world))));

  Comm moved = world.duplicate();
  const auto use = [&] { moved.barrier(); };
  const Comm taken = std::move(moved);
  CHECK(error_of(use) == ErrorClass::arg);
}
