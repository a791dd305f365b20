// Collectives through the C interface: each procedure's arguments, and what it refuses.
// units/collectives.cpp tests the algorithms.
#include <algorithm>
#include <array>
#include <climits>
#include <numeric>
#include <vector>
#include "ranks.hpp"

namespace {

using Ints = std::vector<int>;
const MPI_Comm world = MPI_COMM_WORLD;

template <class Value>
Ints for_each_rank(Value value, int size = size_of()) {
  Ints values;
  for (int rank = 0; rank < size; ++rank) values.push_back(value(rank));
  return values;
}

int sum_below(int rank) { return rank * (rank - 1) / 2; }

// Keeps the left operand, so the result is that of the lowest rank.
void keep_left(void* in, void* inout, int* count, MPI_Datatype* /*type*/) {
  std::copy_n(static_cast<int*>(in), *count, static_cast<int*>(inout));
}

}  // namespace

TEST_CASE("rooted calls ignore what is not significant") {
  const int rank = rank_in();
  const int root = size_of() - 1;
  const bool here = rank == root;
  Ints all(size_of(), rank);
  int* const buffer = here ? all.data() : nullptr;
  const MPI_Datatype type = here ? MPI_INT : MPI_DATATYPE_NULL;
  const void* const own = here ? MPI_IN_PLACE : &rank;
  const MPI_Datatype own_type = here ? MPI_DATATYPE_NULL : MPI_INT;

  OK(MPI_Gather(own, here ? -1 : 1, own_type, buffer, here ? 1 : -1, type, root, world));
  if (here) CHECK(all == for_each_rank([](int other) { return other; }));

  const Ints ones(size_of(), 1);
  const Ints reversed = for_each_rank([&](int other) { return root - other; });
  int got = -1;
  OK(MPI_Scatterv(buffer, here ? ones.data() : nullptr, here ? reversed.data() : nullptr, type, &got, 1,
                  MPI_INT, root, world));
  CHECK(got == root - rank);

  OK(MPI_Reduce(own, buffer, 1, MPI_INT, MPI_SUM, root, world));
  if (here) CHECK(all[0] == sum_below(root));
}

TEST_CASE("large-count forms take wide arrays") {
  const int rank = rank_in();
  std::vector<MPI_Count> counts;
  std::vector<MPI_Aint> starts;
  Ints expected;
  for (int other = 0; other < size_of(); ++other) {
    counts.push_back(other);
    starts.push_back(sum_below(other));
    expected.insert(expected.end(), other, other);
  }
  const Ints own(rank, rank);
  Ints all(expected.size());
  OK(MPI_Allgatherv_c(own.data(), rank, MPI_INT, all.data(), counts.data(), starts.data(), MPI_INT, world));
  CHECK(all == expected);

  Ints part(rank);
  OK(MPI_Reduce_scatter_c(all.data(), part.data(), counts.data(), MPI_INT, MPI_SUM, world));
  CHECK(part == Ints(rank, rank * size_of()));
}

TEST_CASE("all-to-all with absolute addresses, and no type for an empty block") {
  const int rank = rank_in();
  const int next = (rank + 1) % size_of();
  const int previous = (rank + size_of() - 1) % size_of();
  int got = -1;
  std::vector<MPI_Count> out(size_of());
  std::vector<MPI_Count> in(size_of());
  std::vector<MPI_Aint> from(size_of());
  std::vector<MPI_Aint> to(size_of());
  std::vector<MPI_Datatype> types(size_of(), MPI_DATATYPE_NULL);
  out[next] = in[previous] = 1;
  types[next] = types[previous] = MPI_INT;
  OK(MPI_Get_address(&rank, &from[next]));
  OK(MPI_Get_address(&got, &to[previous]));
  OK(MPI_Alltoallw_c(MPI_BOTTOM, out.data(), from.data(), types.data(), MPI_BOTTOM, in.data(), to.data(),
                     types.data(), world));
  CHECK(got == previous);
}

TEST_CASE("scans") {
  const int rank = rank_in();
  int sum = rank;
  OK(MPI_Scan(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, world));
  CHECK(sum == sum_below(rank + 1));
  OK(MPI_Exscan(&rank, rank == 0 ? nullptr : &sum, 1, MPI_INT, MPI_SUM, world));
  CHECK(sum == sum_below(rank));
}

TEST_CASE("logical operations accept the integer types of MPI's own") {
  for (const MPI_Datatype type : {MPI_AINT, MPI_COUNT, MPI_OFFSET}) {
    MPI_Count any = rank_in() == 0 ? 1 : 0;
    OK(MPI_Allreduce(MPI_IN_PLACE, &any, 1, type, MPI_LOR, world));
    CHECK(any == 1);
  }
}

TEST_CASE("a long vector of pairs with gaps") {
  struct Pair {
    double value;
    int rank;
  };
  const int size = size_of();
  std::vector<Pair> pairs(100000);
  const int rank = rank_in();
  for (int index = 0; auto& pair : pairs) pair = {index++ % size == rank ? 1.0 : 0.0, rank};
  OK(MPI_Allreduce(MPI_IN_PLACE, pairs.data(), static_cast<int>(pairs.size()), MPI_DOUBLE_INT, MPI_MAXLOC,
                   world));
  int index = 0;
  CHECK(std::ranges::all_of(pairs,
                            [&](Pair pair) { return pair.value == 1.0 && pair.rank == index++ % size; }));
}

TEST_CASE("the communicator, datatype and operation of a call can be freed before it is complete") {
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Op op = MPI_OP_NULL;
  OK(MPI_Comm_dup(world, &comm));
  OK(MPI_Type_contiguous(1, MPI_INT, &type));
  OK(MPI_Type_commit(&type));
  OK(MPI_Op_create(keep_left, 0, &op));
  Ints own(50000, rank_in() + 7);
  Ints once(own.size());
  Ints again(own.size());
  const int count = static_cast<int>(own.size());
  std::array<MPI_Request, 2> requests{};
  OK(MPI_Iallreduce(own.data(), once.data(), count, type, op, comm, &requests[0]));
  OK(MPI_Allreduce_init(own.data(), again.data(), count, type, op, comm, MPI_INFO_NULL, &requests[1]));
  OK(MPI_Comm_free(&comm));
  OK(MPI_Type_free(&type));
  OK(MPI_Op_free(&op));
  for (const int lowest : {7, 8}) {
    OK(MPI_Start(&requests[1]));
    OK(MPI_Waitall(2, requests.data(), MPI_STATUSES_IGNORE));
    CHECK((once == Ints(count, 7) && again == Ints(count, lowest)));
    own.assign(count, rank_in() + 8);
  }
  OK(MPI_Request_free(&requests[1]));
}

TEST_CASE("intercommunicators") {
  if (size_of() == 1) return;
  const int rank = rank_in();
  const int side = rank % 2;
  MPI_Comm half = MPI_COMM_NULL;
  MPI_Comm both = MPI_COMM_NULL;
  OK(MPI_Comm_split(world, side, 0, &half));
  OK(MPI_Intercomm_create(half, 0, world, 1 - side, 0, &both));
  OK(MPI_Comm_set_errhandler(both, MPI_ERRORS_RETURN));
  const Ints others = for_each_rank([&](int other) { return 2 * other + 1 - side; }, (size_of() + side) / 2);

  Ints all(others.size());
  OK(MPI_Allgather(&rank, 1, MPI_INT, all.data(), 1, MPI_INT, both));
  CHECK(all == others);

  int sum = -1;
  const int root = side == 1 ? 0 : rank == 0 ? MPI_ROOT : MPI_PROC_NULL;
  OK(MPI_Reduce(side == 1 ? &rank : nullptr, rank == 0 ? &sum : nullptr, 1, MPI_INT, MPI_SUM, root, both));
  if (rank == 0) CHECK(sum == std::accumulate(others.begin(), others.end(), 0));

  FAILS(MPI_ERR_BUFFER, MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, both));
  FAILS(MPI_ERR_COMM, MPI_Scan(&rank, &sum, 1, MPI_INT, MPI_SUM, both));
  OK(MPI_Comm_free(&both));
  OK(MPI_Comm_free(&half));
}

TEST_CASE("what goes down a dimension arrives from above, even if both neighbours are one rank") {
  const int rank = rank_in();
  const int size = size_of();
  const std::array dimensions{size, 1, 1};
  const std::array periodic{1, 1, 0};
  MPI_Comm grid = MPI_COMM_NULL;
  OK(MPI_Cart_create(world, 3, dimensions.data(), periodic.data(), 0, &grid));
  const Ints out = for_each_rank([&](int block) { return 10 * rank + block; }, 6);
  Ints in(6, -1);
  OK(MPI_Neighbor_alltoall(out.data(), 1, MPI_INT, in.data(), 1, MPI_INT, grid));
  CHECK(in == Ints{(rank + size - 1) % size * 10 + 1, (rank + 1) % size * 10, 10 * rank + 3, 10 * rank + 2,
                   -1, -1});
  FAILS(MPI_ERR_BUFFER, MPI_Neighbor_alltoall(MPI_IN_PLACE, 1, MPI_INT, in.data(), 1, MPI_INT, grid));
  OK(MPI_Comm_free(&grid));
}

TEST_CASE("a graph with repeated edges, in which some ranks have nothing to receive") {
  const int rank = rank_in();
  const Ints sources = for_each_rank([](int edge) { return edge / 2; }, rank == 0 ? 2 * size_of() : 0);
  const std::array destinations{0, 0};
  MPI_Comm star = MPI_COMM_NULL;
  OK(MPI_Dist_graph_create_adjacent(world, static_cast<int>(sources.size()), sources.data(), MPI_UNWEIGHTED,
                                    2, destinations.data(), MPI_UNWEIGHTED, MPI_INFO_NULL, 0, &star));
  Ints in(sources.size());
  const Ints ones(in.size(), 1);
  const Ints edges = for_each_rank([](int edge) { return edge; }, static_cast<int>(in.size()));
  OK(MPI_Neighbor_allgatherv(&rank, 1, MPI_INT, in.data(), ones.data(), edges.data(), MPI_INT, star));
  CHECK(in == sources);

  const std::array out{2 * rank, 2 * rank + 1};
  MPI_Request request = MPI_REQUEST_NULL;
  OK(MPI_Ineighbor_alltoall(out.data(), 1, MPI_INT, in.data(), 1, MPI_INT, star, &request));
  OK(MPI_Comm_free(&star));
  OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
  CHECK(in == edges);
}

TEST_CASE("bad arguments are refused before any message is sent") {
  const int rank = rank_in();
  Ints a(2 * size_of());
  Ints b(2 * size_of());
  const Ints ones(size_of(), 1);
  const Ints negative(size_of(), -1);
  FAILS(MPI_ERR_ROOT, MPI_Bcast(a.data(), 1, MPI_INT, size_of(), world));
  FAILS(MPI_ERR_ROOT, MPI_Bcast(a.data(), 1, MPI_INT, MPI_ROOT, world));
  FAILS(MPI_ERR_BUFFER, MPI_Bcast(MPI_IN_PLACE, 1, MPI_INT, 0, world));
  FAILS(MPI_ERR_BUFFER, MPI_Allreduce(a.data(), a.data() + 1, 2, MPI_INT, MPI_SUM, world));
  FAILS(MPI_ERR_BUFFER, MPI_Allreduce(a.data(), nullptr, 1, MPI_INT, MPI_SUM, world));
  FAILS(MPI_ERR_BUFFER, MPI_Allreduce(a.data(), MPI_IN_PLACE, 1, MPI_INT, MPI_SUM, world));
  FAILS(MPI_ERR_OP, MPI_Allreduce(a.data(), b.data(), 1, MPI_FLOAT, MPI_BXOR, world));
  FAILS(MPI_ERR_BUFFER, MPI_Allgather(&a[rank], 1, MPI_INT, a.data(), 1, MPI_INT, world));
  FAILS(MPI_ERR_COUNT, MPI_Alltoall(a.data(), -1, MPI_INT, b.data(), 1, MPI_INT, world));
  FAILS(MPI_ERR_COUNT, MPI_Alltoall_c(a.data(), LLONG_MAX, MPI_INT, b.data(), 1, MPI_INT, world));
  FAILS(MPI_ERR_COUNT, MPI_Reduce_scatter(a.data(), b.data(), negative.data(), MPI_INT, MPI_SUM, world));
  FAILS(MPI_ERR_ARG, MPI_Allgatherv(a.data(), 1, MPI_INT, b.data(), ones.data(), nullptr, MPI_INT, world));
  FAILS(MPI_ERR_TYPE,
        MPI_Allgatherv(a.data(), 1, MPI_INT, b.data(), ones.data(), ones.data(), MPI_DATATYPE_NULL, world));
  FAILS(MPI_ERR_TOPOLOGY, MPI_Neighbor_allgather(a.data(), 1, MPI_INT, b.data(), 1, MPI_INT, world));
  if (rank > 0) {
    FAILS(MPI_ERR_BUFFER, MPI_Reduce(MPI_IN_PLACE, b.data(), 1, MPI_INT, MPI_SUM, 0, world));
    FAILS(MPI_ERR_BUFFER, MPI_Scatter(a.data(), 1, MPI_INT, MPI_IN_PLACE, 1, MPI_INT, 0, world));
  }
  OK(MPI_Barrier(world));
}

TEST_CASE("a broadcast of another size is an error on every rank that it would leave wrong") {
  Ints values(3);
  const bool root = rank_in() == 0;
  FAILS(root ? MPI_SUCCESS : MPI_ERR_COUNT, MPI_Bcast(values.data(), root ? 1 : 2, MPI_INT, 0, world));
  FAILS(root ? MPI_SUCCESS : MPI_ERR_TRUNCATE, MPI_Bcast(values.data(), root ? 3 : 2, MPI_INT, 0, world));
  FAILS(MPI_ERR_TRUNCATE, MPI_Allgather(values.data(), 2, MPI_INT, &values[2], 1, MPI_INT, MPI_COMM_SELF));
}
