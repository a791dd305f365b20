// Choosing a grid's dimensions: a search with bounds over the divisors, of which an int has at most 1,600.
module;
#include <algorithm>
#include <cstddef>
#include <limits>
#include <span>
#include <vector>
module belay.comm.grid;
import belay.base.fail;

namespace belay::core {
namespace {

// base^exponent, or something above every int.
Count bounded_power(Count base, std::size_t exponent) {
  Count power = 1;
  for (; exponent > 0 && power <= std::numeric_limits<int>::max(); --exponent) power *= base;
  return power;
}

class Factoring {
 public:
  Factoring(int product, std::size_t factors) {
    for (int low = 1; low <= product / low; ++low) {
      if (product % low != 0) continue;
      divisors_.push_back(low);
      if (low != product / low) divisors_.push_back(product / low);
    }
    std::sort(divisors_.begin(), divisors_.end());
    // The best list has no more factors above 1 than there are primes, and is found sooner without the ones.
    std::size_t primes = 0;
    for (int rest = product; const int divisor : std::span(divisors_).subspan(1)) {
      for (; rest % divisor == 0; rest /= divisor) ++primes;
    }
    trial_.resize(std::clamp<std::size_t>(primes, 1, factors));
    extend(0, product);
  }

  [[nodiscard]] const std::vector<int>& best() const { return best_; }

 private:
  // Tries the descending lists that could match the best so far.
  void extend(std::size_t place, int rest) {
    const std::size_t after = trial_.size() - place - 1;
    const int cap = place == 0 ? rest : std::min(rest, trial_[place - 1]);
    const auto too_small = [&](int factor) { return bounded_power(factor, after + 1) < rest; };
    for (auto factor = std::partition_point(divisors_.begin(), divisors_.end(), too_small);
         factor != divisors_.end() && *factor <= cap; ++factor) {
      if (rest % *factor != 0) continue;
      trial_[place] = *factor;
      // To do as well, every factor must be at least this. A larger one here leaves them even less.
      const Count least = std::max<Count>(trial_[0] - spread_, 1);
      if (*factor < least) continue;
      if (bounded_power(least, after) > rest / *factor) return;
      if (after > 0) {
        extend(place + 1, rest / *factor);
      } else if (trial_[0] - *factor < spread_ ||
                 std::lexicographical_compare(best_.rbegin(), best_.rend(), trial_.rbegin(), trial_.rend())) {
        best_ = trial_;
        spread_ = trial_[0] - *factor;
      }
    }
  }

  std::vector<int> divisors_;
  std::vector<int> trial_;
  std::vector<int> best_;
  Count spread_ = std::numeric_limits<int>::max();
};

}  // namespace

void balance_dimensions(int ranks, std::span<int> sizes) {
  if (ranks <= 0) fail(ErrorClass::dims, "A grid cannot have {} places. Ask for at least 1.", ranks);
  int rest = ranks;
  for (const int size : sizes) {
    if (size < 0) fail(ErrorClass::dims, "A dimension has size {}. Use 0 to have it chosen.", size);
    if (size == 0) continue;
    if (rest % size != 0) {
      fail(ErrorClass::dims, "The given dimensions do not divide {}. Set those to be chosen to 0 first.",
           ranks);
    }
    rest /= size;
  }
  const std::size_t open = std::count(sizes.begin(), sizes.end(), 0);
  if (open == 0 && rest != 1) {
    fail(ErrorClass::dims, "The given dimensions make {} places, not {}. Set those to be chosen to 0 first.",
         ranks / rest, ranks);
  }
  if (open == 0) return;

  const Factoring factoring(rest, open);
  std::size_t next = 0;
  for (int& size : sizes) {
    if (size == 0) size = next < factoring.best().size() ? factoring.best()[next++] : 1;
  }
}

}  // namespace belay::core
