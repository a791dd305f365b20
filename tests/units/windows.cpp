// What only the inside of a window shows: its use of libfabric, and what it leaves behind. These run on
// the real transports, alone or as each rank of a job.
#include <doctest/doctest.h>
#include <malloc.h>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <vector>
import belay.collective.collective;
import belay.message.start;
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

void check_cycles(const RealJob& job) {
  const auto cycle = [&](int times) {
    int registered = 0;
    for (int time = 0; time < times; ++time) {
      std::int64_t memory = 0;
      const std::int64_t before = job.counts().registrations;
      const auto flavour = time % 2 == 0 ? Flavour::created : Flavour::allocated;
      const auto window = make<Window>(*job.world, WindowPlan{flavour, 8, 1, displaced(&memory, 0)});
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
  // Over a network, a cycle takes round trips.
  cycle(job.size > 1 && job.fabric != nullptr ? 500 : 100000);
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

TEST_CASE("windows use the fabric, leave nothing behind, and can be dropped by one rank") {
  const RealJob job;
  check_use_of_the_fabric(job);
  check_cycles(job);
  check_dropping(job);
}
