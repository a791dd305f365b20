// Communicators whose ranks have neighbours. Making one is collective, and ranks keep their order.
module;
#include <span>
#include <vector>
export module belay.api.topology;
export import belay.api.comm;

export namespace belay {

struct Dimension {
  int size = 0;  // 0 lets Belay choose
  bool periodic = false;
};

// A grid of all the parent's ranks, in row-major order. The neighbours of a rank are the lower and then
// the upper one in each dimension.
class Cartesian : public Comm {
  using Where = detail::Where;

 public:
  Cartesian(const Comm& parent, const std::vector<Dimension>& dimensions, Where where = Where::current());

  [[nodiscard]] int extent(int dimension, Where where = Where::current()) const;
  [[nodiscard]] int coordinate(int dimension, Where where = Where::current()) const;
  // The rank at that distance from this one, or `nobody` beyond an edge.
  [[nodiscard]] int neighbour(int dimension, int distance, Where where = Where::current()) const;
  [[nodiscard]] int rank_at(std::span<const int> coordinates, Where where = Where::current()) const;
};

// A directed graph, of which each rank gives its own edges.
class Graph : public Comm {
 public:
  Graph(const Comm& parent, std::span<const int> sources, std::span<const int> destinations,
        detail::Where where = detail::Where::current());
};

}  // namespace belay
