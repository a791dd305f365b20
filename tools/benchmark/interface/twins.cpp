// Times each call of `import belay;` beside its twin in C, on 2 ranks. Only Belay can run this, so it is a
// program of its own:
//
//   mpicxx -O3 twins.cpp ../harness.cpp -o twins && mpiexec -n 2 ./twins [ROUNDS]
#include <sched.h>
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <span>
#include <string>
#include <utility>
#include <vector>
#include "../harness.hpp"
import belay;

namespace {

using namespace benchmark;
using Doubles = std::vector<double>;

int rounds = 7;

// Each rank gets a core of its own, if it is allowed enough.
void pin() {
  cpu_set_t cores;
  expect(sched_getaffinity(0, sizeof cores, &cores) == 0);
  if (CPU_COUNT(&cores) < size()) return;
  for (int core = 0, place = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &cores) && place++ != rank()) CPU_CLR(core, &cores);
  }
  expect(sched_setaffinity(0, sizeof cores, &cores) == 0);
}

double median(Doubles values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

// The twins take turns, and each round gives a ratio, so that drift favours neither.
template <class C, class Cxx>
void compare(const std::string& name, C c, Cxx cxx) {
  Doubles in_c(rounds), in_cxx(rounds), ratios(rounds);
  for (int round = 0; round < rounds; ++round) {
    in_c[round] = seconds_per(c);
    in_cxx[round] = seconds_per(cxx);
    ratios[round] = in_cxx[round] / in_c[round];
  }
  if (rank() == 0) {
    std::printf("%-32s%10.3f%10.3f%8.2f\n", name.c_str(), median(in_c) * 1e6, median(in_cxx) * 1e6,
                median(ratios));
  }
}

void messages(const belay::Comm& world, int bytes) {
  const int count = bytes / static_cast<int>(sizeof(double)), other = peer();
  Doubles in(count), out(count, rank());
  compare(
      sized("send, recv", bytes),
      [&] {
        round_trip(
            [&] { MPI_Send(out.data(), count, MPI_DOUBLE, other, 0, MPI_COMM_WORLD); },
            [&] { MPI_Recv(in.data(), count, MPI_DOUBLE, other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); });
      },
      [&] { round_trip([&] { world.send(out, {other}); }, [&] { world.recv(in, {other, 0}); }); });

  const auto exchange = [&] {
    MPI_Request requests[2];
    MPI_Irecv(in.data(), count, MPI_DOUBLE, other, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Isend(out.data(), count, MPI_DOUBLE, other, 0, MPI_COMM_WORLD, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  };
  compare(sized("exchange, lent", bytes), exchange, [&] {
    belay::lend(in, out, [&](auto to_fill, auto to_read) {
      world.irecv(to_fill, {other, 0});
      world.isend(to_read, {other});
    });
  });
  compare(sized("exchange, owned", bytes), exchange, [&] {
    auto receiving = world.irecv(std::move(in), {other, 0});
    out = world.isend(std::move(out), {other}).wait();
    in = std::move(receiving).wait().value;
  });
  expect(in.back() == other);
}

void collectives(const belay::Comm& world, int bytes) {
  const int count = bytes / static_cast<int>(sizeof(double));
  Doubles one(count, 1), sum(count), two(2 * count), swapped(2 * count);
  compare(
      sized("allreduce", bytes),
      [&] { MPI_Allreduce(one.data(), sum.data(), count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD); },
      [&] { world.allreduce(one, belay::sum, std::span(sum)); });
  compare(
      sized("broadcast", bytes),
      [&] {
        for (const int root : {0, 1}) MPI_Bcast(sum.data(), count, MPI_DOUBLE, root, MPI_COMM_WORLD);
      },
      [&] {
        for (const int root : {0, 1}) world.broadcast(std::span(sum), {root});
      });
  compare(
      sized("allgather", bytes),
      [&] { MPI_Allgather(sum.data(), count, MPI_DOUBLE, two.data(), count, MPI_DOUBLE, MPI_COMM_WORLD); },
      [&] { world.allgather(sum, std::span(two)); });
  compare(
      sized("alltoall", bytes),
      [&] { MPI_Alltoall(two.data(), count, MPI_DOUBLE, swapped.data(), count, MPI_DOUBLE, MPI_COMM_WORLD); },
      [&] { world.alltoall(two, std::span(swapped)); });
  expect(swapped.back() == 2);
}

void accesses(const belay::Comm& world, int bytes) {
  const int count = bytes / static_cast<int>(sizeof(double)), other = peer();
  Doubles values(count, 1);
  const auto window = belay::Window<double>::allocate(world, count);
  const auto epoch = window.lock_all();
  MPI_Win raw = window.handle();
  compare(
      sized("put, flush", bytes),
      [&] {
        MPI_Put(values.data(), count, MPI_DOUBLE, other, 0, count, MPI_DOUBLE, raw),
            MPI_Win_flush(other, raw);
      },
      [&] { epoch.put(values, {other}), epoch.flush(other); });
  compare(
      sized("get", bytes),
      [&] {
        MPI_Get(values.data(), count, MPI_DOUBLE, other, 0, count, MPI_DOUBLE, raw),
            MPI_Win_flush(other, raw);
      },
      [&] { epoch.get(values, {other}); });
  expect(values.back() == 1);
  if (count > 1) return;
  double old = 0;
  compare(
      "fetch_op",
      [&] {
        MPI_Fetch_and_op(values.data(), &old, MPI_DOUBLE, other, 0, MPI_SUM, raw), MPI_Win_flush(other, raw);
      },
      [&] { old = epoch.fetch_op(1, belay::sum, {other}); });
  expect(old > 1);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc > 1) rounds = std::max(1, std::atoi(argv[1]));
  return belay::run([](const belay::Comm& world) {
    expect(world.size() == 2);
    pin();
    if (rank() == 0) std::printf("%-32s%10s%10s%8s\n", "microseconds", "C", "C++", "ratio");
    compare("barrier", [] { MPI_Barrier(MPI_COMM_WORLD); }, [&] { world.barrier(); });
    for (const int bytes : {8, 1000, 64 * KiB, MiB}) {
      messages(world, bytes);
      collectives(world, bytes);
      accesses(world, bytes);
    }
  });
}
