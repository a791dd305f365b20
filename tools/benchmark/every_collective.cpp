// Every collective on any number of ranks, and reductions of other types than doubles.
#include <algorithm>
#include <complex>
#include <cstdint>
#include <functional>
#include <vector>
#include "harness.hpp"

namespace benchmark {
namespace {

constexpr int untouched = -1;

int value(int rank, int place) { return 1000 * rank + place % 997; }
int sum_below(int rank, int place) { return 500 * rank * (rank - 1) + rank * (place % 997); }

// A block of `n` ints for each rank, to send and to receive.
struct Blocks {
  explicit Blocks(int bytes) : n(bytes / static_cast<int>(sizeof(int))) {
    for (int place = 0; place < n * ranks; ++place) sent.push_back(value(me, place));
    for (int rank = 0; rank < ranks; ++rank) {
      starts.push_back(rank * n);
      byte_starts.push_back(rank * bytes);
    }
    const int periodic = 1;
    MPI_Cart_create(MPI_COMM_WORLD, 1, &ranks, &periodic, 0, &ring);
  }
  Blocks(const Blocks&) = delete;
  Blocks& operator=(const Blocks&) = delete;
  ~Blocks() {
    if (request != MPI_REQUEST_NULL) MPI_Request_free(&request);
    MPI_Comm_free(&ring);
  }

  int* out() { return sent.data(); }
  int* in() { return received.data(); }
  void wait() { MPI_Wait(&request, MPI_STATUS_IGNORE); }
  // Runs the persistent request, which `make` is asked for once.
  template <class Make>
  void repeat(Make make) {
    if (request == MPI_REQUEST_NULL) make(&request);
    MPI_Start(&request);
    wait();
  }

  int n, me = rank(), ranks = size(), root = 0;
  std::vector<int> sent, received = std::vector<int>(n * ranks), counts = std::vector<int>(ranks, n), starts,
                         byte_starts;
  std::vector<MPI_Datatype> types = std::vector<MPI_Datatype>(ranks, MPI_INT);
  MPI_Comm ring = MPI_COMM_NULL;
  MPI_Request request = MPI_REQUEST_NULL;
};

// What each place of `received` holds afterwards, when rank 0 is the root.
using Result = int (*)(const Blocks& b, int place);

int broadcast(const Blocks& b, int at) { return b.me != 0 && at < b.n ? value(0, at) : untouched; }
int allgathered(const Blocks& b, int at) { return value(at / b.n, at % b.n); }
int gathered(const Blocks& b, int at) { return b.me == 0 ? allgathered(b, at) : untouched; }
int scattered(const Blocks& b, int at) { return at < b.n ? value(0, b.me * b.n + at) : untouched; }
int exchanged(const Blocks& b, int at) { return value(at / b.n, b.me * b.n + at % b.n); }
int allreduced(const Blocks& b, int at) { return at < b.n ? sum_below(b.ranks, at) : untouched; }
int reduced(const Blocks& b, int at) { return b.me == 0 ? allreduced(b, at) : untouched; }
int scanned(const Blocks& b, int at) { return at < b.n ? sum_below(b.me + 1, at) : untouched; }
int exscanned(const Blocks& b, int at) { return b.me > 0 && at < b.n ? sum_below(b.me, at) : b.received[at]; }
int shared_out(const Blocks& b, int at) { return at < b.n ? sum_below(b.ranks, b.me * b.n + at) : untouched; }
int from_neighbours(const Blocks& b, int at) {
  return at < 2 * b.n ? value((b.me + (at < b.n ? b.ranks - 1 : 1)) % b.ranks, at % b.n) : untouched;
}

struct Collective {
  const char* name;
  Result result;
  void (*call)(Blocks& b);
};

const std::vector<Collective>& collectives() {
  static const auto all = MPI_COMM_WORLD;
  static const auto type = MPI_INT;
  // clang-format off
  static const std::vector<Collective> table = {
    {"broadcast", broadcast, [](Blocks& b) { MPI_Bcast(b.me == b.root ? b.out() : b.in(), b.n, type, b.root, all); }},
    {"gather", gathered, [](Blocks& b) { MPI_Gather(b.out(), b.n, type, b.in(), b.n, type, b.root, all); }},
    {"gatherv", gathered, [](Blocks& b) {
       MPI_Gatherv(b.out(), b.n, type, b.in(), b.counts.data(), b.starts.data(), type, b.root, all); }},
    {"scatter", scattered, [](Blocks& b) { MPI_Scatter(b.out(), b.n, type, b.in(), b.n, type, b.root, all); }},
    {"scatterv", scattered, [](Blocks& b) {
       MPI_Scatterv(b.out(), b.counts.data(), b.starts.data(), type, b.in(), b.n, type, b.root, all); }},
    {"allgather", allgathered, [](Blocks& b) { MPI_Allgather(b.out(), b.n, type, b.in(), b.n, type, all); }},
    {"allgatherv", allgathered, [](Blocks& b) {
       MPI_Allgatherv(b.out(), b.n, type, b.in(), b.counts.data(), b.starts.data(), type, all); }},
    {"all-to-all", exchanged, [](Blocks& b) { MPI_Alltoall(b.out(), b.n, type, b.in(), b.n, type, all); }},
    {"all-to-all v", exchanged, [](Blocks& b) {
       MPI_Alltoallv(b.out(), b.counts.data(), b.starts.data(), type, b.in(), b.counts.data(), b.starts.data(), type, all); }},
    {"all-to-all w", exchanged, [](Blocks& b) {
       MPI_Alltoallw(b.out(), b.counts.data(), b.byte_starts.data(), b.types.data(),
                     b.in(), b.counts.data(), b.byte_starts.data(), b.types.data(), all); }},
    {"reduce", reduced, [](Blocks& b) { MPI_Reduce(b.out(), b.in(), b.n, type, MPI_SUM, b.root, all); }},
    {"allreduce", allreduced, [](Blocks& b) { MPI_Allreduce(b.out(), b.in(), b.n, type, MPI_SUM, all); }},
    {"reduce-scatter", shared_out, [](Blocks& b) {
       MPI_Reduce_scatter(b.out(), b.in(), b.counts.data(), type, MPI_SUM, all); }},
    {"reduce-scatter block", shared_out, [](Blocks& b) {
       MPI_Reduce_scatter_block(b.out(), b.in(), b.n, type, MPI_SUM, all); }},
    {"scan", scanned, [](Blocks& b) { MPI_Scan(b.out(), b.in(), b.n, type, MPI_SUM, all); }},
    {"exscan", exscanned, [](Blocks& b) { MPI_Exscan(b.out(), b.in(), b.n, type, MPI_SUM, all); }},
    {"neighbour allgather", from_neighbours, [](Blocks& b) {
       MPI_Neighbor_allgather(b.out(), b.n, type, b.in(), b.n, type, b.ring); }},
    {"nonblocking all-to-all", exchanged, [](Blocks& b) {
       MPI_Ialltoall(b.out(), b.n, type, b.in(), b.n, type, all, &b.request);
       b.wait(); }},
    {"persistent allreduce", allreduced, [](Blocks& b) { b.repeat([&](MPI_Request* request) {
       MPI_Allreduce_init(b.out(), b.in(), b.n, type, MPI_SUM, all, MPI_INFO_NULL, request); }); }},
    {"persistent all-to-all", exchanged, [](Blocks& b) { b.repeat([&](MPI_Request* request) {
       MPI_Alltoall_init(b.out(), b.n, type, b.in(), b.n, type, all, MPI_INFO_NULL, request); }); }},
  };
  // clang-format on
  return table;
}

// The ranks take turns as root. One root would run ahead of the rest, and measure a rate instead.
double time_collective(const Collective& collective, int bytes) {
  Blocks blocks(bytes);
  const auto step = [&] {
    blocks.root = (blocks.root + 1) % blocks.ranks;
    collective.call(blocks);
  };
  for (int root = 0; root < blocks.ranks; ++root) step();  // each root makes its own connections
  const double seconds = seconds_per(step);
  blocks.root = 0;
  std::fill(blocks.received.begin(), blocks.received.end(), untouched);
  collective.call(blocks);
  for (int place = 0; place < blocks.n * blocks.ranks; ++place) {
    const int expected = collective.result(blocks, place);
    expect(expected == untouched || blocks.received[place] == expected);
  }
  return seconds;
}

// An allreduce of 32 KiB, whose operands come from `make(rank, place)` and combine exactly.
template <class Make, class Combine>
Case reduction(const char* name, MPI_Datatype type, MPI_Op operation, Make make, Combine combine) {
  using T = decltype(make(0, 0));
  return {sized(std::string("allreduce of ") + name, 32 * KiB), [=] {
            constexpr int count = 32 * KiB / sizeof(T);
            std::vector<T> mine(count), all(count);
            for (int place = 0; place < count; ++place) mine[place] = make(rank(), place);
            const double seconds = seconds_per(
                [&] { MPI_Allreduce(mine.data(), all.data(), count, type, operation, MPI_COMM_WORLD); });
            for (int place = 0; place < count; ++place) {
              T expected = make(0, place);
              for (int other = 1; other < size(); ++other) expected = combine(expected, make(other, place));
              expect(all[place] == expected);
            }
            return seconds;
          }};
}

}  // namespace

Cases every_collective_cases() {
  Cases cases;
  for (const int bytes : {8, 32 * KiB}) {
    for (const Collective& each : collectives()) {
      cases.push_back({sized(each.name, bytes), [&each, bytes] { return time_collective(each, bytes); }});
    }
  }
  const auto larger = [](auto a, auto b) { return std::max(a, b); };
  cases.push_back(reduction(
      "float max", MPI_FLOAT, MPI_MAX, [](int r, int at) { return static_cast<float>(r ^ at); }, larger));
  cases.push_back(reduction(
      "byte xor", MPI_UINT8_T, MPI_BXOR, [](int r, int at) { return static_cast<std::uint8_t>(r + at); },
      std::bit_xor<std::uint8_t>()));
  cases.push_back(reduction(
      "complex sum", MPI_C_DOUBLE_COMPLEX, MPI_SUM, [](int r, int at) { return std::complex<double>(r, at); },
      std::plus<>()));
  cases.push_back(reduction(
      "maxloc", MPI_DOUBLE_INT, MPI_MAXLOC, [](int r, int at) { return std::pair<double, int>(r ^ at, r); },
      larger));
  return cases;
}

}  // namespace benchmark
