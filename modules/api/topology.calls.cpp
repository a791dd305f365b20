// Making grids and graphs, and asking about a grid.
module;
#include <cstddef>
#include <source_location>
#include <span>
#include <utility>
#include <vector>
module belay.api.topology;
import belay.api.boundary;
import belay.comm.topology;

namespace belay {
namespace {

const core::Communicator& communicator_of(const Comm& comm) {
  return core::object_at<core::Communicator>(detail::from_c(comm.handle()));
}

detail::Owner make_grid(const Comm& parent, const std::vector<Dimension>& given, detail::Where where) {
  return core::api_call("belay::Cartesian", where, [&](core::Engine&) {
    std::vector<int> sizes;
    sizes.reserve(given.size());
    for (const Dimension& dimension : given) sizes.push_back(dimension.size);
    core::balance_dimensions(parent.size(), sizes);
    std::vector<core::Dimension> dimensions(given.size());
    for (std::size_t each = 0; each < given.size(); ++each)
      dimensions[each] = {sizes[each], given[each].periodic};
    return detail::Owner(
        core::publish(core::create_cartesian(communicator_of(parent), std::move(dimensions))));
  });
}

detail::Owner make_graph(const Comm& parent, std::span<const int> sources, std::span<const int> destinations,
                         detail::Where where) {
  return core::api_call("belay::Graph", where, [&](core::Engine&) {
    std::vector<core::DistributedGraph::Edge> incoming, outgoing;
    for (const int source : sources) incoming.push_back({source, parent.rank()});
    for (const int destination : destinations) outgoing.push_back({parent.rank(), destination});
    return detail::Owner(
        core::publish(core::create_adjacent(communicator_of(parent), incoming, outgoing, false)));
  });
}

template <class Question>
int ask(const Cartesian& comm, detail::Where where, Question question) {
  return core::api_call("belay::Cartesian", where, [&](core::Engine&) {
    return question(core::topology_of<core::Cartesian>(communicator_of(comm)).grid);
  });
}

int checked(const core::Grid& grid, int dimension) {
  const std::size_t count = grid.dimensions().size();
  if (static_cast<std::size_t>(dimension) < count) return dimension;
  core::fail(ErrorClass::dims, "There is no dimension {}. The grid has {}, counted from 0.", dimension,
             count);
}

}  // namespace

Cartesian::Cartesian(const Comm& parent, const std::vector<Dimension>& dimensions, Where where)
    : Comm(make_grid(parent, dimensions, where), where) {}

int Cartesian::extent(int dimension, Where where) const {
  return ask(*this, where,
             [&](const core::Grid& grid) { return grid.dimensions()[checked(grid, dimension)].size; });
}

int Cartesian::coordinate(int dimension, Where where) const {
  return ask(*this, where,
             [&](const core::Grid& grid) { return grid.coordinates(rank())[checked(grid, dimension)]; });
}

int Cartesian::neighbour(int dimension, int distance, Where where) const {
  return ask(*this, where, [&](const core::Grid& grid) {
    return grid.shifted(rank(), checked(grid, dimension), distance);
  });
}

int Cartesian::rank_at(std::span<const int> coordinates, Where where) const {
  return ask(*this, where, [&](const core::Grid& grid) {
    if (coordinates.size() != grid.dimensions().size()) {
      core::fail(ErrorClass::dims, "There are {} coordinates for {} dimensions. Give one for each.",
                 coordinates.size(), grid.dimensions().size());
    }
    return grid.rank_at(coordinates);
  });
}

Graph::Graph(const Comm& parent, std::span<const int> sources, std::span<const int> destinations,
             detail::Where where)
    : Comm(make_graph(parent, sources, destinations, where), where) {}

}  // namespace belay
