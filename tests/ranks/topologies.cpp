// Process topologies.
#include <array>
#include <limits>
#include <numeric>
#include <vector>
#include "ranks.hpp"

namespace {

using Pair = std::array<int, 2>;

int shape_of(MPI_Comm comm) {
  int shape = 0;
  OK(MPI_Topo_test(comm, &shape));
  return shape;
}

Pair shift(MPI_Comm comm, int direction, int distance) {
  Pair ends{};
  OK(MPI_Cart_shift(comm, direction, distance, &ends[0], &ends[1]));
  return ends;
}

int around(long distance) {
  return static_cast<int>(((rank_in() + distance) % size_of() + size_of()) % size_of());
}

}  // namespace

TEST_CASE("a grid wraps round where it is periodic, and its slices and duplicates are grids") {
  const Pair sizes{1, size_of()};
  const Pair periods{0, 7};
  MPI_Comm made = MPI_COMM_NULL;
  MPI_Comm grid = MPI_COMM_NULL;
  OK(MPI_Cart_create(MPI_COMM_WORLD, 2, sizes.data(), periods.data(), 1, &made));
  OK(MPI_Comm_dup(made, &grid));
  OK(MPI_Comm_free(&made));
  std::array<Pair, 3> got{};
  OK(MPI_Cart_get(grid, 2, got[0].data(), got[1].data(), got[2].data()));
  CHECK(got == std::array{sizes, Pair{0, 1}, Pair{0, rank_in()}});
  CHECK(shift(grid, 0, 1) == Pair{MPI_PROC_NULL, MPI_PROC_NULL});
  for (const long distance : {0, 1, -7, std::numeric_limits<int>::min(), std::numeric_limits<int>::max()}) {
    CHECK(shift(grid, 1, distance) == Pair{around(-distance), around(distance)});
  }
  int rank = -1;
  OK(MPI_Cart_rank(grid, Pair{0, -1}.data(), &rank));
  CHECK(rank == size_of() - 1);
  OK(MPI_Cart_coords(grid, rank, 2, got[0].data()));
  CHECK(got[0] == Pair{0, rank});
  FAILS(MPI_ERR_ARG, MPI_Cart_rank(grid, Pair{1, 0}.data(), &rank));
  FAILS(MPI_ERR_RANK, MPI_Cart_coords(grid, size_of(), 2, got[0].data()));
  FAILS(MPI_ERR_ARG, MPI_Cart_coords(grid, 0, 1, got[0].data()));
  FAILS(MPI_ERR_DIMS, MPI_Cart_shift(grid, 2, 1, &rank, &rank));
  FAILS(MPI_ERR_TOPOLOGY, MPI_Graph_neighbors_count(grid, 0, &rank));

  for (const Pair kept : {Pair{0, 0}, Pair{0, 1}, Pair{1, 0}}) {
    OK(MPI_Cart_sub(grid, kept.data(), &made));
    int dimensions = -1;
    OK(MPI_Cartdim_get(made, &dimensions));
    CHECK(dimensions == kept[0] + kept[1]);
    CHECK(size_of(made) == (kept[1] != 0 ? size_of() : 1));
    OK(MPI_Comm_free(&made));
  }
  OK(MPI_Comm_split(grid, 0, 0, &made));
  CHECK(shape_of(made) == MPI_UNDEFINED);
  for (MPI_Comm* comm : {&made, &grid}) OK(MPI_Comm_free(comm));
}

TEST_CASE("a grid leaves out spare ranks, and refuses impossible sizes") {
  MPI_Comm grid = MPI_COMM_NULL;
  OK(MPI_Cart_create(MPI_COMM_WORLD, 0, nullptr, nullptr, 0, &grid));
  CHECK((grid != MPI_COMM_NULL) == (rank_in() == 0));
  if (rank_in() == 0) OK(MPI_Comm_free(&grid));
  int rank = -1;
  OK(MPI_Cart_map(MPI_COMM_WORLD, 2, Pair{1, 1}.data(), Pair{}.data(), &rank));
  CHECK(rank == (rank_in() == 0 ? 0 : MPI_UNDEFINED));
  grid = MPI_COMM_SELF;
  FAILS(MPI_ERR_ARG, MPI_Cart_create(MPI_COMM_WORLD, 2, Pair{65536, 65536}.data(), Pair{}.data(), 0, &grid));
  CHECK(grid == MPI_COMM_NULL);
  FAILS(MPI_ERR_DIMS, MPI_Cart_create(MPI_COMM_WORLD, 2, Pair{1, 0}.data(), Pair{}.data(), 0, &grid));
  FAILS(MPI_ERR_TOPOLOGY, MPI_Cartdim_get(MPI_COMM_WORLD, &rank));
  Pair balanced{};
  OK(MPI_Dims_create(12, 2, balanced.data()));
  CHECK(balanced == Pair{4, 3});
  for (Pair sizes : {Pair{5, 0}, Pair{-1, 0}, Pair{2, 3}})
    FAILS(MPI_ERR_DIMS, MPI_Dims_create(12, 2, sizes.data()));
}

TEST_CASE("a graph keeps repeated edges, and fills no more than the room that it is given") {
  std::vector<int> index;
  std::vector<int> edges;
  for (int node = 0; node < size_of(); ++node) {
    edges.insert(edges.end(), {(node + 1) % size_of(), 0, 0});
    index.push_back(static_cast<int>(edges.size()));
  }
  MPI_Comm graph = MPI_COMM_NULL;
  OK(MPI_Graph_create(MPI_COMM_WORLD, size_of(), index.data(), edges.data(), 0, &graph));
  CHECK(shape_of(graph) == MPI_GRAPH);
  Pair sizes{};
  OK(MPI_Graphdims_get(graph, &sizes[0], &sizes[1]));
  CHECK(sizes == Pair{size_of(), 3 * size_of()});
  OK(MPI_Graph_neighbors_count(graph, rank_in(), &sizes[0]));
  OK(MPI_Graph_map(MPI_COMM_WORLD, size_of(), index.data(), edges.data(), &sizes[1]));
  CHECK(sizes == Pair{3, rank_in()});
  std::array neighbours{-1, -1, -1};
  OK(MPI_Graph_neighbors(graph, rank_in(), 2, neighbours.data()));
  CHECK(neighbours == std::array{around(1), 0, -1});
  std::vector<int> all(edges.size());
  OK(MPI_Graph_get(graph, 0, all.size(), nullptr, all.data()));
  CHECK(all == edges);
  OK(MPI_Comm_free(&graph));

  FAILS(MPI_ERR_ARG, MPI_Graph_create(MPI_COMM_WORLD, size_of(), index.data(), nullptr, 0, &graph));
  edges.back() = size_of();
  FAILS(MPI_ERR_ARG, MPI_Graph_create(MPI_COMM_WORLD, size_of(), index.data(), edges.data(), 0, &graph));
  OK(MPI_Graph_create(MPI_COMM_WORLD, 0, nullptr, nullptr, 0, &graph));
  CHECK(graph == MPI_COMM_NULL);
}

TEST_CASE("both ways to make a distributed graph give the same ring") {
  const int before = around(-1);
  const int after = around(1);
  const int me = rank_in();
  std::vector<int> sources(size_of());
  std::iota(sources.begin(), sources.end(), 0);
  std::vector<int> targets(sources.begin() + 1, sources.end());
  targets.push_back(0);
  const std::vector<int> degrees(size_of(), 1);
  std::array<MPI_Comm, 2> rings{};
  OK(MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 1, &before, &before, 1, &after, &me, MPI_INFO_NULL, 0,
                                    &rings[0]));
  OK(MPI_Dist_graph_create(MPI_COMM_WORLD, me == 0 ? size_of() : 0, sources.data(), degrees.data(),
                           targets.data(), me == 0 ? sources.data() : MPI_WEIGHTS_EMPTY, MPI_INFO_NULL, 0,
                           &rings[1]));
  for (MPI_Comm& ring : rings) {
    CHECK(shape_of(ring) == MPI_DIST_GRAPH);
    std::array<int, 4> got{};
    OK(MPI_Dist_graph_neighbors_count(ring, &got[0], &got[1], &got[2]));
    CHECK(got == std::array{1, 1, 1, 0});
    OK(MPI_Dist_graph_neighbors(ring, 1, &got[0], &got[1], 1, &got[2], &got[3]));
    CHECK(got == std::array{before, before, after, me});
    OK(MPI_Dist_graph_neighbors(ring, 1, &got[0], MPI_UNWEIGHTED, 1, &got[2], MPI_UNWEIGHTED));
    OK(MPI_Comm_free(&ring));
  }

  const auto ring_with = [&](int source, const int* in, const int* out) {
    return MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 1, &source, in, 1, &after, out, MPI_INFO_NULL, 0,
                                          rings.data());
  };
  const int negative = -1;
  FAILS(MPI_ERR_RANK, ring_with(size_of(), &me, &me));
  FAILS(MPI_ERR_ARG, ring_with(before, &negative, &me));
  FAILS(MPI_ERR_ARG, ring_with(before, MPI_WEIGHTS_EMPTY, &me));
  FAILS(MPI_ERR_ARG, ring_with(before, MPI_UNWEIGHTED, &me));
}
