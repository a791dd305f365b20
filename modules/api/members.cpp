// Taking a struct, a tuple or a user's class apart into its members.
module;
#include <tuple>
#include <type_traits>
#include <utility>
export module belay.api.members;

// C++20 has no packs in structured bindings, so each number of members needs its own.
// clang-format off
#define BELAY_1(each) each(a)
#define BELAY_2(each) BELAY_1(each), each(b)
#define BELAY_3(each) BELAY_2(each), each(c)
#define BELAY_4(each) BELAY_3(each), each(d)
#define BELAY_5(each) BELAY_4(each), each(e)
#define BELAY_6(each) BELAY_5(each), each(f)
#define BELAY_7(each) BELAY_6(each), each(g)
#define BELAY_8(each) BELAY_7(each), each(h)
#define BELAY_9(each) BELAY_8(each), each(i)
#define BELAY_10(each) BELAY_9(each), each(j)
#define BELAY_11(each) BELAY_10(each), each(k)
#define BELAY_12(each) BELAY_11(each), each(l)
#define BELAY_13(each) BELAY_12(each), each(m)
#define BELAY_14(each) BELAY_13(each), each(n)
#define BELAY_15(each) BELAY_14(each), each(o)
#define BELAY_16(each) BELAY_15(each), each(p)
#define BELAY_BRACES(name) {}
#define BELAY_NAME(name) name
// Empty braces initialise exactly one member, even if it is an array.
#define BELAY_TRY(count)                                              \
  else if constexpr (requires { T{BELAY_##count(BELAY_BRACES)}; }) {  \
    auto& [BELAY_##count(BELAY_NAME)] = value;                        \
    return std::tie(BELAY_##count(BELAY_NAME));                       \
  }
// clang-format on

export namespace belay::detail {

template <class T>
concept Hooked = requires(T& value) { belay_members(value); };

template <class T>
struct AnyBase {
  template <class Base>
    requires std::is_base_of_v<Base, T>
  operator Base() const;
};

// A tuple of references, which is empty if the members cannot be found.
// NOLINTBEGIN(bugprone-branch-clone): there are two ways to find none
template <class T>
auto members_of(T& value) {
  if constexpr (Hooked<T>) {
    return belay_members(value);
  } else if constexpr (requires { std::tuple_size<T>::value; }) {
    return std::apply([](auto&... members) { return std::tie(members...); }, value);
  } else if constexpr (
      !std::is_class_v<T> || !std::is_aggregate_v<T> || requires { T{AnyBase<T>()}; } ||
      requires { T{BELAY_16(BELAY_BRACES), {}}; }) {
    return std::tuple();
  }
  // clang-format off
  BELAY_TRY(16) BELAY_TRY(15) BELAY_TRY(14) BELAY_TRY(13) BELAY_TRY(12) BELAY_TRY(11) BELAY_TRY(10) BELAY_TRY(9)
  BELAY_TRY(8) BELAY_TRY(7) BELAY_TRY(6) BELAY_TRY(5) BELAY_TRY(4) BELAY_TRY(3) BELAY_TRY(2) BELAY_TRY(1)
  else return std::tuple();
  // clang-format on
}
// NOLINTEND(bugprone-branch-clone)

template <class T>
using Members = decltype(members_of(std::declval<T&>()));

// A class need write only one hook, so a constant object is taken apart as if it were not.
template <class T, class Visit>
void for_each_member(T& value, Visit visit) {
  std::apply([&](auto&... members) { (visit(members), ...); },
             members_of(const_cast<std::remove_const_t<T>&>(value)));
}

}  // namespace belay::detail
