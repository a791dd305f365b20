// Buffers in flight: requests, loans and tasks.
#include <coroutine>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>
#include "api.hpp"
import belay;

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

WORLD_CASE("a request holds a value of any alignment", alignment) {
  struct alignas(128) Wide {
    int number;
  };
  auto receiving = world.irecv<Wide>({.from = previous(world)});
  CHECK(world.isend(Wide{world.rank()}, {.to = next(world)}).wait().number == world.rank());
  CHECK(std::move(receiving).wait().value.number == previous(world));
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
