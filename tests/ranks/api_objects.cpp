// Windows and files in C++, and the objects that it shares with C.
#include <unistd.h>
#include <array>
#include <string>
#include <utility>
#include <vector>
#include "api.hpp"
import belay;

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
