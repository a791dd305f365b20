// Collectives over all ranks, with a core for each or crowded onto fewer.
#include <cstddef>
#include <vector>
#include "harness.hpp"

namespace benchmark {
namespace {

double barrier() {
  return seconds_per([] { MPI_Barrier(MPI_COMM_WORLD); });
}

template <class Allreduce>
double sum_of_doubles(int bytes, Allreduce allreduce) {
  const int count = bytes / 8, me = rank(), ranks = size();
  std::vector<double> mine(count), sums(count);
  for (int i = 0; i < count; ++i) mine[i] = i + me;
  const double seconds = seconds_per([&] { allreduce(mine.data(), sums.data(), count); });
  for (int i = 0; i < count; ++i) expect(sums[i] == ranks * (i + (ranks - 1) / 2.0));
  return seconds;
}

double allreduce(int bytes) {
  return sum_of_doubles(bytes, [](const double* mine, double* sums, int count) {
    MPI_Allreduce(mine, sums, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  });
}

double nonblocking_allreduce(int bytes) {
  return sum_of_doubles(bytes, [](const double* mine, double* sums, int count) {
    MPI_Request request;
    MPI_Iallreduce(mine, sums, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  });
}

// The ranks take turns as root. One root would run ahead of the rest, and measure a rate instead.
double broadcast(int bytes) {
  const int ranks = size();
  const Buffer buffer(bytes, rank());
  const double seconds = seconds_per([&] {
    for (int root = 0; root < ranks; ++root) MPI_Bcast(buffer.data(), bytes, MPI_BYTE, root, MPI_COMM_WORLD);
  });
  expect(buffer.holds(0));
  return seconds / ranks;
}

double allgather(int bytes) {
  const std::size_t block = bytes;
  const Buffer mine(block, rank()), all(block * size(), blank);
  const double seconds = seconds_per(
      [&] { MPI_Allgather(mine.data(), bytes, MPI_BYTE, all.data(), bytes, MPI_BYTE, MPI_COMM_WORLD); });
  for (int from = 0; from < size(); ++from) expect(all.holds(from, from * block, block, 0));
  return seconds;
}

double all_to_all(int bytes) {
  const std::size_t block = bytes;
  const Buffer out(block * size(), rank()), in(block * size(), blank);
  const double seconds = seconds_per(
      [&] { MPI_Alltoall(out.data(), bytes, MPI_BYTE, in.data(), bytes, MPI_BYTE, MPI_COMM_WORLD); });
  for (int from = 0; from < size(); ++from) expect(in.holds(from, from * block, block, rank() * block));
  return seconds;
}

Case of_size(const char* name, double (*measure)(int), int bytes) {
  return {sized(name, bytes), [=] { return measure(bytes); }};
}

}  // namespace

Cases collective_cases() {
  return {{"barrier", barrier},
          of_size("allreduce", allreduce, 8),
          of_size("allreduce", allreduce, 64 * KiB),
          of_size("allreduce", allreduce, 4 * MiB),
          of_size("nonblocking allreduce", nonblocking_allreduce, 8),
          of_size("broadcast", broadcast, 8),
          of_size("broadcast", broadcast, MiB),
          of_size("allgather", allgather, KiB),
          of_size("all-to-all", all_to_all, 64 * KiB)};
}

Cases crowded_cases() {
  return {of_size("allreduce", allreduce, 8), of_size("halo", halo_exchange, 8 * KiB),
          of_size("all-to-all", all_to_all, KiB)};
}

}  // namespace benchmark
