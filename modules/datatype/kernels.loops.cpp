// Each operation is written once, on values that are scalars or vectors alike. Kernels are found
// by code and not through tables of pointers, which the loader would have to relocate at every start.
module;
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>
module belay.datatype.kernels;

namespace belay::core {
namespace {

// Vectors are passed by reference: by value, the calling convention would depend on the registers.
template <Operator Id, class V>
[[gnu::always_inline]] inline void combine(V& left, const V& right) {
  const V zero{};
  if constexpr (Id == Operator::sum) left += right;
  if constexpr (Id == Operator::prod) left *= right;
  if constexpr (Id == Operator::min) left = left < right ? left : right;
  if constexpr (Id == Operator::max) left = left > right ? left : right;
  if constexpr (Id == Operator::band) left &= right;
  if constexpr (Id == Operator::bor) left |= right;
  if constexpr (Id == Operator::bxor) left ^= right;
  if constexpr (Id == Operator::land) left = ((left != zero) & (right != zero)) ? zero + 1 : zero;
  if constexpr (Id == Operator::lor) left = (left | right) != zero ? zero + 1 : zero;
  if constexpr (Id == Operator::lxor) left = (left != zero) != (right != zero) ? zero + 1 : zero;
}

template <class T>
[[gnu::always_inline]] inline void load(T& value, const void* base, Bytes offset) {
  std::memcpy(&value, static_cast<const std::byte*>(base) + offset, sizeof value);
}

template <class T>
[[gnu::always_inline]] inline void store(const T& value, void* base, Bytes offset) {
  std::memcpy(static_cast<std::byte*>(base) + offset, &value, sizeof value);
}

// Combines whole values of V from byte `at` towards `end`, and returns where it stopped.
template <Operator Id, class V>
[[gnu::always_inline]] inline Bytes sweep(const void* left, const void* right, void* out, Bytes at,
                                          Bytes end) {
#pragma GCC unroll 1
  for (; at + Bytes{sizeof(V)} <= end; at += sizeof(V)) {
    V result;
    V operand;
    // The processor alone is late for an operand whose loads straddle lines.
    if constexpr (sizeof(V) == cache_line) __builtin_prefetch(displaced(left, at + 8 * cache_line));
    load(result, left, at);
    load(operand, right, at);
    combine<Id>(result, operand);
    store(result, out, at);
  }
  return at;
}

// The tail uses vectors of one lane: those are not promoted to int, so small integers wrap there too.
template <Operator Id, class T, int Width>
[[gnu::always_inline]] inline void sweep_vectors(const void* left, const void* right, void* out,
                                                 Count count) {
  using Wide [[gnu::vector_size(Width)]] = T;
  using Single [[gnu::vector_size(sizeof(T))]] = T;
  const Bytes end = count * Bytes{sizeof(T)};
  sweep<Id, Single>(left, right, out, sweep<Id, Wide>(left, right, out, 0, end), end);
}

// An element is `Scalars` values of T.
template <Operator Id, class T, int Scalars>
struct Loops {
  static void scalar(const void* left, const void* right, void* out, Count count) {
    sweep<Id, T>(left, right, out, 0, count * Scalars * Bytes{sizeof(T)});
  }
  static void baseline(const void* left, const void* right, void* out, Count count) {
    sweep_vectors<Id, T, 16>(left, right, out, count * Scalars);
  }
#ifdef __x86_64__
  [[gnu::target("avx2")]] static void avx2(const void* left, const void* right, void* out, Count count) {
    // Two registers a turn. With one, the speed depends on where the loop and the operands happen to lie.
    sweep_vectors<Id, T, 64>(left, right, out, count * Scalars);
  }
  [[gnu::target("avx512f,avx512bw,avx512dq")]] static void avx512(const void* left, const void* right,
                                                                  void* out, Count count) {
    sweep_vectors<Id, T, 64>(left, right, out, count * Scalars);
  }
#endif
};

template <Operator Id, class T, int Scalars = 1>
Kernel lanewise([[maybe_unused]] Vectors vectors) {
  using Choices = Loops<Id, T, Scalars>;
  if constexpr (sizeof(T) > 8 || std::is_same_v<T, _Float16> || std::is_same_v<T, long double>) {
    return Choices::scalar;
  } else {
#ifdef __x86_64__
    if (vectors == Vectors::avx512) return Choices::avx512;
    if (vectors == Vectors::avx2) return Choices::avx2;
#endif
    return Choices::baseline;
  }
}

// Each product is a statement, so that none is fused into a sum and the order of operands cannot matter.
template <class T>
void multiply_complex(const void* left, const void* right, void* out, Count count) {
  struct Complex {
    T real, imaginary;
  };
  for (Bytes at = 0; at < count * Bytes{sizeof(Complex)}; at += sizeof(Complex)) {
    Complex a;
    Complex b;
    load(a, left, at);
    load(b, right, at);
    const T reals = a.real * b.real;
    const T imaginaries = a.imaginary * b.imaginary;
    const T one_way = a.real * b.imaginary;
    const T other_way = a.imaginary * b.real;
    store(Complex{static_cast<T>(reals - imaginaries), static_cast<T>(one_way + other_way)}, out, at);
  }
}

// The better value wins, and among equals the lower index. Padding is left alone.
template <Operator Id, bool Padded, class Value, class Index>
void locate(const void* left, const void* right, void* out, Count count) {
  struct Pair {
    Value value;
    Index index;
  };
  constexpr Bytes index_at = Padded ? offsetof(Pair, index) : sizeof(Value);
  constexpr Bytes step = Padded ? sizeof(Pair) : sizeof(Value) + sizeof(Index);
  for (Bytes at = 0; at < count * step; at += step) {
    Pair a;
    Pair b;
    load(a.value, left, at);
    load(a.index, left, at + index_at);
    load(b.value, right, at);
    load(b.index, right, at + index_at);
    const bool better = Id == Operator::minloc ? a.value < b.value : a.value > b.value;
    const bool first = better | ((a.value == b.value) & (a.index < b.index));
    const Value value = first ? a.value : b.value;
    const Index index = first ? a.index : b.index;
    store(value, out, at);
    store(index, out, at + index_at);
  }
}

template <Operator Id, bool Padded = false>
Kernel pair_kernel(Predefined type) {
  switch (type) {
    case Predefined::pair_float_int: return locate<Id, Padded, float, int>;
    case Predefined::pair_double_int: return locate<Id, Padded, double, int>;
    case Predefined::pair_long_int: return locate<Id, Padded, long, int>;
    case Predefined::pair_short_int: return locate<Id, Padded, short, int>;
    case Predefined::pair_long_double_int: return locate<Id, Padded, long double, int>;
    case Predefined::pair_real: return locate<Id, Padded, float, float>;
    case Predefined::pair_double_precision: return locate<Id, Padded, double, double>;
    default: return locate<Id, Padded, int, int>;
  }
}

template <class T>
Kernel ordering_kernel(Operator id, Vectors vectors) {
  return id == Operator::min ? lanewise<Operator::min, T>(vectors) : lanewise<Operator::max, T>(vectors);
}

// Only the order depends on the sign. All else is done unsigned, which wraps and gives the same bits.
template <class Signed, class Unsigned>
Kernel integer_kernel(Operator id, const TypeFacts& type, Vectors vectors) {
  switch (id) {
    case Operator::sum: return lanewise<Operator::sum, Unsigned>(vectors);
    case Operator::prod: return lanewise<Operator::prod, Unsigned>(vectors);
    case Operator::band: return lanewise<Operator::band, Unsigned>(vectors);
    case Operator::bor: return lanewise<Operator::bor, Unsigned>(vectors);
    case Operator::bxor: return lanewise<Operator::bxor, Unsigned>(vectors);
    case Operator::land: return lanewise<Operator::land, Unsigned>(vectors);
    case Operator::lor: return lanewise<Operator::lor, Unsigned>(vectors);
    case Operator::lxor: return lanewise<Operator::lxor, Unsigned>(vectors);
    default:
      return type.encoding == Encoding::signed_integer ? ordering_kernel<Signed>(id, vectors)
                                                       : ordering_kernel<Unsigned>(id, vectors);
  }
}

template <class T>
Kernel floating_kernel(Operator id, const TypeFacts& type, Vectors vectors) {
  if (type.family == Family::complex) {
    return id == Operator::sum ? lanewise<Operator::sum, T, 2>(vectors) : multiply_complex<T>;
  }
  if (id == Operator::sum) return lanewise<Operator::sum, T>(vectors);
  return id == Operator::prod ? lanewise<Operator::prod, T>(vectors) : ordering_kernel<T>(id, vectors);
}

// The standard's table of predefined reduction operations.
bool defined(Operator id, Family family) {
  const bool integer =
      family == Family::c_integer || family == Family::fortran_integer || family == Family::multi_language;
  switch (id) {
    case Operator::min:
    case Operator::max: return integer || family == Family::floating;
    case Operator::sum:
    case Operator::prod: return integer || family == Family::floating || family == Family::complex;
    case Operator::land:
    case Operator::lor:
    case Operator::lxor:  // and on addresses, counts and offsets, which are C integers too
      return family == Family::c_integer || family == Family::multi_language || family == Family::logical;
    case Operator::band:
    case Operator::bor:
    case Operator::bxor: return integer || family == Family::byte;
    case Operator::minloc:
    case Operator::maxloc: return family == Family::pair;
    default: return false;
  }
}

}  // namespace

Vectors widest_vectors() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq")) return Vectors::avx512;
  if (__builtin_cpu_supports("avx2")) return Vectors::avx2;
#endif
  return Vectors::baseline;
}

Kernel padded_pair_kernel(Operator id, Predefined pair) {
  return id == Operator::minloc ? pair_kernel<Operator::minloc, true>(pair)
                                : pair_kernel<Operator::maxloc, true>(pair);
}

Kernel choose_kernel(Operator id, const TypeFacts& type, Vectors vectors) {
  if (!defined(id, type.family)) return nullptr;
  if (id == Operator::minloc) return pair_kernel<Operator::minloc>(type.id);
  if (id == Operator::maxloc) return pair_kernel<Operator::maxloc>(type.id);
  if (type.encoding == Encoding::extended) return floating_kernel<long double>(id, type, vectors);
  if (type.encoding == Encoding::ieee) {
    switch (type.width) {
      case 2: return floating_kernel<_Float16>(id, type, vectors);
      case 4: return floating_kernel<float>(id, type, vectors);
      case 8: return floating_kernel<double>(id, type, vectors);
      default: return floating_kernel<Quad>(id, type, vectors);
    }
  }
  switch (type.width) {
    case 1: return integer_kernel<std::int8_t, std::uint8_t>(id, type, vectors);
    case 2: return integer_kernel<std::int16_t, std::uint16_t>(id, type, vectors);
    case 4: return integer_kernel<std::int32_t, std::uint32_t>(id, type, vectors);
    case 8: return integer_kernel<std::int64_t, std::uint64_t>(id, type, vectors);
    default: return integer_kernel<__int128_t, __uint128_t>(id, type, vectors);
  }
}

}  // namespace belay::core
