// The types that C++ can send, and the errors of a message.
#include <algorithm>
#include <array>
#include <climits>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <numeric>
#include <optional>
#include <range/v3/view/stride.hpp>
#include <ranges>
#include <source_location>
#include <span>
#include <string>
#include <tuple>
#include <utility>
#include <vector>
#include "api.hpp"
import belay;

namespace {

struct Record {
  std::string name;
  short codes[3];
  std::optional<Particle> last;
  std::map<int, std::vector<bool>> flags;
  bool operator==(const Record&) const = default;
};
class Point {
 public:
  Point() = default;
  Point(int x, double y) : x_(x), y_(y) {}
  bool operator==(const Point&) const = default;

 private:
  friend auto belay_members(Point& self) { return std::tie(self.y_, self.x_); }
  int x_ = 0;
  double y_ = 0;
};
enum class Colour : short { red, green };

static_assert(belay::Sendable<std::vector<std::array<Particle, 2>>> && belay::Sendable<std::string>);
static_assert(belay::Plain<std::tuple<Particle, std::pair<char, Colour>>> && !belay::Plain<Record>);
static_assert(!belay::Sendable<int*> && !belay::Sendable<std::array<int*, 2>>);
static_assert(!belay::Sendable<std::vector<std::pair<int, void*>>>);

template <class T>
void check_round_the_ring(const Comm& world, const T& value) {
  auto sending = world.isend(value, {.to = next(world), .tag = 7});
  const auto [received, status] = world.recv<T>();
  CHECK((received == value));
  CHECK(status.source == previous(world));
  CHECK(status.tag == 7);
  CHECK((std::move(sending).wait() == value));
}

template <class Expected, class Sent>
ErrorClass error_receiving(const Comm& world, const Sent& value) {
  auto sending = world.isend(value, {.to = next(world)});
  const ErrorClass error =
      error_of([&] { static_cast<void>(world.recv<Expected>({.from = previous(world)})); });
  std::move(sending).wait();
  return error;
}

}  // namespace

WORLD_CASE("values of every kind arrive, sized on arrival", kinds) {
  CHECK(world.rank() == rank_in());
  CHECK(world.size() == size_of());
  check_round_the_ring(world, ULONG_MAX);
  check_round_the_ring(world, Colour::green);
  check_round_the_ring(world, std::complex<float>(1, -2));
  check_round_the_ring(world, std::array{1.5, 2.5, 3.5});
  check_round_the_ring(world, std::string("short"));
  check_round_the_ring(world, std::vector<Particle>{{1, 2, 3}, {4, 5, 6}});
  check_round_the_ring(world, std::tuple('a', Point(1, 2.5), std::pair(Colour::green, 3L)));
  check_round_the_ring(world, std::vector{true, false, true});
  check_round_the_ring(world, std::vector<Record>{{"one", {1, 2, 3}, Particle{1, 2, 3}, {{4, {true}}}}, {}});
  for (const int count : {0, 1, 1000, large}) check_round_the_ring(world, counting(5, count));
}

TEST_CASE("each scalar has the datatype that C gives it") {
  const auto check = []<class T>(T, MPI_Datatype type) {
    CHECK(belay::detail::to_c<MPI_ABI_Datatype>(belay::detail::type_of<T>()) == type);
  };
  check(std::byte{1}, MPI_BYTE);
  check('a', MPI_CHAR);
  check(true, MPI_CXX_BOOL);
  check(std::int8_t{-1}, MPI_INT8_T);
  check(std::uint16_t{1}, MPI_UINT16_T);
  check(-1, MPI_INT32_T);
  check(1UL, MPI_UINT64_T);
  check(1.5F, MPI_FLOAT);
  check(1.5, MPI_DOUBLE);
  check(1.5L, MPI_LONG_DOUBLE);
  check(std::complex(1.F, 2.F), MPI_CXX_FLOAT_COMPLEX);
  check(std::complex(1., 2.), MPI_CXX_DOUBLE_COMPLEX);
  check(std::complex(1.L, 2.L), MPI_CXX_LONG_DOUBLE_COMPLEX);
}

WORLD_CASE("a container that is used again takes each length, and no other type", refilling) {
  Ints numbers(3);
  std::list<int> staged{1};
  for (const int count : {3, 3, 0, 0, large, large, 2}) {
    for (int copy = 0; copy < 2; ++copy)
      static_cast<void>(world.isend(counting(count, count), {.to = next(world)}));
    world.recv(numbers, {});
    world.recv(staged, {});
    CHECK((numbers == counting(count, count) && std::ranges::equal(numbers, staged)));
  }
  static_cast<void>(world.isend(std::vector{1U, 2U}, {.to = next(world)}));
  CHECK(error_of([&] { world.recv(numbers, {}); }) == ErrorClass::type);
  CHECK((numbers == counting(2, 2)));
}

WORLD_CASE("the wrong type is an error, never garbage", wrong_types) {
  CHECK(error_receiving<int>(world, 1.0F) == ErrorClass::type);
  CHECK(error_receiving<double>(world, std::vector{1.0, 2.0}) == ErrorClass::type);
  CHECK(error_receiving<double>(world, std::vector<double>()) == ErrorClass::type);
  CHECK(error_receiving<std::vector<int>>(world, std::vector<double>(large)) == ErrorClass::type);
  CHECK(error_receiving<unsigned>(world, -1) == ErrorClass::type);
  CHECK(error_receiving<std::string>(world, 1) == ErrorClass::type);
  CHECK(error_receiving<Particle>(world, std::tuple(1, 2.0, 3.0)) == ErrorClass::type);
  CHECK(error_receiving<std::string>(world, std::vector<std::string>(2)) == ErrorClass::type);
  CHECK(error_receiving<Record>(world, std::vector<std::string>(2)) == ErrorClass::type);
  CHECK(error_receiving<std::vector<Particle>>(world, std::string("abc")) == ErrorClass::type);
}

WORLD_CASE("an error has its class, the rank and the caller's line", errors) {
  CHECK(error_of([&] { world.send(1, {.to = belay::any_source}); }) == ErrorClass::rank);
  CHECK(error_of([&] { world.send(1, {.to = 0, .tag = belay::any_tag}); }) == ErrorClass::tag);
  CHECK(error_of([&] { world.irecv<int>({.from = world.size()}).wait(); }) == ErrorClass::rank);
  auto request = world.isend(1, {.to = belay::nobody});
  const auto wait = [&] { std::move(request).wait(); };
  wait();
  CHECK(error_of(wait) == ErrorClass::request);

  const auto check_blames_its_line = [&](auto action,
                                         std::source_location here = std::source_location::current()) {
    try {
      action();
      FAIL("no error");
    } catch (const belay::Error& error) {
      CHECK(error.rank() == world.rank());
      CHECK(error.where().line() == here.line());
    }
  };
  check_blames_its_line([&] { world.send(1, {.to = world.size()}); });
  check_blames_its_line([&] { belay::wait_all(world.irecv<int>(), world.isend(1.0, {next(world)})); });
}

WORLD_CASE("nobody takes any message and sends none", boundary) {
  world.send(1, {.to = belay::nobody});
  const auto [value, status] = world.irecv(counting(0, 4), {.from = belay::nobody}).wait();
  CHECK((value == counting(0, 4)));
  CHECK(status.source == belay::nobody);
}

WORLD_CASE("views travel as their elements", views) {
  const std::vector<int> numbers = counting(0, 6);
  auto odd = numbers | ranges::views::stride(2);
  auto sending = world.isend(odd, {.to = next(world)});
  CHECK((world.recv<std::list<int>>().value == std::list{0, 2, 4}));
  std::move(sending).wait();

  auto receiving = world.irecv<std::vector<long>>();
  world.send(std::views::iota(0L, 3L), {.to = next(world)});
  CHECK((std::move(receiving).wait().value == std::vector{0L, 1L, 2L}));

  std::vector<int> spaced(4);
  static_cast<void>(world.isend(counting(7, 2), {.to = next(world), .tag = 1}));
  world.recv(spaced | ranges::views::stride(2), {.tag = 1});
  CHECK((spaced == std::vector{7, 0, 8, 0}));
}

WORLD_CASE("slices choose elements, within bounds", slices) {
  const std::vector<int> cube = counting(0, 27);
  const auto face = belay::Datatype<int>::block({{3, 1, 2}, {3, 2, 1}, {3}});
  auto receiving = world.irecv<std::vector<int>>();
  world.send(face.of(cube), {.to = next(world)});
  CHECK((std::move(receiving).wait().value == std::vector{15, 16, 17, 24, 25, 26}));

  const std::array<std::size_t, 2> places{3, 1};
  const auto picked = belay::Datatype<int>::indexed(places);
  std::vector<int> row(5);
  static_cast<void>(world.isend(counting(8, 2), {.to = next(world), .tag = 1}));
  world.recv(picked.of(row, 1), {.tag = 1});
  CHECK((row == std::vector{0, 0, 9, 0, 8}));
  CHECK(error_of([&] { static_cast<void>(picked.of(row, 2)); }) == ErrorClass::buffer);
}

WORLD_CASE("a Buffer travels, and must be filled exactly", buffers) {
  belay::Buffer<int> out(large);
  CHECK(out[large - 1] == 0);
  std::iota(out.begin(), out.end(), 0);
  auto [got, sent] = belay::wait_all(world.irecv(belay::Buffer<int>(large), {.from = previous(world)}),
                                     world.isend(std::move(out), {.to = next(world)}));
  CHECK(std::ranges::equal(got.value, sent));
  static_cast<void>(world.isend(1, {.to = next(world)}));
  CHECK(error_of([&] { world.recv(sent, {}); }) == ErrorClass::type);
  static_cast<void>(world.isend(std::vector<unsigned>(large), {.to = next(world)}));
  CHECK(error_of([&] { world.recv(sent, {}); }) == ErrorClass::type);
  CHECK(error_of([] { belay::Buffer<int>(SIZE_MAX); }) == ErrorClass::size);
}
