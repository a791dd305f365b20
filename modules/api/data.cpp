// Which C++ types can travel, and the datatype that goes with each.
module;
#include <array>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <tuple>
#include <type_traits>
#include <utility>
export module belay.api.data;
export import belay.api.handle;
export import belay.api.members;

export namespace belay::detail {

template <class T, class... Choices>
concept OneOf = (std::same_as<T, Choices> || ...);

template <class T>
concept Real = OneOf<T, float, double, long double>;

// This and Optional are known by their shape, which spares every importer their headers.
template <class T>
concept Complex = Real<typename T::value_type> && sizeof(T) == 2 * sizeof(typename T::value_type) &&
                  requires(T z) { z.real() + z.imag(); };

template <class T>
concept Optional =
    requires(std::remove_const_t<T>& maybe) { maybe.has_value(), maybe.reset(), maybe.emplace(); };

template <class T>
concept Number = (std::integral<T> && sizeof(T) <= sizeof(std::int64_t)) || Real<T> || Complex<T>;

template <class T>
concept Scalar = Number<std::remove_const_t<T>> || std::is_enum_v<T>;

template <class T>
concept Range = !Hooked<std::remove_const_t<T>> && requires(T& range) { range.begin() != range.end(); };

template <class T>
concept Array = std::is_bounded_array_v<T> || (Range<T> && requires { std::tuple_size<T>::value; });

// A Slice or a Loan, which says for itself where its data is.
template <class T>
concept Described = requires(T& storage) { storage.described(); };

template <class T>
struct Unkeyed : std::type_identity<T> {};
template <class Key, class Value>
struct Unkeyed<std::pair<const Key, Value>> : std::type_identity<std::pair<Key, Value>> {};

template <class T>
using Item = std::iter_value_t<decltype(std::begin(std::declval<T&>()))>;

template <class T>
struct ElementOf : std::remove_const<T> {};
template <Range T>
struct ElementOf<T> : Unkeyed<Item<T>> {};
template <Described T>
struct ElementOf<T> : std::type_identity<typename T::value_type> {};

// A type's form, and a hash of its structure that does not depend on names or on kinds of container.
struct Shape {
  enum Form : std::uint8_t { fixed, variable, refused };

  [[nodiscard]] constexpr Shape then(Shape next) const {
    constexpr std::uint64_t odd = 0x9e37'79b9'7f4a'7c15;
    return {form < next.form ? next.form : form, ((hash ^ hash >> 29) + 1) * odd + next.hash};
  }

  Form form;
  std::uint64_t hash;
};

// The bytes of a value that has been encoded, and so can be received only by decoding.
enum class Encoded : unsigned char {};

enum class ScalarKind : std::uint8_t { byte, encoded, character, boolean, signed_, unsigned_, real, complex };

template <class T>
consteval ScalarKind kind_of() {
  using enum ScalarKind;
  if constexpr (OneOf<T, std::byte, Encoded>) {
    return std::same_as<T, Encoded> ? encoded : byte;
  } else if constexpr (std::is_enum_v<T>) {
    return kind_of<std::underlying_type_t<T>>();
  } else if constexpr (std::integral<T>) {
    if (OneOf<T, bool, char>) return std::same_as<T, bool> ? boolean : character;
    return std::is_signed_v<T> ? signed_ : unsigned_;
  } else {
    return Real<T> ? real : complex;
  }
}

template <class Qualified>
constexpr Shape shape_of() {
  using T = std::remove_cvref_t<Qualified>;
  if constexpr (Scalar<T>) {
    return Shape{Shape::fixed, static_cast<std::uint64_t>(kind_of<T>())}.then({Shape::fixed, sizeof(T)});
  } else if constexpr (Array<T>) {
    return Shape{Shape::fixed, 'a' + sizeof(T) / sizeof(Item<T>)}.then(shape_of<Item<T>>());
  } else if constexpr (Optional<T>) {
    return Shape{Shape::variable, '?'}.then(shape_of<typename T::value_type>());
  } else if constexpr (Range<T>) {
    return Shape{Shape::variable, '*'}.then(shape_of<Item<T>>());
  } else {
    return []<class... Member>(std::tuple<Member...>*) {
      Shape shape{sizeof...(Member) == 0 ? Shape::refused : Shape::fixed, '('};
      ((shape = shape.then(shape_of<Member>())), ...);
      return shape;
    }(static_cast<Members<T>*>(nullptr));
  }
}

}  // namespace belay::detail

export namespace belay {

// Numbers and enums, and arrays, tuples, structs, optionals and ranges of whatever is Sendable.
template <class T>
concept Sendable = detail::Described<T> || detail::shape_of<T>().form != detail::Shape::refused;

// Sendable with no container or optional inside it, so that it travels straight from its own memory.
template <class T>
concept Plain = detail::shape_of<T>().form == detail::Shape::fixed;

// What a range holds; any other value is its own one element.
template <class T>
using Element = typename detail::ElementOf<std::remove_reference_t<T>>::type;

}  // namespace belay

export namespace belay::detail {

struct Field {
  std::ptrdiff_t offset;
  std::size_t count;
  Handle type;
};

// The values are the handles of the standard ABI.
constexpr Handle scalar_type(ScalarKind kind, std::size_t size) {
  const std::uint64_t signed_of_size = 576 + 8 * std::countr_zero(size);
  switch (kind) {
    case ScalarKind::byte: return Handle{583};
    case ScalarKind::encoded: return Handle{519};
    case ScalarKind::character: return Handle{579};
    case ScalarKind::boolean: return Handle{569};
    case ScalarKind::signed_: return Handle{signed_of_size};
    case ScalarKind::unsigned_: return Handle{signed_of_size + 1};
    case ScalarKind::real: return Handle{size == sizeof(float) ? 528U : size == sizeof(double) ? 532U : 544U};
    case ScalarKind::complex: break;
  }
  return Handle{size == 2 * sizeof(float) ? 531U : size == 2 * sizeof(double) ? 535U : 549U};
}

// It lasts as long as the process.
Handle struct_type(const Field* fields, std::size_t count, std::size_t size);

template <class Whole, class Part>
std::ptrdiff_t offset_in(const Whole& whole, const Part& part) {
  return &reinterpret_cast<const char&>(part) - &reinterpret_cast<const char&>(whole);
}

template <class T>
Handle type_of();

template <class T>
Handle make_type() {
  if constexpr (Array<T>) {
    const Field all{0, sizeof(T) / sizeof(Item<T>), type_of<Item<T>>()};
    return struct_type(&all, 1, sizeof(T));
  } else {
    static T sample{};  // it may be too large for the stack
    std::array<Field, std::tuple_size_v<Members<T>>> fields{};
    auto next = fields.begin();
    for_each_member(sample, [&]<class Member>(Member& member) {
      *next++ = {offset_in(sample, member), 1, type_of<std::remove_const_t<Member>>()};
    });
    return struct_type(fields.data(), fields.size(), sizeof(T));
  }
}

template <class T>
Handle type_of() {
  if constexpr (Scalar<T>) {
    constexpr Handle type = scalar_type(kind_of<T>(), sizeof(T));
    return type;
  } else {
    static const Handle type = make_type<T>();
    return type;
  }
}

}  // namespace belay::detail
