// `import belay;`, inside a job that MPI_Init has started.
#include <unistd.h>
#include <algorithm>
#include <array>
#include <climits>
#include <complex>
#include <coroutine>
#include <cstdint>
#include <list>
#include <map>
#include <numeric>
#include <optional>
#include <range/v3/view/stride.hpp>
#include <ranges>
#include <source_location>
#include <span>
#include <stdexcept>
#include <string>
#include <tuple>
#include <utility>
#include <vector>
#include "ranks.hpp"
import belay;

namespace {

using belay::Comm;
using belay::ErrorClass;

struct Particle {
  double x, y;
  int id;
  bool operator==(const Particle&) const = default;
};
struct Record {
  std::string name;
  short codes[3];
  std::optional<Particle> last;
  std::map<int, std::vector<bool>> flags;
  bool operator==(const Record&) const = default;
};
class Point {
 public:
  Point() = default;
  Point(int x, double y) : x_(x), y_(y) {}
  bool operator==(const Point&) const = default;

 private:
  friend auto belay_members(Point& self) { return std::tie(self.y_, self.x_); }
  int x_ = 0;
  double y_ = 0;
};
enum class Colour : short { red, green };

static_assert(belay::Sendable<std::vector<std::array<Particle, 2>>> && belay::Sendable<std::string>);
static_assert(belay::Plain<std::tuple<Particle, std::pair<char, Colour>>> && !belay::Plain<Record>);
static_assert(!belay::Sendable<int*> && !belay::Sendable<std::array<int*, 2>>);
static_assert(!belay::Sendable<std::vector<std::pair<int, void*>>>);

constexpr int large = 300'000;  // ints: more than any transport sends eagerly

int next(const Comm& world) { return (world.rank() + 1) % world.size(); }
int previous(const Comm& world) { return (world.rank() + world.size() - 1) % world.size(); }

std::vector<int> counting(int first, int count) {
  std::vector<int> numbers(count);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

template <class T>
void check_round_the_ring(const Comm& world, const T& value) {
  auto sending = world.isend(value, {.to = next(world), .tag = 7});
  const auto [received, status] = world.recv<T>();
  CHECK((received == value));
  CHECK(status.source == previous(world));
  CHECK(status.tag == 7);
  CHECK((std::move(sending).wait() == value));
}

template <class Action>
ErrorClass error_of(Action action) {
  try {
    action();
  } catch (const belay::Error& error) {
    return error.error_class();
  }
  return ErrorClass::success;
}

template <class Expected, class Sent>
ErrorClass error_receiving(const Comm& world, const Sent& value) {
  auto sending = world.isend(value, {.to = next(world)});
  const ErrorClass error =
      error_of([&] { static_cast<void>(world.recv<Expected>({.from = previous(world)})); });
  std::move(sending).wait();
  return error;
}

}  // namespace

#define WORLD_CASE(name, function)                      \
  static void function(const Comm& world);              \
  TEST_CASE(name) { CHECK(belay::run(function) == 0); } \
  static void function(const Comm& world)

WORLD_CASE("values of every kind arrive, sized on arrival", kinds) {
  CHECK(world.rank() == rank_in());
  CHECK(world.size() == size_of());
  check_round_the_ring(world, ULONG_MAX);
  check_round_the_ring(world, Colour::green);
  check_round_the_ring(world, std::complex<float>(1, -2));
  check_round_the_ring(world, std::array{1.5, 2.5, 3.5});
  check_round_the_ring(world, std::string("short"));
  check_round_the_ring(world, std::vector<Particle>{{1, 2, 3}, {4, 5, 6}});
  check_round_the_ring(world, std::tuple('a', Point(1, 2.5), std::pair(Colour::green, 3L)));
  check_round_the_ring(world, std::vector{true, false, true});
  check_round_the_ring(world, std::vector<Record>{{"one", {1, 2, 3}, Particle{1, 2, 3}, {{4, {true}}}}, {}});
  for (const int count : {0, 1, 1000, large}) check_round_the_ring(world, counting(5, count));
}

WORLD_CASE("a request gives back the same storage", storage) {
  std::vector<int> in(large + 1), out = counting(world.rank(), large);
  const int *in_storage = in.data(), *out_storage = out.data();
  auto receiving = world.irecv(std::move(in), {.from = previous(world)});
  auto sending = world.isend(std::move(out), {.to = next(world)});
  while (!receiving.ready()) continue;
  const auto [values, status] = std::move(receiving).wait();
  CHECK((values == counting(previous(world), large)));
  CHECK(values.data() == in_storage);
  CHECK(status.source == previous(world));
  CHECK(std::move(sending).wait().data() == out_storage);
}

WORLD_CASE("a dropped send is delivered, and a dropped receive takes nothing", dropping) {
  static_cast<void>(world.irecv<std::vector<int>>());
  auto replaced = world.irecv<std::vector<int>>();
  replaced = world.irecv<std::vector<int>>({.tag = 2});
  world.barrier();
  static_cast<void>(world.isend(counting(0, large), {.to = next(world), .tag = 1}));
  world.barrier();
  world.send(counting(9, 3), {.to = next(world), .tag = 2});
  CHECK((world.recv<std::vector<int>>({.tag = 1}).value == counting(0, large)));
  CHECK((std::move(replaced).wait().value == counting(9, 3)));
}

WORLD_CASE("nobody takes any message and sends none", boundary) {
  world.send(1, {.to = belay::nobody});
  const auto [value, status] = world.irecv(counting(0, 4), {.from = belay::nobody}).wait();
  CHECK((value == counting(0, 4)));
  CHECK(status.source == belay::nobody);
}

WORLD_CASE("C and C++ share one engine", mixing) {
  auto sending = world.isend(std::vector{1.5, 2.5}, {.to = next(world)});
  std::array<double, 2> values{};
  OK(MPI_Recv(values.data(), 2, MPI_DOUBLE, previous(world), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
  CHECK((values == std::array{1.5, 2.5}));
  std::move(sending).wait();

  auto receiving = world.irecv<std::vector<long long>>();
  const long sent = 5;
  OK(MPI_Send(&sent, 1, MPI_LONG, next(world), 0, world.handle()));
  CHECK(std::move(receiving).wait().value.at(0) == 5);

  MPI_Comm theirs = world.duplicate().release();
  const Comm borrowed = Comm::borrow(theirs);
  borrowed.barrier();
  static_cast<void>(Comm::adopt(theirs));
  int size = 0;
  FAILS(MPI_ERR_COMM, MPI_Comm_size(theirs, &size));
  CHECK(error_of([&] { borrowed.barrier(); }) == ErrorClass::comm);
  CHECK(error_of([] { Comm::borrow(MPI_COMM_NULL); }) == ErrorClass::comm);

  int* base = nullptr;
  MPI_Win raw = MPI_WIN_NULL;
  OK(MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &base, &raw));
  CHECK(error_of([&] { belay::Window<double>::adopt(raw); }) == ErrorClass::disp);
  CHECK(belay::Window<int>::borrow(raw).local().data() == base);
  OK(MPI_Win_free(&raw));
}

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

WORLD_CASE("the wrong type is an error, never garbage", wrong_types) {
  CHECK(error_receiving<int>(world, 1.0F) == ErrorClass::type);
  CHECK(error_receiving<double>(world, std::vector{1.0, 2.0}) == ErrorClass::type);
  CHECK(error_receiving<double>(world, std::vector<double>()) == ErrorClass::type);
  CHECK(error_receiving<std::vector<int>>(world, std::vector<double>(large)) == ErrorClass::type);
  CHECK(error_receiving<unsigned>(world, -1) == ErrorClass::type);
  CHECK(error_receiving<std::string>(world, 1) == ErrorClass::type);
  CHECK(error_receiving<Particle>(world, std::tuple(1, 2.0, 3.0)) == ErrorClass::type);
  CHECK(error_receiving<std::string>(world, std::vector<std::string>(2)) == ErrorClass::type);
  CHECK(error_receiving<Record>(world, std::vector<std::string>(2)) == ErrorClass::type);
  CHECK(error_receiving<std::vector<Particle>>(world, std::string("abc")) == ErrorClass::type);
}

WORLD_CASE("an error has its class, the rank and the caller's line", errors) {
  CHECK(error_of([&] { world.send(1, {.to = belay::any_source}); }) == ErrorClass::rank);
  CHECK(error_of([&] { world.send(1, {.to = 0, .tag = belay::any_tag}); }) == ErrorClass::tag);
  CHECK(error_of([&] { world.irecv<int>({.from = world.size()}).wait(); }) == ErrorClass::rank);
  auto request = world.isend(1, {.to = belay::nobody});
  const auto wait = [&] { std::move(request).wait(); };
  wait();
  CHECK(error_of(wait) == ErrorClass::request);

  const auto line = std::source_location::current().line();
  try {
    world.send(1, {.to = world.size()});
    FAIL("no error");
  } catch (const belay::Error& error) {
    CHECK(error.rank() == world.rank());
    CHECK(error.where().line() == line + 2);
  }
}

WORLD_CASE("views travel as their elements", views) {
  const std::vector<int> numbers = counting(0, 6);
  auto odd = numbers | ranges::views::stride(2);
  auto sending = world.isend(odd, {.to = next(world)});
  CHECK((world.recv<std::list<int>>().value == std::list{0, 2, 4}));
  std::move(sending).wait();

  auto receiving = world.irecv<std::vector<long>>();
  world.send(std::views::iota(0L, 3L), {.to = next(world)});
  CHECK((std::move(receiving).wait().value == std::vector{0L, 1L, 2L}));

  std::vector<int> spaced(4);
  static_cast<void>(world.isend(counting(7, 2), {.to = next(world), .tag = 1}));
  world.recv(spaced | ranges::views::stride(2), {.tag = 1});
  CHECK((spaced == std::vector{7, 0, 8, 0}));
}

WORLD_CASE("slices choose elements, within bounds", slices) {
  const std::vector<int> cube = counting(0, 27);
  const auto face = belay::Datatype<int>::block({{3, 1, 2}, {3, 2, 1}, {3}});
  auto receiving = world.irecv<std::vector<int>>();
  world.send(face.of(cube), {.to = next(world)});
  CHECK((std::move(receiving).wait().value == std::vector{15, 16, 17, 24, 25, 26}));

  const std::array<std::size_t, 2> places{3, 1};
  const auto picked = belay::Datatype<int>::indexed(places);
  std::vector<int> row(5);
  static_cast<void>(world.isend(counting(8, 2), {.to = next(world), .tag = 1}));
  world.recv(picked.of(row, 1), {.tag = 1});
  CHECK((row == std::vector{0, 0, 9, 0, 8}));
  CHECK(error_of([&] { static_cast<void>(picked.of(row, 2)); }) == ErrorClass::buffer);
}

WORLD_CASE("a Buffer travels, and must be filled exactly", buffers) {
  belay::Buffer<int> out(large);
  CHECK(out[large - 1] == 0);
  std::iota(out.begin(), out.end(), 0);
  auto [got, sent] = belay::wait_all(world.irecv(belay::Buffer<int>(large), {.from = previous(world)}),
                                     world.isend(std::move(out), {.to = next(world)}));
  CHECK(std::ranges::equal(got.value, sent));
  static_cast<void>(world.isend(1, {.to = next(world)}));
  CHECK(error_of([&] { world.recv(sent, {}); }) == ErrorClass::type);
  CHECK(error_of([] { belay::Buffer<int>(SIZE_MAX); }) == ErrorClass::size);
}

WORLD_CASE("lend completes its operations, or takes its storage back", lending) {
  std::vector<int> in(large), out = counting(world.rank(), large);
  std::optional<belay::Loan<std::span<int>>> escaped;
  belay::lend(in, std::as_const(out), [&](auto to_fill, auto to_read) {
    world.irecv(to_fill.slice(1, large - 1), {.from = previous(world)});
    world.isend(to_read.slice(0, large - 1), {.to = next(world)});
    CHECK(error_of([&] { static_cast<void>(to_fill.slice(1, large)); }) == ErrorClass::buffer);
    escaped = to_fill;
  });
  CHECK(in.back() == previous(world) + large - 2);
  belay::lend(in, [&](auto) { CHECK(error_of([&] { world.irecv(*escaped, {}); }) == ErrorClass::buffer); });

  const auto interrupted = [&](auto to_fill, auto to_read) {
    world.irecv(to_fill, {.tag = 1});
    world.isend(to_read, {.to = next(world), .tag = 2});
    throw std::runtime_error("stop");
  };
  CHECK_THROWS_AS(belay::lend(in, out, interrupted), std::runtime_error);
  out.assign(large, -1);
  world.barrier();
  static_cast<void>(world.isend(3, {.to = next(world), .tag = 1}));
  CHECK(world.recv<int>({.tag = 1}).value == 3);
  CHECK((world.recv<std::vector<int>>({.tag = 2}).value == counting(previous(world), large)));
}

WORLD_CASE("waiting for any or all, probing, and persistent requests", waiting) {
  auto never = world.irecv<int>({.tag = 9});
  auto soon = world.irecv<std::string>({.tag = 1});
  world.send(std::string("now"), {.to = next(world), .tag = 1});
  CHECK(belay::wait_any(never, soon) == 1);
  CHECK(std::move(soon).wait().value == "now");

  std::vector<belay::Request<int>> sends;
  CHECK(error_of([&] { static_cast<void>(belay::wait_any(sends)); }) == ErrorClass::request);
  for (const int round : {0, 1, 2}) sends.push_back(world.isend(round, {.to = next(world), .tag = 2}));
  while (!world.probe({.tag = 2})) continue;
  CHECK(!world.probe({.tag = 4}));
  auto receiver = world.recv_init(0, {.tag = 2});
  for (const int round : {0, 1, 2}) {
    receiver.start();
    CHECK(error_of([&] { receiver.buffer(); }) == ErrorClass::request);
    CHECK(receiver.wait().source == previous(world));
    CHECK(receiver.buffer() == round);
  }
  CHECK(error_of([&] { receiver.wait(); }) == ErrorClass::request);
  CHECK((belay::wait_all(std::move(sends)) == counting(0, 3)));

  auto sender = world.send_init(std::vector<std::string>(), {.to = next(world), .tag = 3});
  for (const std::size_t length : {1, 2}) {
    sender.buffer().emplace_back("more");
    sender.start();
    CHECK(world.recv<std::vector<std::string>>({.tag = 3}).value.size() == length);
    sender.wait();
  }
}

namespace {

belay::Task<int> doubled(const Comm& world, int tag) {
  const int value = (co_await world.irecv<int>({.tag = tag})).value;
  if (value < 0) throw std::domain_error("negative");
  co_return 2 * value;
}

belay::Task<> store_doubled(const Comm& world, int tag, int& result) {
  result = co_await doubled(world, tag);
}

}  // namespace

WORLD_CASE("the engine resumes tasks, which can fail or be dropped", tasks) {
  int result = 0, untouched = 0;
  static_cast<void>(store_doubled(world, 1, untouched));
  auto task = store_doubled(world, 1, result);
  auto failing = doubled(world, 2);
  world.barrier();
  world.send(21, {.to = next(world), .tag = 1});
  world.send(-1, {.to = next(world), .tag = 2});
  // NOLINTNEXTLINE(bugprone-infinite-loop): the task sets it
  while (result == 0) static_cast<void>(world.probe());
  CHECK(result == 42);
  CHECK(untouched == 0);
  std::move(task).wait();
  CHECK_THROWS_AS(std::move(failing).wait(), std::domain_error);
}

namespace {

using Ints = std::vector<int>;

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
  for (const int count : {0, 3, large}) {
    const auto got = ended(calls.sparse_alltoall(std::map<int, Ints>{{next(world), counting(rank, count)}}));
    CHECK((got == std::map<int, Ints>{{previous(world), counting(previous(world), count)}}));
  }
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
  CHECK(error_of([&] { static_cast<void>(world.broadcast(1, {size})); }) == ErrorClass::root);
  CHECK(error_of([&] { static_cast<void>(world.neighbour_allgather(1)); }) == ErrorClass::topology);
}

WORLD_CASE("communicators split, and have neighbours", communicators) {
  const int size = world.size(), rank = world.rank();
  CHECK(world.split(0, -rank).rank() == size - 1 - rank);
  CHECK(world.split(rank == 0 ? std::optional(0) : std::nullopt).has_value() == (rank == 0));
  CHECK(error_of([&] { static_cast<void>(world.split(-1)); }) == ErrorClass::arg);
  CHECK(world.split_by_host().size() == size);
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

WORLD_CASE("epochs reach a window, and end when dropped", windows) {
  const int size = world.size(), rank = world.rank();
  const auto window = belay::Window<int>::allocate(world, large);
  auto fence = window.fence();
  fence.put(counting(rank, large - 2), {.rank = next(world), .index = 2});
  fence.accumulate(1, belay::sum, {.rank = 0});
  CHECK(error_of([&] { fence.put(1, {.rank = 0, .index = large}); }) == ErrorClass::rma_range);
  std::move(fence).close();
  CHECK(window.local()[2] == previous(world));
  {
    const auto epoch = window.lock_all();
    CHECK(epoch.load({.rank = 0}) == size);
    CHECK((epoch.iget(Ints(3), {.rank = next(world), .index = 2}).wait() == counting(rank, 3)));
    const bool won = epoch.compare_and_swap(0, 1, {.rank = 0, .index = 1}) == 0;
    CHECK(world.allreduce(won ? 1 : 0, belay::sum) == 1);
  }
  world.barrier();
  for (int round = 0; round < 10; ++round) {
    const auto epoch = window.lock(0);
    epoch.put(epoch.get({.rank = 0}) + 1, {.rank = 0});
  }
  world.barrier();
  CHECK(window.lock_shared(0).get({.rank = 0}) == 11 * size);
}

WORLD_CASE("one rank unwinds through its owners without waiting", unwinding) {
  const auto fall = [&] {
    const Comm comm = world.duplicate();
    const auto window = belay::Window<int>::allocate(comm, 1);
    const auto epoch = window.fence();
    const auto sending = comm.isend(counting(0, large), {.to = next(world)});
    const auto receiving = comm.irecv<int>({.tag = 1});
    if (world.rank() != 0) static_cast<void>(world.recv<int>());
    throw std::runtime_error("fallen");
  };
  CHECK_THROWS_AS(fall(), std::runtime_error);
  if (next(world) != 0) world.send(0, {.to = next(world)});
}

WORLD_CASE("a file holds a distributed array, and dropping it waits for nobody", files) {
  const std::size_t rank = world.rank(), ranks = world.size();
  const std::string path = "api-" + std::to_string(world.allreduce(getpid(), belay::max));
  const belay::Part part{.whole = {50, ranks}, .start = {0, rank}, .size = {50, 1}, .offset = 8};
  std::vector<int> column(50), back(50), all(50 * ranks);
  for (int row = 0; row < 50; ++row) column[row] = row * world.size() + world.rank();
  CHECK(error_of([&] { belay::File::open(world, path); }) == ErrorClass::no_such_file);
  auto file = belay::File::create(world, path);
  if (rank == 0) file.write_at(2.5, 0);
  file.write(column, part);
  CHECK(error_of([&] { file.write(std::vector<int>(rank == 0 ? 49 : 50), part); }) == ErrorClass::count);
  std::move(file).close();

  file = belay::File::open(world, path);
  double header = 0;
  file.read_at(header, 0);
  file.read_at(all, 8);
  file.read(back, part);
  CHECK((header == 2.5 && back == column && all == counting(0, 50 * world.size())));
  CHECK(error_of([&] { file.read(back, {part.whole, part.start, part.size, 12}); }) == ErrorClass::io);
  CHECK(error_of([&] { file.write(column, part); }) == ErrorClass::read_only);

  file = belay::File::update(world, path);
  file.write(Particle{1, 2, world.rank()}, {{ranks}, {rank}, {1}, file.size()});
  file.sync();
  CHECK(file.size() == 8 + (50 * sizeof(int) + 2 * sizeof(double) + sizeof(int)) * ranks);
  if (rank == 0) OK(MPI_File_delete(path.c_str(), MPI_INFO_NULL));
  if (rank == 0) const belay::File dropped = std::move(file);
  world.barrier();
}
