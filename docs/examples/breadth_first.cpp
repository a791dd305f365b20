// Finds the distance of every vertex from vertex 0, one level at a time. The graph is a torus whose
// vertices are dealt out to the ranks, and no rank knows in advance who will send to it.
//
//   mpicxx -O2 breadth_first.cpp -o breadth_first && mpiexec -n 4 ./breadth_first
#include <algorithm>
#include <array>
#include <cstdio>
#include <map>
#include <utility>
#include <vector>
import belay;

namespace {

constexpr int side = 45;

std::array<int, 4> neighbours(int vertex) {
  const auto at = [](int row, int column) { return (row + side) % side * side + (column + side) % side; };
  const int row = vertex / side, column = vertex % side;
  return {at(row - 1, column), at(row + 1, column), at(row, column - 1), at(row, column + 1)};
}

int exact_distance(int vertex) {
  const auto around = [](int steps) { return std::min(steps, side - steps); };
  return around(vertex / side) + around(vertex % side);
}

int search(const belay::Comm& world) {
  const auto owner = [&](int vertex) { return vertex % world.size(); };
  std::map<int, int> distance;  // of this rank's vertices
  std::vector<int> frontier;
  if (world.rank() == owner(0)) frontier = {0}, distance[0] = 0;

  for (int level = 1; world.allreduce(frontier.size(), belay::sum) > 0; ++level) {
    std::map<int, std::vector<int>> visits;  // by owner
    for (const int vertex : std::exchange(frontier, {})) {
      for (const int next : neighbours(vertex)) visits[owner(next)].push_back(next);
    }
    for (const auto& [source, vertices] : world.sparse_alltoall(std::move(visits))) {
      for (const int vertex : vertices) {
        if (distance.emplace(vertex, level).second) frontier.push_back(vertex);
      }
    }
  }

  int exact = 0;
  for (const auto& [vertex, found] : distance) exact += found == exact_distance(vertex) ? 1 : 0;
  const bool right = world.allreduce(exact, belay::sum) == side * side;
  if (world.rank() == 0) std::printf("%d distances: %s.\n", side * side, right ? "correct" : "WRONG");
  return right ? 0 : 1;
}

}  // namespace

int main() { return belay::run(search); }
