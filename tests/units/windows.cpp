// What only the inside of a window shows: its use of libfabric, and what it leaves behind. These run on
// the real transports, alone or as each rank of a job.
#include <doctest/doctest.h>
#include <malloc.h>
#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <random>
#include <span>
#include <string>
#include <vector>
#include "mutation.hpp"
import belay.collective.collective;
import belay.datatype.constructors;
import belay.datatype.serial;
import belay.message.start;
import belay.window.orders;
import belay.window.window;

using namespace belay::core;

namespace {

struct RealJob {
  RealJob() = default;
  ~RealJob() { engine->finish(); }

  void barrier() const { run_collective(*engine, *world, Collective::barrier()); }
  [[nodiscard]] Endpoint::Counts counts() const {
    return fabric != nullptr ? fabric->counts() : Endpoint::Counts{};
  }

  Lock lock;
  Guard guard{lock};
  std::unique_ptr<Engine> engine = start_engine(lock);
  Endpoint* fabric = engine->heap().fabric();
  Rank rank = world_rank(engine->place().self);
  int size = engine->place().size;
  Ref<Communicator> world = make<Communicator>(*engine, ContextId::world, make<Group>(Process{}, size), rank);
};

const Datatype& number_type() { return predefined_type(Predefined::int64); }
Data one(std::int64_t& number) { return {displaced(&number, 0), 1, &number_type()}; }

void check_use_of_the_fabric(const RealJob& job) {
  std::vector<std::int64_t> memory(2);
  const auto window =
      make<Window>(*job.world, WindowPlan{Flavour::created, 16, 8, displaced(memory.data(), 0)});
  const Rank next = (job.rank + 1) % job.size;
  std::int64_t given = 5, got = 0, old = -1;
  const Endpoint::Counts before = job.counts();
  window->lock_all();
  window->put(one(given), {next, 0, 1, &number_type()});
  window->flush(next);
  window->get(one(got), {next, 0, 1, &number_type()});
  window->update({&predefined_reduction(Operator::sum), one(given), one(old)}, {next, 1, 1, &number_type()});
  window->unlock_all();
  window->free();
  CHECK(got == 5);
  CHECK(old == 0);
  CHECK(memory == std::vector<std::int64_t>{5, 5});
  const int remote = job.engine->near(Process{next}) ? 0 : 1;
  CHECK(job.counts().writes - before.writes == remote);
  CHECK(job.counts().reads - before.reads == remote);
  const bool has_atomics =
      job.engine->settings().provider == "shm" || job.engine->settings().provider == "tcp;ofi_rxm";
  if (has_atomics) CHECK(job.counts().atomics - before.atomics == remote);
}

// A long access to attached memory goes by RMA too, with the key that the memory has now.
void check_attaching(const RealJob& job) {
  constexpr Count length = 20000;
  std::vector<std::int64_t> memory(length), given(length), got(length);
  const auto whole = [](auto& numbers) { return Data{displaced(numbers.data(), 0), length, &number_type()}; };
  const auto window = make<Window>(*job.world, WindowPlan{Flavour::dynamic});
  const Rank next = (job.rank + 1) % job.size;
  auto address = reinterpret_cast<std::int64_t>(memory.data());
  std::vector<std::int64_t> addresses(job.size);
  run_collective(*job.engine, *job.world, Collective::allgather(one(address), one(addresses[0])));
  const int registered = job.fabric != nullptr ? 1 : 0;
  for (int round = 1; round <= 2; ++round) {
    std::ranges::fill(given, round);
    const Endpoint::Counts before = job.counts();
    window->attach(std::as_writable_bytes(std::span(memory)));
    CHECK(job.counts().registrations == before.registrations + registered);
    window->fence();
    window->put(whole(given), {next, addresses[next], length, &number_type()});
    window->fence();
    window->get(whole(got), {next, addresses[next], length, &number_type()});
    window->fence();
    CHECK(got == given);
    const Endpoint::Counts after = job.counts();
    CHECK((after.writes > before.writes && after.reads > before.reads) == !job.engine->near(Process{next}));
    window->detach(memory.data());
    CHECK(job.counts().registrations == after.registrations - registered);
  }
  window->free();
}

// Each rank sends damaged orders to its own server, which must keep to the window and go on serving.
void check_damaged_orders(const RealJob& job) {
  constexpr Count guard = 8, length = 16;
  std::vector<std::int64_t> memory(length + 2 * guard);
  const auto window =
      make<Window>(*job.world, WindowPlan{Flavour::created, 8 * length, 8, displaced(&memory[guard], 0)});
  const auto send = [&](std::vector<std::byte> message) {
    job.engine->send(*window, raw_bytes(message.data(), std::ssize(message)), {job.rank, order_tag});
    job.engine->poll();
  };
  const std::vector<std::byte> description = serialise(*vector_type(2, 1, 3, number_type()));
  std::mt19937 random(job.rank);
  for (int step = 0; step < 6000; ++step) {
    const WorkOrder order{.action = static_cast<Action>(random() % static_cast<unsigned>(Action::lock)),
                          .partial = step % 5 == 0,
                          .operation = Operator::sum,
                          .type = step % 3 == 0 ? Predefined::none : Predefined::int64,
                          .answer = first_answer_tag + 2,
                          .displacement = static_cast<Bytes>(8 * (random() % (length + 1))),
                          .count = 1};
    std::vector<std::byte> message = bytes_of(order);
    const auto append = [&](const std::vector<std::byte>& more) {
      message.insert(message.end(), more.begin(), more.end());
    };
    if (order.action == Action::describe) {
      append(description);
    } else {
      if (order.partial) append(bytes_of(Piece{0, 8}));
      append(std::vector(8 << random() % 2, std::byte{1}));
    }
    mutate(message, random);
    send(message);
  }
  CHECK(std::count(memory.begin(), memory.begin() + guard, 0) == guard);
  CHECK(std::count(memory.end() - guard, memory.end(), 0) == guard);
  CHECK(std::ranges::count(memory, 0) < std::ssize(memory));

  constexpr Tag unused = 123456;
  std::int64_t got = -1;
  send(bytes_of(WorkOrder{.action = Action::get, .type = Predefined::int64, .answer = unused, .count = 1}));
  job.engine->wait(*job.engine->receive(*window, one(got), {job.rank, unused}));
  CHECK(got == memory[guard]);
  window->free();
}

void check_cycles(const RealJob& job) {
  const auto cycle = [&](int times) {
    int registered = 0;
    for (int time = 0; time < times; ++time) {
      std::int64_t memory = 0;
      const std::int64_t before = job.counts().registrations;
      const auto flavour = std::array{Flavour::created, Flavour::allocated, Flavour::dynamic}[time % 3];
      const auto window = make<Window>(
          *job.world, WindowPlan{flavour, flavour == Flavour::dynamic ? 0 : 8, 1, displaced(&memory, 0)});
      if (flavour == Flavour::dynamic) window->attach(std::as_writable_bytes(std::span(&memory, 1)));
      registered += job.counts().registrations > before ? 1 : 0;
      window->free();
    }
    CHECK(registered == (job.fabric != nullptr ? times : 0));
  };
  const auto descriptors = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
  };
  cycle(100);
  const auto bytes = ::mallinfo2().uordblks;
  const auto open = descriptors();
  const std::int64_t registrations = job.counts().registrations;
  // Over a network, a cycle takes round trips, so the full count is run only when asked for.
  const bool brief = job.size > 1 && job.fabric != nullptr && std::getenv("ALL_CYCLES") == nullptr;
  cycle(brief ? 3000 : 100000);
  CHECK(::mallinfo2().uordblks < bytes + 256 * kib);
  CHECK(descriptors() <= open + 1);                        // the first sleep opens one
  CHECK(job.counts().registrations <= registrations + 2);  // buffers for packets are made on demand
}

// Rank 0 lets go first, with a lock held. The others can still lock and read its memory.
void check_dropping(const RealJob& job) {
  struct Memory : Object {
    explicit Memory(bool& gone) : gone(gone) {}
    ~Memory() override { gone = true; }
    bool& gone;
    std::int64_t number = 42;
  };
  bool gone = false;
  auto memory = make<Memory>(gone);
  auto window =
      make<Window>(*job.world, WindowPlan{Flavour::created, 8, 1, displaced(&memory->number, 0), memory});
  memory = nullptr;
  if (job.rank == 0) {
    window->lock(0, LockMode::exclusive);
    window->abandon();
    window = nullptr;
  }
  job.barrier();
  if (job.rank != 0) {
    std::int64_t got = 0;
    window->lock(0, LockMode::exclusive);
    window->get(one(got), {0, 0, 1, &number_type()});
    window->unlock(0);
    CHECK(got == 42);
    window->free();
    window = nullptr;
  }
  job.engine->wait_until([&] { return gone; });
}

}  // namespace

TEST_CASE("windows use the fabric, leave nothing behind, can be dropped by one rank, and ignore nonsense") {
  const RealJob job;
  check_use_of_the_fabric(job);
  check_attaching(job);
  check_cycles(job);
  check_dropping(job);
  check_damaged_orders(job);
}
