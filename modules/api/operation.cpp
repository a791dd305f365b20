// The operations of a reduction: those that have vector kernels, and any callable.
module;
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>
export module belay.api.operation;
export import belay.api.data;

export namespace belay::detail {

// The values are the handles of the standard ABI.
enum class Operator : std::uint8_t {
  callable = 32,
  sum,
  min,
  max,
  product,
  all_bits = 40,
  any_bits,
  odd_bits,
  replace = 60,
  no_op
};

struct Operation {
  Operator name = Operator::callable;
  void* callable = nullptr;
  // right[i] = callable(left[i], right[i]), where neither need be aligned.
  void (*apply)(void* callable, const std::byte* left, std::byte* right, std::size_t count) = nullptr;
  // A nonblocking call moves the callable to the heap with the first, and ends it with the second.
  void* (*keep)(void* callable) = nullptr;
  void (*destroy)(void* kept) = nullptr;
};

template <Operator which>
struct Named {
  static constexpr Operator name = which;

  // Whether the engine has a kernel for T.
  template <class T>
  static constexpr bool built_in =
      Number<T> && !OneOf<T, bool, char> &&
      (which == Operator::sum || which == Operator::product || which == Operator::replace ||
       std::integral<T> || (Real<T> && which < Operator::all_bits));

  // clang-format off
  template <class T> requires(which == Operator::sum)
  constexpr auto operator()(const T& a, const T& b) const -> decltype(a + b) { return a + b; }
  template <class T> requires(which == Operator::product)
  constexpr auto operator()(const T& a, const T& b) const -> decltype(a * b) { return a * b; }
  template <std::totally_ordered T> requires(which == Operator::min)
  constexpr T operator()(const T& a, const T& b) const { return b < a ? b : a; }
  template <std::totally_ordered T> requires(which == Operator::max)
  constexpr T operator()(const T& a, const T& b) const { return a < b ? b : a; }
  template <std::integral T> requires(which == Operator::all_bits)
  constexpr T operator()(T a, T b) const { return a & b; }
  template <std::integral T> requires(which == Operator::any_bits)
  constexpr T operator()(T a, T b) const { return a | b; }
  template <std::integral T> requires(which == Operator::odd_bits)
  constexpr T operator()(T a, T b) const { return a ^ b; }
  // clang-format on
};

template <class Callable, class T>
concept BuiltIn = std::same_as<Callable, Named<Callable::name>> && Callable::template built_in<T>;

// The engine's temporary buffers have no room for padding at their ends, so values move scalar by scalar.
template <class T, class Visit>
void for_each_scalar(T& value, Visit visit) {
  if constexpr (Scalar<T>) {
    visit(value);
  } else if constexpr (Array<T>) {
    for (auto& item : value) for_each_scalar(item, visit);
  } else {
    for_each_member(value, [&](auto& member) { for_each_scalar(member, visit); });
  }
}

template <class T>
T load(const std::byte* place) {
  T value{};
  for_each_scalar(value,
                  [&](auto& part) { std::memcpy(&part, place + offset_in(value, part), sizeof part); });
  return value;
}

template <class T>
void store(std::byte* place, T value) {
  for_each_scalar(value,
                  [&](auto& part) { std::memcpy(place + offset_in(value, part), &part, sizeof part); });
}

// The result borrows `callable`.
template <class T, class Callable>
constexpr Operation operation_of(Callable& callable) {
  constexpr bool combines = std::is_invocable_r_v<T, Callable&, T, T>;
  static_assert(combines, "belay: the operation must combine two elements into one of the same type.");
  if constexpr (BuiltIn<Callable, T>) {
    return {.name = Callable::name};
  } else if constexpr (combines && Plain<T>) {
    const auto apply = [](void* function, const std::byte* left, std::byte* right, std::size_t count) {
      for (std::size_t at = 0; at < count * sizeof(T); at += sizeof(T)) {
        store<T>(right + at, (*static_cast<Callable*>(function))(load<T>(left + at), load<T>(right + at)));
      }
    };
    return {
        .callable = &callable,
        .apply = apply,
        .keep = [](void* given) -> void* { return new Callable(std::move(*static_cast<Callable*>(given))); },
        .destroy = [](void* kept) { delete static_cast<Callable*>(kept); }};
  } else {
    return {};
  }
}

}  // namespace belay::detail

export namespace belay {

inline constexpr detail::Named<detail::Operator::sum> sum;
inline constexpr detail::Named<detail::Operator::product> product;
inline constexpr detail::Named<detail::Operator::min> min;
inline constexpr detail::Named<detail::Operator::max> max;
inline constexpr detail::Named<detail::Operator::all_bits> bit_and;
inline constexpr detail::Named<detail::Operator::any_bits> bit_or;
inline constexpr detail::Named<detail::Operator::odd_bits> bit_xor;
// For windows alone.
inline constexpr detail::Named<detail::Operator::replace> replace;

}  // namespace belay
