// `import belay;`, inside a job that MPI_Init has started.
#include <array>
#include <climits>
#include <complex>
#include <numeric>
#include <source_location>
#include <span>
#include <string>
#include <string_view>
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
enum class Colour : short { red, green };

static_assert(belay::Sendable<std::vector<std::array<Particle, 2>>> && belay::Sendable<std::string>);
static_assert(!belay::Sendable<int*> && !belay::Sendable<std::span<int>> &&
              !belay::Sendable<std::string_view>);
static_assert(!belay::Sendable<std::vector<bool>> && !belay::Sendable<std::vector<std::string>>);
static_assert(!belay::Sendable<std::array<int*, 2>>);
static_assert(!std::is_copy_constructible_v<Comm> && !std::is_copy_constructible_v<belay::Request<int>>);
template <class Request>
concept Waitable = requires(Request&& request) { std::forward<Request>(request).wait(); };
static_assert(Waitable<belay::Request<int>> && !Waitable<belay::Request<int>&>);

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
