// Process topologies. Ranks are never reordered, which the standard allows.
module;
#include <mpi.h>
#include <algorithm>
#include <cstddef>
#include <span>
#include <tuple>
#include <vector>
export module belay.abi.topologies;
export import belay.abi;
import belay.abi.communicators;
import belay.comm.topology;

namespace belay::abi {
using namespace core;

using Ints = std::span<const int>;
using Room = std::span<int>;
using Edge = DistributedGraph::Edge;

std::vector<Dimension> dimensions_of(Ints sizes, Ints periods) {
  std::vector<Dimension> dimensions(sizes.size());
  for (std::size_t d = 0; d < sizes.size(); ++d) dimensions[d] = {sizes[d], periods[d] != 0};
  return dimensions;
}

const Grid& grid_of(const Communicator& comm) { return topology_of<Cartesian>(comm).grid; }

void fill_prefix(Ints values, Room room) {
  std::copy_n(values.begin(), std::min(values.size(), room.size()), room.begin());
}

Rank rank_below(const Communicator& comm, int size) { return comm.rank() < size ? comm.rank() : undefined; }

template <class View>
bool unweighted(const Unsized<View>& weights) {
  return weights.address() == MPI_UNWEIGHTED;
}

template <class View>
View first_weights(const Unsized<View>& weights, std::size_t count) {
  if (unweighted(weights)) return {};
  if (count > 0 && weights.address() == MPI_WEIGHTS_EMPTY) {
    fail(ErrorClass::arg,
         "MPI_WEIGHTS_EMPTY stands for {} weights. Pass an array, or MPI_UNWEIGHTED on all ranks.", count);
  }
  return weights.first(count);
}

std::vector<Edge> weighed(std::vector<Edge> edges, const Unsized<Ints>& weights) {
  const Ints values = first_weights(weights, edges.size());
  for (std::size_t i = 0; i < values.size(); ++i) edges[i].weight = values[i];
  return edges;
}

}  // namespace belay::abi

export namespace belay::abi {

int topo_test(const Communicator& comm) {
  if (!comm.topology) return MPI_UNDEFINED;
  const Topology::Shape shape = comm.topology->shape;
  return shape == Cartesian::own_shape ? MPI_CART : shape == Graph::own_shape ? MPI_GRAPH : MPI_DIST_GRAPH;
}

// Grids

void dims_create(int ranks, Room sizes) { balance_dimensions(ranks, sizes); }

Ref<Communicator> cart_create(const Communicator& comm, Ints sizes, Ints periods, bool /*reorder*/) {
  return create_cartesian(comm, dimensions_of(sizes, periods));
}

Rank cart_map(const Communicator& comm, Ints sizes, Ints periods) {
  require_intra(comm);
  return rank_below(comm, Grid(dimensions_of(sizes, periods), comm.size()).size());
}

Ref<Communicator> cart_sub(const Communicator& comm, Unsized<Ints> remain) {
  const Ints kept = remain.first(grid_of(comm).dimensions().size());
  return slice_cartesian(comm, {kept.begin(), kept.end()});
}

std::size_t cartdim_get(const Communicator& comm) { return grid_of(comm).dimensions().size(); }

void cart_coords(const Communicator& comm, Rank rank, Room coordinates) {
  const std::vector<int> place = grid_of(comm).coordinates(rank);
  if (coordinates.size() < place.size()) {
    fail(ErrorClass::arg, "maxdims is {}, but the grid has {} dimensions. MPI_Cartdim_get tells how many.",
         coordinates.size(), place.size());
  }
  fill_prefix(place, coordinates);
}

void cart_get(const Communicator& comm, Room sizes, Room periods, Room coordinates) {
  cart_coords(comm, comm.rank(), coordinates);
  for (std::size_t d = 0; const Dimension dimension : grid_of(comm).dimensions()) {
    sizes[d] = dimension.size;
    periods[d++] = dimension.periodic ? 1 : 0;
  }
}

Rank cart_rank(const Communicator& comm, Unsized<Ints> coordinates) {
  return grid_of(comm).rank_at(coordinates.first(cartdim_get(comm)));
}

std::tuple<Rank, Rank> cart_shift(const Communicator& comm, int direction, Count distance) {
  const Grid& grid = grid_of(comm);
  return {grid.shifted(comm.rank(), direction, -distance), grid.shifted(comm.rank(), direction, distance)};
}

// Graphs

Ref<Communicator> graph_create(const Communicator& comm, Ints index, Unsized<Ints> edges, bool /*reorder*/) {
  return create_graph(comm, index, edges.first(0).data());
}

Rank graph_map(const Communicator& comm, Ints index, Unsized<Ints> edges) {
  return rank_below(comm, Graph(comm, index, edges.first(0).data()).size());
}

std::tuple<int, std::size_t> graphdims_get(const Communicator& comm) {
  const auto& graph = topology_of<Graph>(comm);
  return {graph.size(), graph.edges.size()};
}

void graph_get(const Communicator& comm, Room index, Room edges) {
  const auto& graph = topology_of<Graph>(comm);
  fill_prefix(graph.ends, index);
  fill_prefix(graph.edges, edges);
}

std::size_t graph_neighbors_count(const Communicator& comm, Rank rank) {
  return topology_of<Graph>(comm).neighbours(rank).size();
}

void graph_neighbors(const Communicator& comm, Rank rank, Room neighbours) {
  fill_prefix(topology_of<Graph>(comm).neighbours(rank), neighbours);
}

// Distributed graphs

Ref<Communicator> dist_graph_create_adjacent(const Communicator& comm, Ints sources,
                                             Unsized<Ints> source_weights, Ints destinations,
                                             Unsized<Ints> destination_weights, const Info& info,
                                             bool /*reorder*/) {
  std::vector<Edge> incoming;
  std::vector<Edge> outgoing;
  for (const Rank source : sources) incoming.push_back({source, comm.rank()});
  for (const Rank destination : destinations) outgoing.push_back({comm.rank(), destination});
  const bool weighted = !unweighted(source_weights) && !unweighted(destination_weights);
  const auto lost = [](Ints ranks, const Unsized<Ints>& weights) {
    return !ranks.empty() && !unweighted(weights);
  };
  if (!weighted && (lost(sources, source_weights) || lost(destinations, destination_weights))) {
    fail(ErrorClass::arg,
         "Only one list of weights is MPI_UNWEIGHTED. Use it for both, or MPI_WEIGHTS_EMPTY for no edges.");
  }
  return with_hints(create_adjacent(comm, weighed(incoming, source_weights),
                                    weighed(outgoing, destination_weights), weighted),
                    info);
}

Ref<Communicator> dist_graph_create(const Communicator& comm, Ints sources, Ints degrees,
                                    Unsized<Ints> destinations, Unsized<Ints> weights, const Info& info,
                                    bool /*reorder*/) {
  std::size_t total = 0;
  for (const int degree : degrees) total += kind::natural::in("A degree", degree);
  const Ints targets = destinations.first(total);
  std::vector<Edge> edges;
  for (std::size_t i = 0; i < sources.size(); ++i) {
    for (const Rank target : targets.subspan(edges.size(), degrees[i])) edges.push_back({sources[i], target});
  }
  return with_hints(create_distributed(comm, weighed(edges, weights), !unweighted(weights)), info);
}

std::tuple<std::size_t, std::size_t, bool> dist_graph_neighbors_count(const Communicator& comm) {
  const auto& graph = topology_of<DistributedGraph>(comm);
  return {graph.sources.size(), graph.destinations.size(), graph.weighted};
}

void dist_graph_neighbors(const Communicator& comm, Room sources, Unsized<Room> source_weights,
                          Room destinations, Unsized<Room> destination_weights) {
  const auto& graph = topology_of<DistributedGraph>(comm);
  const Room in = first_weights(source_weights, std::min(sources.size(), graph.source_weights.size()));
  const Room out =
      first_weights(destination_weights, std::min(destinations.size(), graph.destination_weights.size()));
  fill_prefix(graph.sources, sources);
  fill_prefix(graph.destinations, destinations);
  fill_prefix(graph.source_weights, in);
  fill_prefix(graph.destination_weights, out);
}

}  // namespace belay::abi
