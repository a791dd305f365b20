// Datatypes at their limits, their signatures, and external32. type_maps.cpp covers ordinary layouts.
#include <doctest/doctest.h>
#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <random>
#include <span>
#include <string>
#include <vector>
import belay.base.error;
import belay.datatype.constructors;
import belay.datatype.external;
import belay.datatype.serial;
#include "errors.hpp"

using namespace belay::core;
using belay::ErrorClass;
using P = Predefined;

namespace {

const Datatype& named(P id) { return predefined_type(id); }

Ref<Datatype> committed(Ref<Datatype> type) {
  type->commit();
  return type;
}

// A struct with a member of each type, 32 bytes apart.
Ref<Datatype> record(const std::vector<P>& members) {
  std::vector<const Datatype*> types;
  std::vector<Bytes> starts;
  for (const P member : members) {
    starts.push_back(32 * std::ssize(types));
    types.push_back(&named(member));
  }
  return committed(struct_type(std::vector<Count>(types.size(), 1), starts, types));
}

bool passes(const Datatype& sent, Count count, const Datatype& received) {
  return Data{nullptr, 1'000'000, &received}.accepts(sent.signature(), count * sent.size());
}

Run run_at(const Datatype& type, Bytes offset) {
  std::array<Run, 1> runs;
  REQUIRE(Data{nullptr, 1, &type}.runs(offset, runs).size() == 1);
  return runs[0];
}

template <class T>
Data one(T& value, P id) {
  return {reinterpret_cast<std::byte*>(&value), 1, &named(id)};
}

// Checks both directions.
template <class T>
void check_external(T value, P id, const std::vector<std::uint8_t>& expected) {
  std::vector<std::uint8_t> external(external_size(named(id), 1));
  ExternalStream(one(value, id)).pack(std::as_writable_bytes(std::span(external)));
  CHECK(external == expected);
  T back{};
  ExternalStream(one(back, id)).unpack(std::as_bytes(std::span(expected)));
  CHECK((back == value));
}

}  // namespace

TEST_CASE("a regular layout takes memory by its description") {
  // No machine could list the runs of any of these.
  constexpr Count many = Count{1} << 20;
  const Datatype& real = named(P::double_);

  const auto nested =
      committed(vector_type(many, 1, 2, *vector_type(many, 1, 3, *record({P::int_, P::char_}))));
  CHECK(nested->size() == many * many * 5);
  CHECK(run_at(*nested, nested->size() - 1).displacement == nested->true_extent() - 1);
  CHECK(serialise(*nested).size() < 1000);

  const std::vector<Slice> slices(3, {many / 2, many / 4, 1});
  const auto box = committed(subarray_type(slices, Order::c, real));
  CHECK(run_at(*box, box->size() - 8).displacement == many / 4 * (many * many / 4 + many / 2 + 1) * 8);

  const std::vector<Spread> spreads(2, {many * 6 + 1, Distribution::cyclic, 3, 2});
  const auto cyclic = committed(darray_type(4, 0, spreads, Order::fortran, real));
  CHECK(cyclic->size() == (many * 3 + 1) * (many * 3 + 1) * 8);
  CHECK(run_at(*cyclic, cyclic->size() - 8).displacement == cyclic->extent() - 8);

  // Each level holds the one before it twice, with no regular spacing to find.
  Ref<Datatype> doubled = record({P::int_, P::double_});
  for (int level = 0; level < 40; ++level) {
    const std::array<const Datatype*, 3> types{doubled.get(), &real, doubled.get()};
    doubled = struct_type({1, 1, 1}, {0, doubled->extent() + 8, doubled->extent() + 24}, types);
  }
  doubled->commit();
  CHECK(run_at(*doubled, doubled->size() - 8).displacement == doubled->true_extent() - 8);
  CHECK(serialise(*doubled).size() < 10'000);
}

TEST_CASE("a type nested 100,000 deep is made, used and freed") {
  constexpr int depth = 100'000;
  const Datatype& integer = named(P::int_);
  Ref<Datatype> type = contiguous_type(1, integer);
  for (Bytes level = 1; level < depth; ++level) {
    const std::array<const Datatype*, 2> types{type.get(), &integer};
    type = struct_type({1, 1}, {0, level * 8}, types);
  }
  type->commit();
  std::vector<int> memory(2 * depth);
  std::vector<int> expected(depth);
  for (int index = 0; index < depth; ++index) memory[2 * index] = expected[index] = index;
  std::vector<int> packed(depth);
  Data{displaced(memory.data(), 0), 1, type.get()}.pack(0, std::as_writable_bytes(std::span(packed)));
  CHECK((packed == expected));
  CHECK(type->elements_in(4).value_or(0) == 1);
  CHECK(run_at(*type, 4).displacement == 8);
  CHECK(deserialise(serialise(*type))->size() == type->size());
}

TEST_CASE("runs more than 4 GiB apart keep their places") {
  const std::vector<Bytes> starts{0, 24, Bytes{1} << 33, -(Bytes{1} << 40), 8};
  const auto type = committed(hindexed_block_type(1, starts, named(P::int_)));
  for (Bytes run = 0; run < std::ssize(starts); ++run)
    CHECK(run_at(*type, 4 * run).displacement == starts[run]);
}

TEST_CASE("sizes and bounds past 63 bits are refused") {
  constexpr Count huge = std::numeric_limits<Count>::max();
  const Datatype& integer = named(P::int_);
  CHECK(raised_by([&] { contiguous_type(huge / 2, integer); }) == ErrorClass::count);
  CHECK(raised_by([&] { vector_type(3, 1, huge / 4, integer); }) == ErrorClass::count);
  CHECK(raised_by([&] { hindexed_block_type(1, {-huge, huge - 4}, integer); }) == ErrorClass::count);
  CHECK(raised_by([&] { resized_type(integer, huge, 1); }) == ErrorClass::count);
  CHECK(raised_by([&] { footprint(integer, huge / 2); }) == ErrorClass::count);
  CHECK(contiguous_type(huge, byte_type())->extent() == huge);
}

TEST_CASE("a serial form that is cut short is refused") {
  const std::vector<std::byte> bytes = serialise(*record({P::int_, P::double_}));
  for (const std::size_t kept : {std::size_t{0}, std::size_t{3}, bytes.size() / 2, bytes.size() - 1}) {
    CHECK(raised_by([&] { deserialise(std::span(bytes).first(kept)); }) == ErrorClass::type);
  }
}

TEST_CASE("harmless mixtures of types pass") {
  const auto mixed = record({P::int_, P::double_});
  for (const P loose : {P::byte, P::char_, P::unsigned_char, P::packed, P::character}) {
    for (const Datatype* other :
         std::array<const Datatype*, 3>{&named(P::float_), &named(P::int64), mixed.get()}) {
      CHECK(passes(named(loose), 24, *other));
      CHECK(passes(*other, 3, named(loose)));
    }
  }
  for (const auto& [one, other] : std::vector<std::array<P, 2>>{{P::int_, P::unsigned_int},
                                                                {P::int_, P::integer},
                                                                {P::long_long, P::uint64},
                                                                {P::pair_int, P::int32},
                                                                {P::double_, P::real8},
                                                                {P::c_double_complex, P::double_},
                                                                {P::complex, P::float_}}) {
    CHECK(passes(named(one), 4, named(other)));
    CHECK(passes(named(other), 4, named(one)));
  }
  CHECK(passes(named(P::pair_double_int), 3, *record({P::double_, P::unsigned_int})));
  CHECK(passes(*record({P::int_, P::float_, P::int_}), 1, *record({P::int_, P::float_})));
  CHECK(passes(*record({P::int_, P::char_, P::double_}), 2, *record({P::int32, P::byte, P::double_})));
  CHECK(passes(named(P::int_), 1, *mixed));
  CHECK(passes(named(P::float_), 0, named(P::int_)));
}

TEST_CASE("characters cannot end inside a number of a type with gaps") {
  const auto spaced = record({P::int_, P::int_});
  CHECK_FALSE(passes(named(P::char_), 7, *spaced));
  CHECK(passes(named(P::char_), 4, *spaced));
  CHECK(passes(named(P::char_), 7, named(P::int_)));
  CHECK(passes(named(P::byte), 7, *spaced));
}

TEST_CASE("types that would turn data into garbage do not pass") {
  for (const auto& [one, other] : std::vector<std::array<P, 2>>{{P::float_, P::int_},
                                                                {P::double_, P::int64},
                                                                {P::float_, P::double_},
                                                                {P::int_, P::long_long},
                                                                {P::short_int, P::int_},
                                                                {P::c_float_complex, P::double_},
                                                                {P::long_double, P::c_double_complex},
                                                                {P::pair_float_int, P::pair_int}}) {
    CHECK_FALSE(passes(named(one), 4, named(other)));
    CHECK_FALSE(passes(named(other), 4, named(one)));
  }
  const auto mixed = record({P::int_, P::double_});
  CHECK_FALSE(passes(*mixed, 2, *record({P::double_, P::int_})));
  CHECK_FALSE(passes(*mixed, 2, named(P::int_)));
  CHECK_FALSE(passes(named(P::int_), 3, *mixed));
  CHECK_FALSE(passes(*record({P::char_, P::double_}), 8, named(P::int_)));
  CHECK(describe(named(P::float_).signature(), 16) == "4 x MPI_FLOAT");
  CHECK(describe(mixed->signature(), 24) == "24 bytes of a struct of several types");
}

TEST_CASE("a message passes exactly when it is a prefix of the receiver's sequence of types") {
  constexpr std::array choices{P::short_int, P::int_, P::float_, P::double_};
  std::mt19937 random(7);
  for (int trial = 0; trial < 2000; ++trial) {
    std::vector<P> received(1 + random() % 4);
    for (P& member : received) member = choices[random() % choices.size()];
    std::vector<P> sent(1 + random() % 9);
    for (std::size_t at = 0; at < sent.size(); ++at) sent[at] = received[at % received.size()];
    if (random() % 2 == 0) sent[random() % sent.size()] = choices[random() % choices.size()];
    const std::size_t count = 1 + random() % 3;
    bool prefix = true;
    for (std::size_t at = 0; at < count * sent.size(); ++at) {
      prefix = prefix && sent[at % sent.size()] == received[at % received.size()];
    }
    REQUIRE(passes(*record(sent), count, *record(received)) == prefix);
  }
}

TEST_CASE("external32 has the standard's bytes") {
  check_external(std::int16_t{-2}, P::int16, {0xff, 0xfe});
  check_external(0x01020304, P::int_, {1, 2, 3, 4});
  check_external(-3L, P::long_int, {0xff, 0xff, 0xff, 0xfd});
  check_external(0x80000001UL, P::unsigned_long, {0x80, 0, 0, 1});
  check_external(L'\x20ac', P::wchar, {0x20, 0xac});
  check_external(true, P::c_bool, {1});
  check_external(1.0, P::double_, {0x3f, 0xf0, 0, 0, 0, 0, 0, 0});
  check_external(std::array{1.0F, -2.0F}, P::c_float_complex, {0x3f, 0x80, 0, 0, 0xc0, 0, 0, 0});
  check_external(-1.5L, P::long_double, {0xbf, 0xff, 0x80, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0});

  long too_wide = 1L << 31;
  std::array<std::byte, 4> out;
  CHECK(raised_by([&] { ExternalStream(one(too_wide, P::long_int)).pack(out); }) == ErrorClass::conversion);
}
