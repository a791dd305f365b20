// The arithmetic of Cartesian grids, whose ranks are in row-major order.
module;
#include <span>
#include <vector>
export module belay.comm.grid;
export import belay.base.quantities;

export namespace belay::core {

struct Dimension {
  int size;
  bool periodic;
};

class Grid {
 public:
  // Raises an error unless it fits in `ranks`.
  Grid(std::vector<Dimension> dimensions, int ranks);

  [[nodiscard]] const std::vector<Dimension>& dimensions() const { return dimensions_; }
  [[nodiscard]] int size() const { return size_; }

  [[nodiscard]] std::vector<int> coordinates(Rank rank) const;
  // Coordinates wrap round in a periodic dimension.
  [[nodiscard]] Rank rank_at(std::span<const int> coordinates) const;
  // proc_null beyond an edge.
  [[nodiscard]] Rank shifted(Rank rank, int dimension, Count distance) const;

 private:
  std::vector<Dimension> dimensions_;
  std::vector<int> strides_;
  int size_ = 1;
};

// Replaces the zeros in `sizes`, largest first, so that the product is `ranks`. The largest and the
// smallest of them are as close as they can be, and among such choices the small ones are largest.
void balance_dimensions(int ranks, std::span<int> sizes);

}  // namespace belay::core
