// Each collective gives the same result whether it is blocking, nonblocking or persistent, in both widths.
#include <algorithm>
#include <functional>
#include <vector>
#include "widths.hpp"

namespace {

using Ints = std::vector<int>;
const MPI_Comm world = MPI_COMM_WORLD;

// What `rank` has at `index` of its send buffer.
int value(int rank, int index) { return 1000 * rank + index; }

Sizes by_rank(const std::function<int(int)>& size) {
  Ints sizes;
  for (int rank = 0; rank < size_of(); ++rank) sizes.push_back(size(rank));
  return Sizes(sizes);
}

class Trial {
 public:
  Trial() {
    for (int index = 0; index < room; ++index) sent_.push_back(value(rank, index));
    out = sent_.data();
  }

  // From now on, `count` values of `source`, from its index `first`, must arrive at `place`.
  void expect(int place, int count, int source, int first = 0) {
    for (int index = 0; index < count; ++index) expected_[place + index] = value(source, first + index);
  }
  // The same for the sums over the lowest `ranks`.
  void expect_sums(int count, int ranks, int first = 0) {
    for (int index = 0; index < count; ++index)
      expected_[index] = 1000 * ranks * (ranks - 1) / 2 + ranks * (first + index);
  }
  void expect_nothing() { std::ranges::fill(expected_, -1); }

  void returned(const char* name, int code) {
    INFO(doctest::String(name));
    OK(code);
    CHECK(received_ == expected_);
    std::ranges::fill(received_, -1);
  }
  void started(const char* name, int code) {
    OK(code);
    returned(name, MPI_Wait(&request, MPI_STATUS_IGNORE));
  }
  void prepared(const char* name, int code) {
    OK(code);
    for (int round = 0; round < 2; ++round) started(name, MPI_Start(&request));
    OK(MPI_Request_free(&request));
  }

  const bool large = each_width();
  const int rank = rank_in(), size = size_of(), root = size - 1, room = 2 * size + 4;
  MPI_Request request = MPI_REQUEST_NULL;

 private:
  Ints sent_, received_ = Ints(room, -1), expected_ = received_;

 public:
  const int* out = nullptr;
  int* const in = received_.data();
};

}  // namespace

#define IN_EVERY_FORM(Name, name, ...)                                                     \
  returned(#Name, SIZED(MPI_##Name, __VA_ARGS__));                                         \
  started("I" #name, SIZED(MPI_I##name, __VA_ARGS__, &request));                           \
  prepared(#Name "_init", SIZED(MPI_##Name##_init, __VA_ARGS__, MPI_INFO_NULL, &request)); \
  expect_nothing()

TEST_CASE_FIXTURE(Trial, "barriers and broadcasts") {
  started("Ibarrier", MPI_Ibarrier(world, &request));
  prepared("Barrier_init", MPI_Barrier_init(world, MPI_INFO_NULL, &request));
  Ints own{value(root, 0), value(root, 1)};
  if (rank != root) expect(0, 2, root);
  IN_EVERY_FORM(Bcast, bcast, rank == root ? own.data() : in, 2, MPI_INT, root, world);
}

TEST_CASE_FIXTURE(Trial, "blocks of one size") {
  for (int other = 0; other < size && rank == root; ++other) expect(2 * other, 2, other);
  IN_EVERY_FORM(Gather, gather, out, 2, MPI_INT, in, 1, MPI_2INT, root, world);
  expect(0, 2, root, 2 * rank);
  IN_EVERY_FORM(Scatter, scatter, out, 2, MPI_INT, in, 1, MPI_2INT, root, world);
  for (int other = 0; other < size; ++other) expect(2 * other, 2, other);
  IN_EVERY_FORM(Allgather, allgather, out, 2, MPI_INT, in, 1, MPI_2INT, world);
  for (int other = 0; other < size; ++other) expect(2 * other, 2, other, 2 * rank);
  IN_EVERY_FORM(Alltoall, alltoall, out, 2, MPI_INT, in, 1, MPI_2INT, world);
}

TEST_CASE_FIXTURE(Trial, "blocks of many sizes, in reverse order") {
  const auto length = [](int number) { return 1 + number % 2; };
  const auto place = [&](int other) { return 2 * (root - other) + 1; };
  const Sizes lengths = by_rank(length), places = by_rank(place);
  for (int other = 0; other < size && rank == root; ++other) expect(place(other), length(other), other);
  IN_EVERY_FORM(Gatherv, gatherv, out, length(rank), MPI_INT, in, lengths, places, MPI_INT, root, world);
  expect(0, length(rank), root, place(rank));
  IN_EVERY_FORM(Scatterv, scatterv, out, lengths, places, MPI_INT, in, length(rank), MPI_INT, root, world);
  for (int other = 0; other < size; ++other) expect(place(other), length(other), other);
  IN_EVERY_FORM(Allgatherv, allgatherv, out, length(rank), MPI_INT, in, lengths, places, MPI_INT, world);

  const auto expect_exchange = [&] {
    for (int other = 0; other < size; ++other) expect(place(other), length(rank), other, 2 * rank);
  };
  const Sizes own_lengths = by_rank([&](int) { return length(rank); });
  const Sizes starts = by_rank([](int other) { return 2 * other; });
  expect_exchange();
  IN_EVERY_FORM(Alltoallv, alltoallv, out, lengths, starts, MPI_INT, in, own_lengths, places, MPI_INT, world);
  const Sizes start_bytes = by_rank([](int other) { return 8 * other; });
  const Sizes place_bytes = by_rank([&](int other) { return 4 * place(other); });
  const std::vector<MPI_Datatype> types(size, MPI_INT);
  expect_exchange();
  IN_EVERY_FORM(Alltoallw, alltoallw, out, lengths, start_bytes, types.data(), in, own_lengths, place_bytes,
                types.data(), world);
}

TEST_CASE_FIXTURE(Trial, "reductions") {
  if (rank == root) expect_sums(3, size);
  IN_EVERY_FORM(Reduce, reduce, out, in, 3, MPI_INT, MPI_SUM, root, world);
  expect_sums(3, size);
  IN_EVERY_FORM(Allreduce, allreduce, out, in, 3, MPI_INT, MPI_SUM, world);
  expect_sums(3, rank + 1);
  IN_EVERY_FORM(Scan, scan, out, in, 3, MPI_INT, MPI_SUM, world);
  if (rank > 0) expect_sums(3, rank);
  IN_EVERY_FORM(Exscan, exscan, out, in, 3, MPI_INT, MPI_SUM, world);
  expect_sums(2, size, 2 * rank);
  IN_EVERY_FORM(Reduce_scatter_block, reduce_scatter_block, out, in, 2, MPI_INT, MPI_SUM, world);
  const Sizes lengths = by_rank([](int other) { return 1 + other % 2; });
  expect_sums(1 + rank % 2, size, rank + rank / 2);
  IN_EVERY_FORM(Reduce_scatter, reduce_scatter, out, in, lengths, MPI_INT, MPI_SUM, world);
}

TEST_CASE_FIXTURE(Trial, "neighbours on a ring") {
  const int periodic = 1, below = (rank + root) % size, above = (rank + 1) % size;
  MPI_Comm ring = MPI_COMM_NULL;
  OK(MPI_Cart_create(world, 1, &size, &periodic, 0, &ring));
  expect(0, 2, below);
  expect(2, 2, above);
  IN_EVERY_FORM(Neighbor_allgather, neighbor_allgather, out, 2, MPI_INT, in, 1, MPI_2INT, ring);
  expect(0, 2, below, 2);
  expect(2, 2, above);
  IN_EVERY_FORM(Neighbor_alltoall, neighbor_alltoall, out, 2, MPI_INT, in, 1, MPI_2INT, ring);

  const Sizes pairs{2, 2}, places{3, 0};
  expect(3, 2, below);
  expect(0, 2, above);
  IN_EVERY_FORM(Neighbor_allgatherv, neighbor_allgatherv, out, 2, MPI_INT, in, pairs, places, MPI_INT, ring);
  // One value goes down, and two go up.
  const Sizes sent{1, 2}, starts{4, 1}, received{2, 1};
  expect(3, 2, below, 1);
  expect(0, 1, above, 4);
  IN_EVERY_FORM(Neighbor_alltoallv, neighbor_alltoallv, out, sent, starts, MPI_INT, in, received, places,
                MPI_INT, ring);
  const Sizes start_bytes{16, 4}, place_bytes{12, 0}, ones{1, 1};
  const MPI_Datatype ints[] = {MPI_INT, MPI_INT}, mixed[] = {MPI_2INT, MPI_INT};
  expect(3, 2, below, 1);
  expect(0, 1, above, 4);
  IN_EVERY_FORM(Neighbor_alltoallw, neighbor_alltoallw, out, sent, start_bytes, ints, in, ones, place_bytes,
                mixed, ring);
  OK(MPI_Comm_free(&ring));
}
