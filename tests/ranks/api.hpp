// What the tests of `import belay;` share. They run inside a job that MPI_Init has started.
// This imports, so it is the last header to include.
#pragma once
#include <numeric>
#include <vector>
#include "ranks.hpp"
import belay;

using belay::Comm;
using belay::ErrorClass;
using Ints = std::vector<int>;

struct Particle {
  double x, y;
  int id;
  bool operator==(const Particle&) const = default;
};

constexpr int large = 300'000;  // ints: more than any transport sends eagerly

inline int next(const Comm& world) { return (world.rank() + 1) % world.size(); }
inline int previous(const Comm& world) { return (world.rank() + world.size() - 1) % world.size(); }

inline std::vector<int> counting(int first, int count) {
  std::vector<int> numbers(count);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

template <class Action>
ErrorClass error_of(Action action) {
  try {
    action();
  } catch (const belay::Error& error) {
    return error.error_class();
  }
  return ErrorClass::success;
}

#define WORLD_CASE(name, function)                      \
  static void function(const Comm& world);              \
  TEST_CASE(name) { CHECK(belay::run(function) == 0); } \
  static void function(const Comm& world)
