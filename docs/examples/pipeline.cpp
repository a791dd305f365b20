// Lines of text pass round a ring of ranks, and each rank adds a word. Rank 0 both feeds the ring and
// drains it, in two coroutines that the engine resumes as their messages move.
//
//   mpicxx -O2 pipeline.cpp -o pipeline && mpiexec -n 4 ./pipeline
#include <coroutine>
#include <cstdio>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>
import belay;

namespace {

constexpr int lines = 100;

using Line = std::optional<std::vector<std::string>>;  // an empty one ends the stream

belay::Task<> feed(const belay::Comm& world) {
  const belay::To next{.to = 1 % world.size()};
  for (int number = 0; number < lines; ++number) {
    co_await world.isend(Line(std::vector{std::to_string(number)}), next);
  }
  co_await world.isend(Line(), next);
}

belay::Task<> stage(const belay::Comm& world) {
  for (bool more = true; more;) {
    Line line = (co_await world.irecv<Line>({.from = world.rank() - 1})).value;
    more = line.has_value();
    if (more) line->push_back("rank " + std::to_string(world.rank()));
    co_await world.isend(std::move(line), {.to = (world.rank() + 1) % world.size()});
  }
}

belay::Task<int> count_whole_lines(const belay::Comm& world) {
  int whole = 0;
  while (const Line line = (co_await world.irecv<Line>({.from = world.size() - 1})).value) {
    if (line->front() == std::to_string(whole) && std::ssize(*line) == world.size()) ++whole;
  }
  co_return whole;
}

int pipeline(const belay::Comm& world) {
  if (world.rank() > 0) {
    stage(world).wait();
    return 0;
  }
  const auto [whole, fed] = belay::wait_all(count_whole_lines(world), feed(world));
  std::printf("%d lines through %d ranks: %s.\n", whole, world.size(), whole == lines ? "correct" : "WRONG");
  return whole == lines ? 0 : 1;
}

}  // namespace

int main() { return belay::run(pipeline); }
