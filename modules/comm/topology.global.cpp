// The topologies that every rank describes in full: grids and graphs.
module;
#include <cstddef>
#include <span>
#include <utility>
#include <vector>
module belay.comm.topology;
import belay.base.fail;
import belay.comm.constructors;

namespace belay::core {

Cartesian::Cartesian(Grid whole, Rank rank) : Topology(own_shape), grid(std::move(whole)) {
  for (int dimension = 0; dimension < std::ssize(grid.dimensions()); ++dimension) {
    for (const int step : {-1, 1}) sources.push_back(grid.shifted(rank, dimension, step));
  }
  destinations = sources;
}

Ref<Communicator> create_cartesian(const Communicator& parent, std::vector<Dimension> dimensions) {
  require_intra(parent);
  Grid grid(std::move(dimensions), parent.size());
  Ref<Communicator> child = first_ranks(parent, grid.size());
  if (child) child->topology = make<Cartesian>(std::move(grid), child->rank());
  return child;
}

Ref<Communicator> slice_cartesian(const Communicator& parent, const std::vector<bool>& kept) {
  const Grid& whole = topology_of<Cartesian>(parent).grid;
  std::vector<int> corner = whole.coordinates(parent.rank());
  std::vector<Dimension> dimensions;
  for (std::size_t d = 0; d < corner.size(); ++d) {
    if (!kept[d]) continue;
    dimensions.push_back(whole.dimensions()[d]);
    corner[d] = 0;
  }
  Ref<Communicator> child = split(parent, whole.rank_at(corner), 0);
  child->topology = make<Cartesian>(Grid(std::move(dimensions), child->size()), child->rank());
  return child;
}

Graph::Graph(const Communicator& parent, std::span<const int> node_ends, const Rank* all_edges)
    : Topology(own_shape), ends(node_ends.begin(), node_ends.end()) {
  require_intra(parent);
  if (size() > parent.size()) {
    fail(ErrorClass::arg, "The graph has {} nodes, but the communicator only {} ranks.", size(),
         parent.size());
  }
  int count = 0;
  for (const int end : ends) {
    if (end < count) {
      fail(ErrorClass::arg, "The index falls from {} to {}. It is the running total of the degrees.", count,
           end);
    }
    count = end;
  }
  if (count > 0 && all_edges == nullptr)
    fail(ErrorClass::arg, "The index counts {} edges, but their array is null.", count);
  edges.assign(all_edges, all_edges + count);
  for (const Rank node : edges) {
    if (node < 0 || node >= size()) {
      fail(ErrorClass::arg, "An edge leads to node {} in a graph of {}. Nodes count from 0.", node, size());
    }
  }
  if (parent.rank() >= size()) return;
  const std::span<const Rank> own = neighbours(parent.rank());
  sources.assign(own.begin(), own.end());
  destinations = sources;
}

std::span<const Rank> Graph::neighbours(Rank node) const {
  if (node < 0 || node >= size()) {
    fail(ErrorClass::rank, "There is no rank {} in a graph of {}. Ranks count from 0.", node, size());
  }
  return {edges.data() + (node == 0 ? 0 : ends[node - 1]), edges.data() + ends[node]};
}

Ref<Communicator> create_graph(const Communicator& parent, std::span<const int> ends, const Rank* edges) {
  auto graph = make<Graph>(parent, ends, edges);
  Ref<Communicator> child = first_ranks(parent, graph->size());
  if (child) child->topology = std::move(graph);
  return child;
}

}  // namespace belay::core
