// Contiguous messages between two ranks: latency, rate, bandwidth, and a halo exchange.
#include <array>
#include <cstdint>
#include "harness.hpp"

namespace benchmark {
namespace {

// One buffer goes back and forth, so each rank sends what it has just received.
double one_way(int bytes, Memory memory) {
  Buffer buffer(bytes, rank(), memory);
  const int other = peer();
  const auto step = [&] {
    round_trip(
        [&] { MPI_Send(buffer.data(), bytes, MPI_BYTE, other, 0, MPI_COMM_WORLD); },
        [&] { MPI_Recv(buffer.data(), bytes, MPI_BYTE, other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); });
  };
  const double seconds = seconds_per(step);
  buffer.fill(rank() + 2);
  step();
  expect(buffer.holds(2));
  return seconds / 2;
}

// As in an application, the receiver reads and writes every element, so no cache holds a stale copy.
double one_way_rewritten(int bytes, Memory memory) {
  const int count = bytes / 8, other = peer();
  const Buffer buffer(bytes, blank, memory);
  auto* const values = reinterpret_cast<std::int64_t*>(buffer.data());
  for (int i = 0; i < count; ++i) values[i] = i;
  std::int64_t trips = 0;
  const double seconds = seconds_per([&] {
    round_trip([&] { MPI_Send(values, count, MPI_INT64_T, other, 0, MPI_COMM_WORLD); },
               [&] {
                 MPI_Recv(values, count, MPI_INT64_T, other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
                 for (int i = 0, end = count; i < end; ++i) ++values[i];
               });
    ++trips;
  });
  const std::int64_t added = 2 * trips - rank();
  for (int i = 0; i < count; ++i) expect(values[i] == i + added);
  return seconds / 2;
}

// 32 messages in flight, each with its own buffers, and then an acknowledgement.
double stream(int bytes, Memory memory) {
  constexpr int depth = 32;
  const bool sender = rank() == 0;
  const Buffer buffer(static_cast<std::size_t>(depth) * bytes, rank(), memory);
  std::array<MPI_Request, depth> requests{};
  const double seconds = seconds_per([&] {
    for (int i = 0; i < depth; ++i) {
      if (sender) {
        MPI_Isend(buffer.data() + i * bytes, bytes, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &requests[i]);
      } else {
        MPI_Irecv(buffer.data() + i * bytes, bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &requests[i]);
      }
    }
    MPI_Waitall(depth, requests.data(), MPI_STATUSES_IGNORE);
    if (sender) {
      MPI_Recv(nullptr, 0, MPI_BYTE, 1, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } else {
      MPI_Send(nullptr, 0, MPI_BYTE, 0, 1, MPI_COMM_WORLD);
    }
  });
  expect(buffer.holds(0));
  return seconds / depth;
}

void add(Cases& cases, const char* name, double (*measure)(int, Memory), const std::vector<int>& sizes,
         Memory memory = Memory::malloc) {
  for (const int bytes : sizes) cases.push_back({sized(name, bytes), [=] { return measure(bytes, memory); }});
}

}  // namespace

// Each rank trades an edge with both neighbours on a ring.
double halo_exchange(int bytes) {
  const int left = (rank() + size() - 1) % size(), right = (rank() + 1) % size();
  const Buffer left_edge(bytes, rank()), right_edge(bytes, rank() + size());
  const Buffer from_left(bytes, blank), from_right(bytes, blank);
  std::array<MPI_Request, 4> requests{};
  const double seconds = seconds_per([&] {
    MPI_Irecv(from_left.data(), bytes, MPI_BYTE, left, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Irecv(from_right.data(), bytes, MPI_BYTE, right, 1, MPI_COMM_WORLD, &requests[1]);
    MPI_Isend(right_edge.data(), bytes, MPI_BYTE, right, 0, MPI_COMM_WORLD, &requests[2]);
    MPI_Isend(left_edge.data(), bytes, MPI_BYTE, left, 1, MPI_COMM_WORLD, &requests[3]);
    MPI_Waitall(requests.size(), requests.data(), MPI_STATUSES_IGNORE);
  });
  expect(from_left.holds(left + size()) && from_right.holds(right));
  return seconds;
}

Cases message_cases() {
  Cases cases;
  add(cases, "one way", one_way, {8, 256, 4 * KiB, 64 * KiB, MiB, 32 * MiB});
  add(cases, "rewritten", one_way_rewritten, {64 * KiB, MiB});
  add(cases, "stream", stream, {8, 64 * KiB});
  cases.push_back({"halo 8 KiB", [] { return halo_exchange(8 * KiB); }});
  return cases;
}

// Run under MPI_THREAD_MULTIPLE by one thread: the price of asking for that level.
Cases thread_cases() {
  Cases cases;
  add(cases, "one way", one_way, {8});
  add(cases, "stream", stream, {8});
  return cases;
}

Cases sweep_cases() {
  std::vector<int> sizes{0};
  for (int bytes = 1; bytes <= 256 * MiB; bytes *= 2) sizes.push_back(bytes);
  Cases cases;
  add(cases, "one way", one_way, sizes);
  return cases;
}

Cases allocated_cases() {
  Cases cases;
  add(cases, "one way", one_way, {64 * KiB, 256 * KiB, MiB, 32 * MiB}, Memory::mpi);
  add(cases, "rewritten", one_way_rewritten, {64 * KiB, MiB}, Memory::mpi);
  add(cases, "stream", stream, {64 * KiB}, Memory::mpi);
  return cases;
}

}  // namespace benchmark
