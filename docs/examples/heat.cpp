// Heat spreads through a square plate whose edges are held at zero. Each rank owns a band of rows, and
// trades its outer rows with its neighbours while it works on the inner ones.
//
//   mpicxx -O2 heat.cpp -o heat && mpiexec -n 4 ./heat
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <numbers>
#include <stdexcept>
#include <utility>
#include <vector>
import belay;

namespace {

constexpr int side = 256;  // points across the inside of the plate
constexpr int steps = 500;
constexpr double rate = 0.2;  // the scheme is stable below 0.25

using Row = std::vector<double>;  // with a zero for the edge at each end

// The plate starts as two sine waves. Each keeps its shape and fades at a known rate, which gives the
// exact answer at every step.
double exact(int row, int column, int step) {
  const auto wave = [=](int down, int across) {
    const double a = down * std::numbers::pi / (side + 1), b = across * std::numbers::pi / (side + 1);
    const double fading = 1 - rate * (4 - 2 * std::cos(a) - 2 * std::cos(b));
    return std::pow(fading, step) * std::sin(a * row) * std::sin(b * column);
  };
  return 80 * wave(1, 1) + 20 * wave(9, 4);
}

void relax(const Row& above, const Row& row, const Row& below, Row& next) {
  for (int x = 1; x <= side; ++x) {
    next[x] = row[x] + rate * (above[x] + below[x] + row[x - 1] + row[x + 1] - 4 * row[x]);
  }
}

int solve(const belay::Comm& world) {
  if (world.size() > side) throw std::runtime_error("There are more ranks than rows.");
  const int rank = world.rank();
  const int up = rank > 0 ? rank - 1 : belay::nobody;
  const int down = rank + 1 < world.size() ? rank + 1 : belay::nobody;
  const int before = side * rank / world.size();
  const int rows = side * (rank + 1) / world.size() - before;

  // Rows 0 and rows + 1 are the halo: copies of the neighbours' rows, or the cold edge.
  std::vector<Row> plate(rows + 2, Row(side + 2)), next = plate;
  for (int y = 1; y <= rows; ++y) {
    for (int x = 1; x <= side; ++x) plate[y][x] = exact(before + y, x, 0);
  }

  for (int step = 0; step < steps; ++step) {
    // A request owns its buffer until wait() gives it back.
    auto from_above = world.irecv(std::move(plate.front()), {.from = up});
    auto from_below = world.irecv(std::move(plate.back()), {.from = down});
    auto to_above = world.isend(plate[1], {.to = up});
    auto to_below = world.isend(plate[rows], {.to = down});

    for (int y = 2; y < rows; ++y) relax(plate[y - 1], plate[y], plate[y + 1], next[y]);

    plate.front() = std::move(from_above).wait().value;
    plate.back() = std::move(from_below).wait().value;
    for (const int y : {1, rows}) relax(plate[y - 1], plate[y], plate[y + 1], next[y]);
    std::move(to_above).wait();
    std::move(to_below).wait();
    std::swap(plate, next);
  }

  double hottest = 0, squared_error = 0;
  for (int y = 1; y <= rows; ++y) {
    for (int x = 1; x <= side; ++x) {
      hottest = std::max(hottest, plate[y][x]);
      squared_error += std::pow(plate[y][x] - exact(before + y, x, steps), 2);
    }
  }
  hottest = world.allreduce(hottest, belay::max);
  const double error = std::sqrt(world.allreduce(squared_error, belay::sum)) / side;

  const bool right = error < 1e-9;
  if (rank == 0) {
    std::printf("%d x %d plate, %d steps, %d ranks: the hottest point is %.3f degrees.\n", side, side, steps,
                world.size(), hottest);
    std::printf("The mean error against the exact solution is %.1e: %s.\n", error,
                right ? "correct" : "WRONG");
  }
  return right ? 0 : 1;
}

}  // namespace

int main() { return belay::run(solve); }
