// Messages as programs really send them: odd sizes, unaligned and cold buffers, wildcards and threads.
#include <algorithm>
#include <cstddef>
#include <thread>
#include "harness.hpp"

namespace benchmark {
namespace {

struct Pattern {
  int bytes;
  int offset = 0;   // of the data, from an aligned address
  int buffers = 1;  // used in turn
  bool wildcards = false;
};

double one_way(Pattern pattern) {
  const auto bytes = static_cast<std::size_t>(pattern.bytes);
  const Buffer pool(pattern.offset + bytes * pattern.buffers, rank());
  const int other = peer(), from = pattern.wildcards ? MPI_ANY_SOURCE : other,
            tag = pattern.wildcards ? MPI_ANY_TAG : 0;
  long trips = 0;
  const double seconds = seconds_per([&] {
    unsigned char* const data = pool.data() + pattern.offset + bytes * (trips++ % pattern.buffers);
    round_trip(
        [&] { MPI_Send(data, pattern.bytes, MPI_BYTE, other, 0, MPI_COMM_WORLD); },
        [&] { MPI_Recv(data, pattern.bytes, MPI_BYTE, from, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE); });
  });
  expect(pool.holds(0, pattern.offset, bytes * std::min<long>(trips, pattern.buffers), pattern.offset));
  return seconds / 2;
}

// Each of a rank's two threads has a partner in the other rank. They share the rank's core.
double two_threads() {
  const auto converse = [](long trips, int tag) {
    long word = rank();
    const int other = peer();
    for (long trip = 0; trip < trips; ++trip) {
      round_trip([&] { MPI_Send(&word, 1, MPI_LONG, other, tag, MPI_COMM_WORLD); },
                 [&] { MPI_Recv(&word, 1, MPI_LONG, other, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE); });
    }
    expect(word == 0);
  };
  constexpr int trips_per_start = 100;
  return seconds_per_repeat([&](long count) {
           std::thread second(converse, count * trips_per_start, 1);
           converse(count * trips_per_start, 0);
           second.join();
         }) /
         (4 * trips_per_start);
}

}  // namespace

Cases pattern_cases() {
  Cases cases;
  const auto add = [&](const char* name, Pattern pattern) {
    cases.push_back({sized(name, pattern.bytes), [=] { return one_way(pattern); }});
  };
  for (const int bytes : {3, 33, 1000, 16 * KiB + 1, 64 * KiB + 1, 1000003}) add("unaligned", {bytes, 3});
  for (const int bytes : {4 * KiB, 64 * KiB, MiB})
    add("rotating through 128 MiB,", {bytes, 0, 128 * MiB / bytes});
  for (const int bytes : {8, 4 * KiB}) add("wildcards", {bytes, 0, 1, true});
  return cases;
}

Cases several_thread_cases() { return {{"two threads a rank 8 B", two_threads}}; }

}  // namespace benchmark
