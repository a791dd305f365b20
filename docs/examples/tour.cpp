// The code of docs/cpp-tutorial.md, with a check of each result.
//
//   mpicxx -O2 tour.cpp -o tour && mpiexec -n 4 ./tour
#include <coroutine>
#include <cstdio>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <tuple>
#include <utility>
#include <vector>
import belay;

namespace {

void expect(bool right) {
  if (!right) throw std::logic_error("A step of the tour gave a wrong result.");
}

struct Particle {
  double position[3];
  int id;
};

class Account {
 public:
  void pay(long cents) { payments_.push_back(cents); }
  [[nodiscard]] long last() const { return payments_.back(); }

 private:
  friend auto belay_members(Account& self) { return std::tie(self.owner_, self.payments_); }
  std::string owner_;
  std::vector<long> payments_;
};

void messages(const belay::Comm& world, int next, int prev) {
  auto sending = world.isend(std::vector<Particle>(100), {.to = next, .tag = 7});
  auto [particles, status] = world.recv<std::vector<Particle>>({.from = prev, .tag = 7});
  std::vector<Particle> mine = std::move(sending).wait();
  expect(particles.size() == 100 && mine.size() == 100 && status.source == prev);

  Account account;
  account.pay(250);
  auto [sent, got] =
      belay::wait_all(world.isend(account, {.to = next}), world.irecv<Account>({.from = prev}));
  expect(got.value.last() == 250);
}

void loans(const belay::Comm& world, int next, int prev) {
  std::vector<double> grid(8 * 10, world.rank());  // 8 rows of 10
  const auto column = belay::Datatype<double>::strided(8, 10);
  belay::lend(grid, [&](auto cells) {
    world.irecv(cells.slice(column, 0), {.from = prev});
    world.isend(cells.slice(column, 8), {.to = next});
  });
  expect(grid[70] == prev && grid[71] == world.rank());
}

void collectives(const belay::Comm& world) {
  double total = world.allreduce(1.5, belay::sum);
  int digit = world.allreduce(7, [base = 10](int a, int b) { return (a + b) % base; });
  std::optional<int> most = world.reduce(world.rank(), belay::max, {.root = 0});
  expect(total == 1.5 * world.size() && digit == 7 * world.size() % 10 &&
         most.has_value() == (world.rank() == 0));

  std::string name = "rank " + std::to_string(world.rank());
  auto names = world.allgather<std::vector<std::string>>(name);  // one for each rank
  std::vector<int> ranks(world.size());
  world.allgather(world.rank(), std::span(ranks));  // filled, with no allocation
  expect(names[0] == "rank 0" && ranks.back() == world.size() - 1);

  auto summing = world.nonblocking().allreduce(std::vector<int>(1000, 1), belay::sum);
  std::vector<int> sums = std::move(summing).wait();
  expect(sums[999] == world.size());
}

void windows(const belay::Comm& world) {
  auto counter = belay::Window<long>::allocate(world, 1);
  auto epoch = counter.lock_all();
  long ticket = epoch.fetch_op(1L, belay::sum, {.rank = 0, .index = 0});
  expect(world.allreduce(ticket, belay::max) == world.size() - 1);
}

belay::Task<int> swap_ranks(const belay::Comm& world, int next, int prev) {
  auto sending = world.isend(world.rank(), {.to = next});
  auto [rank, status] = co_await world.irecv<int>({.from = prev});
  co_await std::move(sending);
  co_return rank;
}

void errors(const belay::Comm& world) {
  try {
    world.send(1, {.to = world.size()});
  } catch (const belay::Error& error) {
    expect(error.error_class() == belay::ErrorClass::rank);
  }
}

}  // namespace

int main() {
  return belay::run([](const belay::Comm& world) {
    const int next = (world.rank() + 1) % world.size();
    const int prev = (world.rank() + world.size() - 1) % world.size();
    std::printf("Rank %d of %d\n", world.rank(), world.size());
    messages(world, next, prev);
    loans(world, next, prev);
    collectives(world);
    windows(world);
    expect(swap_ranks(world, next, prev).wait() == prev);
    errors(world);
  });
}
