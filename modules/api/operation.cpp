// The operations of a reduction: four that have vector kernels, and any callable.
module;
#include <array>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>
export module belay.api.operation;
export import belay.api.data;

export namespace belay::detail {

struct Operation {
  enum class Name : std::uint8_t { callable, sum, product, min, max };

  Name name = Name::callable;
  void* callable = nullptr;
  // right[i] = callable(left[i], right[i]), where neither need be aligned.
  void (*apply)(void* callable, const std::byte* left, std::byte* right, std::size_t count) = nullptr;
};

struct Sum {
  static constexpr auto name = Operation::Name::sum;
  template <class T>
  constexpr auto operator()(const T& a, const T& b) const -> decltype(a + b) {
    return a + b;
  }
};

struct Product {
  static constexpr auto name = Operation::Name::product;
  template <class T>
  constexpr auto operator()(const T& a, const T& b) const -> decltype(a * b) {
    return a * b;
  }
};

struct Min {
  static constexpr auto name = Operation::Name::min;
  template <std::totally_ordered T>
  constexpr T operator()(const T& a, const T& b) const {
    return b < a ? b : a;
  }
};

struct Max {
  static constexpr auto name = Operation::Name::max;
  template <std::totally_ordered T>
  constexpr T operator()(const T& a, const T& b) const {
    return a < b ? b : a;
  }
};

template <class T>
T load(const std::byte* place) {
  std::array<std::byte, sizeof(T)> bytes;
  std::memcpy(bytes.data(), place, sizeof(T));
  return std::bit_cast<T>(bytes);
}

// The result borrows `callable`.
template <class T, class Callable>
Operation operation_of(Callable& callable) {
  if constexpr (Number<T> && !OneOf<T, bool, char> && OneOf<Callable, Sum, Product, Min, Max>) {
    return {.name = Callable::name};
  } else {
    const auto apply = [](void* function, const std::byte* left, std::byte* right, std::size_t count) {
      for (std::size_t at = 0; at < count * sizeof(T); at += sizeof(T)) {
        const T result = (*static_cast<Callable*>(function))(load<T>(left + at), load<T>(right + at));
        std::memcpy(right + at, &result, sizeof(T));
      }
    };
    return {.callable = &callable, .apply = apply};
  }
}

}  // namespace belay::detail

export namespace belay {

// It must be associative. It need not commute: the lower rank's value is always on the left.
template <class Callable, class T>
concept Reduces = std::is_invocable_r_v<T, Callable&, T, T>;

inline constexpr detail::Sum sum;
inline constexpr detail::Product product;
inline constexpr detail::Min min;
inline constexpr detail::Max max;

}  // namespace belay
