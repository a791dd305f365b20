// The three kinds of process topology. Ranks keep their order in each.
module;
#include <optional>
#include <span>
#include <string_view>
#include <vector>
export module belay.comm.topology;
export import belay.comm.communicator;
export import belay.comm.grid;
import belay.base.fail;

export namespace belay::core {

class Cartesian : public Topology {
 public:
  static constexpr Shape own_shape = Shape::cartesian;
  static constexpr std::string_view maker = "MPI_Cart_create";

  Cartesian(Grid whole, Rank rank);

  const Grid grid;
};

// A graph that every rank knows in full.
class Graph : public Topology {
 public:
  static constexpr Shape own_shape = Shape::graph;
  static constexpr std::string_view maker = "MPI_Graph_create";

  // `node_ends` says where each node's neighbours end in `all_edges`. Raises an error unless it is a
  // graph that fits in `parent`.
  Graph(const Communicator& parent, std::span<const int> node_ends, const Rank* all_edges);

  [[nodiscard]] int size() const { return static_cast<int>(ends.size()); }
  [[nodiscard]] std::span<const Rank> neighbours(Rank node) const;

  std::vector<int> ends;
  std::vector<Rank> edges;
};

class DistributedGraph : public Topology {
 public:
  static constexpr Shape own_shape = Shape::distributed_graph;
  static constexpr std::string_view maker = "MPI_Dist_graph_create";

  explicit DistributedGraph(bool has_weights) : Topology(own_shape), weighted(has_weights) {}

  struct Edge {
    Rank from;
    Rank to;
    int weight = 0;
  };
  void add_incoming(Edge edge);
  void add_outgoing(Edge edge);

  const bool weighted;
  std::vector<int> source_weights;
  std::vector<int> destination_weights;
};

// Raises MPI_ERR_TOPOLOGY unless the communicator has one of this kind.
template <class Wanted>
const Wanted& topology_of(const Communicator& communicator) {
  if (!communicator.topology || communicator.topology->shape != Wanted::own_shape) {
    fail(ErrorClass::topology, "The call needs a communicator from {}, and was given {}.", Wanted::maker,
         communicator.describe());
  }
  return static_cast<const Wanted&>(*communicator.topology);
}

// These are collective. The first two give null to ranks beyond the grid or the graph.
Ref<Communicator> create_cartesian(const Communicator& parent, std::vector<Dimension> dimensions);
Ref<Communicator> create_graph(const Communicator& parent, std::span<const int> ends, const Rank* edges);
// The grids that remain when only the dimensions marked in `kept` vary.
Ref<Communicator> slice_cartesian(const Communicator& parent, const std::vector<bool>& kept);

using Edges = std::span<const DistributedGraph::Edge>;
// Each rank gives its own edges.
Ref<Communicator> create_adjacent(const Communicator& parent, Edges incoming, Edges outgoing, bool weighted);
// Any rank gives any edges. A rank's neighbours are in the order of the ranks that gave them.
Ref<Communicator> create_distributed(const Communicator& parent, Edges edges, bool weighted);

}  // namespace belay::core
