// Every kernel at every vector width, against plain arithmetic, and which operations apply to what.
#include <doctest/doctest.h>
#include <algorithm>
#include <array>
#include <climits>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <random>
#include <span>
#include <string>
#include <vector>
import belay.base.error;
import belay.datatype.constructors;
import belay.datatype.kernels;
#include "errors.hpp"

using namespace belay::core;
using belay::ErrorClass;
using P = Predefined;

namespace {

using Wide = __int128_t;
using UnsignedWide = __uint128_t;

template <class T>
Wide read_as(const std::byte* place) {
  T value;
  std::memcpy(&value, place, sizeof value);
  return static_cast<Wide>(value);
}

template <class T>
void write_as(std::byte* place, Wide number) {
  const auto value = static_cast<T>(number);
  std::memcpy(place, &value, sizeof value);
}

// One scalar of an element. Every value in these tests is a whole number, so one model serves all types.
struct Field {
  Bytes width;
  bool integer;
  Wide (*read)(const std::byte*);
  void (*write)(std::byte*, Wide);
};

template <class... Choices>
Field field_among(const TypeFacts& facts) {
  const bool integer =
      facts.encoding == Encoding::signed_integer || facts.encoding == Encoding::unsigned_integer;
  const std::array fields{Field{sizeof(Choices), integer, read_as<Choices>, write_as<Choices>}...};
  return *std::ranges::find(fields, facts.width, &Field::width);
}

Field field_of(const TypeFacts& facts) {
  switch (facts.encoding) {
    case Encoding::signed_integer: return field_among<int8_t, int16_t, int32_t, int64_t, Wide>(facts);
    case Encoding::unsigned_integer:
      return field_among<uint8_t, uint16_t, uint32_t, uint64_t, UnsignedWide>(facts);
    case Encoding::ieee: return field_among<_Float16, float, double, Quad>(facts);
    default: return field_among<long double>(facts);
  }
}

std::vector<Field> fields_of(const TypeFacts& facts) {
  if (facts.family == Family::pair) return {field_of(facts_of(facts.value)), field_of(facts_of(facts.index))};
  std::vector<Field> fields(facts.scalars(), field_of(facts));
  return fields;
}

using Element = std::array<Wide, 2>;

Element combined(Operator id, Element a, Element b) {
  const auto wrapped = [](Wide value) { return static_cast<UnsignedWide>(value); };
  switch (id) {
    case Operator::sum: return {static_cast<Wide>(wrapped(a[0]) + b[0]), a[1] + b[1]};
    case Operator::prod:
      return {static_cast<Wide>(wrapped(a[0]) * b[0] - a[1] * b[1]), a[0] * b[1] + a[1] * b[0]};
    case Operator::band: return {a[0] & b[0]};
    case Operator::bor: return {a[0] | b[0]};
    case Operator::bxor: return {a[0] ^ b[0]};
    case Operator::land: return {Wide{a[0] != 0 && b[0] != 0}};
    case Operator::lor: return {Wide{a[0] != 0 || b[0] != 0}};
    case Operator::lxor: return {Wide{(a[0] != 0) != (b[0] != 0)}};
    case Operator::min:
    case Operator::minloc: return std::min(a, b);
    default: return a[0] == b[0] ? std::min(a, b) : std::max(a, b);
  }
}

// Packed elements at an odd address, and then a byte that nothing may touch.
class Operand {
 public:
  Operand(const std::vector<Field>& fields, Count count, std::mt19937_64& random)
      : fields_(fields), size_(fields[0].width + (fields.size() == 2 ? fields[1].width : 0)) {
    bytes_.assign(1 + count * size_ + 1, guard);
    for (Count index = 0; index < count; ++index) {
      Element element{};
      for (std::size_t field = 0; field < fields.size(); ++field) {
        const bool any_bits = fields[field].integer && fields.size() == 1 && random() % 2 == 0;
        element[field] = any_bits ? static_cast<Wide>(UnsignedWide{random()} << 64 | random())
                                  : static_cast<Wide>(random() % 7) - 3;
      }
      set(index, element);
    }
  }

  std::byte* data() { return &bytes_[1]; }
  [[nodiscard]] bool guarded() const { return bytes_.front() == guard && bytes_.back() == guard; }

  Element get(Count index) {
    const std::byte* place = data() + index * size_;
    return {fields_[0].read(place), fields_.size() == 2 ? fields_[1].read(place + fields_[0].width) : 0};
  }

  void set(Count index, Element element) {
    std::byte* place = data() + index * size_;
    fields_[0].write(place, element[0]);
    if (fields_.size() == 2) fields_[1].write(place + fields_[0].width, element[1]);
  }

 private:
  static constexpr std::byte guard{0xa5};
  std::vector<Field> fields_;
  Bytes size_;
  std::vector<std::byte> bytes_;
};

bool kernel_is_right(Kernel kernel, Operator id, const TypeFacts& facts, Count count,
                     std::mt19937_64& random) {
  const std::vector<Field> fields = fields_of(facts);
  std::array operands{Operand(fields, count, random), Operand(fields, count, random),
                      Operand(fields, count, random)};
  auto& [left, right, apart] = operands;
  Operand expected = apart;
  for (Count index = 0; index < count; ++index)
    expected.set(index, combined(id, left.get(index), right.get(index)));
  Operand& out = operands[random() % 3];
  kernel(left.data(), right.data(), out.data(), count);
  for (Count index = 0; index < count; ++index) {
    if (out.get(index) != expected.get(index)) return false;
  }
  return out.guarded();
}

ErrorClass refusal(Operator id, const Datatype& type) {
  return raised_by([&] { predefined_reduction(id).check(type); });
}

}  // namespace

TEST_CASE("every kernel agrees with plain arithmetic, unaligned and in place") {
  std::mt19937_64 random(3);
  int kernels = 0;
  for (const TypeFacts& facts : predefined_types()) {
    for (const Operator id : predefined_operators()) {
      for (const Vectors vectors : {Vectors::baseline, Vectors::avx2, Vectors::avx512}) {
        const Kernel kernel = vectors <= widest_vectors() ? choose_kernel(id, facts, vectors) : nullptr;
        if (kernel == nullptr) continue;
        INFO(std::string(predefined_reduction(id).name()), " on ", std::string(facts.name));
        for (const Count count : {0, 1, 3, 16, 37, 277})
          REQUIRE(kernel_is_right(kernel, id, facts, count, random));
        kernels += vectors == Vectors::baseline ? 1 : 0;
      }
    }
  }
  // 22 C integers, 6 Fortran integers, 9 reals, 12 complex types, 8 logicals, bytes and 9 pairs.
  CHECK(kernels == 22 * 10 + 6 * 7 + 9 * 4 + 12 * 2 + 8 * 3 + 3 + 9 * 2);
}

TEST_CASE("the minimum of 0 and ULONG_MAX is 0, and small integers wrap, at every count") {
  for (Count count = 1; count <= 300; ++count) {
    const auto result = [&]<class T>(Operator id, P type, T left, T right) {
      std::vector<T> inout(count, right);
      predefined_reduction(id).apply(std::vector<T>(count, left).data(), inout.data(), count,
                                     predefined_type(type));
      REQUIRE(std::ranges::count(inout, inout[0]) == count);
      return inout[0];
    };
    CHECK(result(Operator::min, P::unsigned_long, 0UL, ULONG_MAX) == 0);
    CHECK(result(Operator::max, P::unsigned_long, 0UL, ULONG_MAX) == ULONG_MAX);
    CHECK(result(Operator::sum, P::int8, int8_t{100}, int8_t{100}) == -56);
    CHECK(result(Operator::sum, P::uint8, uint8_t{200}, uint8_t{100}) == 44);
    CHECK(result(Operator::sum, P::int16, int16_t{-30000}, int16_t{-30000}) == 5536);
    CHECK(result(Operator::prod, P::uint16, uint16_t{65535}, uint16_t{65535}) == 1);
  }
}

TEST_CASE("pairs with padding are reduced where they lie") {
  struct Located {
    double value;
    int index;
    int padding;
    bool operator==(const Located&) const = default;
  };
  std::vector<Located> in;
  std::vector<Located> inout;
  std::vector<Located> expected;
  for (int at = 0; at < 1000; ++at) {
    in.push_back({at % 3 * 1.0, at, -1});
    inout.push_back({1.0, 500, -2});
    expected.push_back({at % 3 == 2 ? 2.0 : 1.0, at % 3 == 2 || (at % 3 == 1 && at < 500) ? at : 500, -2});
  }
  const Datatype& pair = predefined_type(P::pair_double_int);
  const Ref<Datatype> twin = duplicate_type(pair);
  for (const Datatype* type : std::array<const Datatype*, 2>{&pair, twin.get()}) {
    std::vector<Located> result = inout;
    predefined_reduction(Operator::maxloc).apply(in.data(), result.data(), 1000, *type);
    CHECK((result == expected));
  }
}

TEST_CASE("an accumulate combines a window of a type with gaps") {
  const Ref<Datatype> evens = vector_type(4, 1, 2, predefined_type(P::int_));
  evens->commit();
  std::array target{1, 2, 3, 4, 5, 6, 7};
  const std::array operand{10, 20};
  const auto accumulate = [&](Operator id, Bytes offset) {
    predefined_reduction(id).check_accumulate(*evens);
    predefined_reduction(id).accumulate(std::as_bytes(std::span(operand)),
                                        {displaced(target.data(), 0), 1, evens.get()}, offset);
  };
  accumulate(Operator::sum, 4);
  CHECK(target == std::array{1, 2, 13, 4, 25, 6, 7});
  accumulate(Operator::replace, 8);
  accumulate(Operator::no_op, 0);
  CHECK(target == std::array{1, 2, 13, 4, 10, 6, 20});
}

TEST_CASE("an operation is refused for a type that it is not defined on") {
  const Datatype& integer = predefined_type(P::int_);
  CHECK(refusal(Operator::band, predefined_type(P::double_)) == ErrorClass::op);
  CHECK(refusal(Operator::max, predefined_type(P::c_double_complex)) == ErrorClass::op);
  CHECK(refusal(Operator::sum, byte_type()) == ErrorClass::op);
  CHECK(refusal(Operator::minloc, integer) == ErrorClass::op);
  CHECK(refusal(Operator::replace, integer) == ErrorClass::op);
  CHECK(refusal(Operator::sum, *contiguous_type(2, integer)) == ErrorClass::op);
  CHECK(refusal(Operator::sum, *duplicate_type(integer)) == ErrorClass::success);
  CHECK(refusal(Operator::sum, f90_type(TypeClass::real, 10, undefined)) == ErrorClass::success);
}
