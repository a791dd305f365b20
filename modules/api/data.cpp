// Which C++ types can travel, and how the library sees one.
module;
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <type_traits>
export module belay.api.data;

export namespace belay::detail {

// An element is `size` bytes of scalars that are each `width` bytes wide.
struct Layout {
  enum class Scalar : std::uint8_t {
    byte,
    character,
    boolean,
    signed_integer,
    unsigned_integer,
    real,
    complex
  };

  Scalar scalar;
  std::size_t width;
  std::size_t size;
};

// Elements in a row.
struct View {
  void* base;
  std::size_t count;
  Layout layout;
};

// Where a message goes once its length is known. `fit` resizes the object, if its type allows that.
struct Destination {
  void* object;
  View (*fit)(void* object, std::size_t count);
  Layout layout;
};

template <class T>
concept Contiguous = requires(T& range) {
  { range.data() } -> std::same_as<typename T::value_type*>;
  { range.size() } -> std::same_as<std::size_t>;
};

template <class T, class... Choices>
concept OneOf = (std::same_as<T, Choices> || ...);

template <class T>
concept Real = OneOf<T, float, double, long double>;

// Known by its shape, which spares every importer the cost of <complex>.
template <class T>
concept Complex = Real<typename T::value_type> && sizeof(T) == 2 * sizeof(typename T::value_type) &&
                  requires(T z) { z.real() + z.imag(); };

// The standard's numbers. The wider and narrower ones of some compilers travel as bytes.
template <class T>
concept Number = (std::integral<T> && sizeof(T) <= sizeof(std::int64_t)) || Real<T> || Complex<T>;

template <class T>
inline constexpr bool is_array = false;
template <class T, std::size_t N>
inline constexpr bool is_array<std::array<T, N>> = true;

// A view such as std::span can be copied byte by byte too, but its bytes are an address.
template <class T>
consteval bool is_element() {
  if constexpr (is_array<T>) {
    return is_element<typename T::value_type>();
  } else {
    return std::is_arithmetic_v<T> || std::is_enum_v<T> || Complex<T> ||
           (std::is_class_v<T> && std::is_aggregate_v<T> && std::is_trivially_copyable_v<T>);
  }
}

template <class T>
concept Resizable =
    Contiguous<T> && is_element<typename T::value_type>() && requires(T& range) { range.resize(0); };

template <class T>
struct ElementOf {
  using type = T;
};
template <class T>
  requires is_array<T> || Resizable<T>
struct ElementOf<T> {
  using type = typename T::value_type;
};

}  // namespace belay::detail

export namespace belay {

// A number, an enum, a plain struct, or a std::array, std::vector or std::string of those.
// A struct travels as its bytes, so a pointer inside it means nothing to the receiver.
template <class T>
concept Sendable = !std::is_const_v<T> && (detail::is_element<T>() || detail::Resizable<T>);

// What a container holds; any other value is its own one element.
template <class T>
using Element = typename detail::ElementOf<T>::type;

}  // namespace belay

export namespace belay::detail {

template <class T>
consteval Layout layout_of() {
  using enum Layout::Scalar;
  if constexpr (std::is_enum_v<T>) {
    return layout_of<std::underlying_type_t<T>>();
  } else if constexpr (is_array<T>) {
    const Layout inner = layout_of<typename T::value_type>();
    return {inner.scalar, inner.width, sizeof(T)};
  } else if constexpr (Number<T>) {
    const Layout::Scalar scalar = Complex<T>              ? complex
                                  : Real<T>               ? real
                                  : std::same_as<T, bool> ? boolean
                                  : std::same_as<T, char> ? character
                                  : std::is_signed_v<T>   ? signed_integer
                                                          : unsigned_integer;
    return {scalar, sizeof(T), sizeof(T)};
  } else {
    return {byte, 1, sizeof(T)};
  }
}

// The library does not write through the view of something that is being sent.
template <Sendable T>
View view_of(const T& value) {
  constexpr Layout layout = layout_of<Element<T>>();
  if constexpr (std::same_as<Element<T>, T>) {
    return {const_cast<T*>(&value), 1, layout};
  } else {
    return {const_cast<Element<T>*>(value.data()), value.size(), layout};
  }
}

template <Sendable T>
Destination destination_of(T& value) {
  const auto fit = [](void* object, [[maybe_unused]] std::size_t count) {
    T& target = *static_cast<T*>(object);
    if constexpr (Resizable<T>) target.resize(count);
    return view_of(target);
  };
  return {&value, fit, layout_of<Element<T>>()};
}

}  // namespace belay::detail
