// Between ranks and coordinates.
module;
#include <cstddef>
#include <span>
#include <utility>
#include <vector>
module belay.comm.grid;
import belay.base.fail;

namespace belay::core {
namespace {

// proc_null beyond an edge.
int wrapped(Dimension dimension, Count coordinate) {
  if (dimension.periodic) coordinate = (coordinate % dimension.size + dimension.size) % dimension.size;
  return coordinate >= 0 && coordinate < dimension.size ? static_cast<int>(coordinate) : proc_null;
}

}  // namespace

Grid::Grid(std::vector<Dimension> dimensions, int ranks)
    : dimensions_(std::move(dimensions)), strides_(dimensions_.size()) {
  for (std::size_t d = dimensions_.size(); d-- > 0;) {
    const int size = dimensions_[d].size;
    if (size <= 0) {
      fail(ErrorClass::dims, "Dimension {} has size {}. Sizes are positive; MPI_Dims_create chooses them.", d,
           size);
    }
    if (size > ranks / size_) {
      fail(ErrorClass::arg,
           "The grid has more places than the communicator's {} ranks. Use smaller dimensions.", ranks);
    }
    strides_[d] = std::exchange(size_, size_ * size);
  }
}

std::vector<int> Grid::coordinates(Rank rank) const {
  if (rank < 0 || rank >= size_) {
    fail(ErrorClass::rank, "There is no rank {} in a grid of {}. Ranks count from 0.", rank, size_);
  }
  std::vector<int> place(dimensions_.size());
  for (std::size_t d = 0; d < place.size(); ++d) place[d] = rank / strides_[d] % dimensions_[d].size;
  return place;
}

Rank Grid::rank_at(std::span<const int> coordinates) const {
  Rank rank = 0;
  for (std::size_t d = 0; d < dimensions_.size(); ++d) {
    const int coordinate = wrapped(dimensions_[d], coordinates[d]);
    if (coordinate == proc_null) {
      fail(ErrorClass::arg, "Coordinate {} is outside dimension {}, which is not periodic. Use 0 to {}.",
           coordinates[d], d, dimensions_[d].size - 1);
    }
    rank += coordinate * strides_[d];
  }
  return rank;
}

Rank Grid::shifted(Rank rank, int dimension, Count distance) const {
  if (dimension < 0 || dimension >= std::ssize(dimensions_)) {
    fail(ErrorClass::dims, "There is no direction {} in a grid of {} dimensions. Directions count from 0.",
         dimension, dimensions_.size());
  }
  const int here = rank / strides_[dimension] % dimensions_[dimension].size;
  const int there = wrapped(dimensions_[dimension], here + distance);
  return there == proc_null ? proc_null : rank + (there - here) * strides_[dimension];
}

}  // namespace belay::core
