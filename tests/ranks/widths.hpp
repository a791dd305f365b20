// Running one test case with the procedures that take an int, and again with their large-count forms.
#pragma once
#include <cstdint>
#include <initializer_list>
#include <utility>
#include <vector>
#include "ranks.hpp"

// The case that calls this runs twice, and gets each answer once.
inline bool each_width() {
  bool large = false;
  SUBCASE("int counts") {}
  SUBCASE("large counts") { large = true; }
  return large;
}

// Calls the form that the variable `large` chooses.
#define SIZED(procedure, ...) (large ? procedure##_c(__VA_ARGS__) : procedure(__VA_ARGS__))

// An array argument for either form.
class Sizes {
 public:
  explicit Sizes(std::vector<int> values)
      : narrow_(std::move(values)), wide_(narrow_.begin(), narrow_.end()) {}
  Sizes(std::initializer_list<int> values) : Sizes(std::vector<int>(values)) {}
  operator const int*() const { return narrow_.data(); }
  operator const std::int64_t*() const { return wide_.data(); }

 private:
  std::vector<int> narrow_;
  std::vector<std::int64_t> wide_;
};

// A number that one of the forms updates, from 0.
class Size {
 public:
  operator int*() { return &narrow_; }
  operator std::int64_t*() { return &wide_; }
  [[nodiscard]] std::int64_t value() const { return narrow_ + wide_; }

 private:
  int narrow_ = 0;
  std::int64_t wide_ = 0;
};
