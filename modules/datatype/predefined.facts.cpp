// The table of named types. Fortran's default kinds are those of gfortran and flang.
module;
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <type_traits>
module belay.datatype.predefined;

namespace belay::core {
namespace {

using P = Predefined;
using F = Family;
constexpr Encoding sint = Encoding::signed_integer;
constexpr Encoding uint = Encoding::unsigned_integer;
constexpr Encoding ieee = Encoding::ieee;
constexpr Encoding extended = Encoding::extended;

constexpr TypeFacts pair(P id, std::string_view name, P value, P index) {
  return {.id = id, .name = name, .family = F::pair, .value = value, .index = index};
}

constexpr auto table = std::to_array<TypeFacts>({
    {P::aint, "MPI_AINT", F::multi_language, sint, sizeof(std::intptr_t), 8},
    {P::count, "MPI_COUNT", F::multi_language, sint, 8, 8},
    {P::offset, "MPI_OFFSET", F::multi_language, sint, 8, 8},
    {P::byte, "MPI_BYTE", F::byte, uint, 1, 1},
    {P::packed, "MPI_PACKED", F::text, uint, 1, 1},
    // The standard leaves it out of the integers, but programs reduce it as one, and other MPIs let them.
    {P::char_, "MPI_CHAR", F::c_integer, std::is_signed_v<char> ? sint : uint, 1, 1},
    {P::character, "MPI_CHARACTER", F::text, uint, 1, 1},
    {P::wchar, "MPI_WCHAR", F::text, uint, sizeof(wchar_t), 2},
    {P::signed_char, "MPI_SIGNED_CHAR", F::c_integer, sint, 1, 1},
    {P::unsigned_char, "MPI_UNSIGNED_CHAR", F::c_integer, uint, 1, 1},
    {P::short_int, "MPI_SHORT", F::c_integer, sint, sizeof(short), 2},
    {P::unsigned_short, "MPI_UNSIGNED_SHORT", F::c_integer, uint, sizeof(short), 2},
    {P::int_, "MPI_INT", F::c_integer, sint, sizeof(int), 4},
    {P::unsigned_int, "MPI_UNSIGNED", F::c_integer, uint, sizeof(int), 4},
    {P::long_int, "MPI_LONG", F::c_integer, sint, sizeof(long), 4},
    {P::unsigned_long, "MPI_UNSIGNED_LONG", F::c_integer, uint, sizeof(long), 4},
    {P::long_long, "MPI_LONG_LONG_INT", F::c_integer, sint, sizeof(long long), 8},
    {P::unsigned_long_long, "MPI_UNSIGNED_LONG_LONG", F::c_integer, uint, sizeof(long long), 8},
    {P::int8, "MPI_INT8_T", F::c_integer, sint, 1, 1},
    {P::uint8, "MPI_UINT8_T", F::c_integer, uint, 1, 1},
    {P::int16, "MPI_INT16_T", F::c_integer, sint, 2, 2},
    {P::uint16, "MPI_UINT16_T", F::c_integer, uint, 2, 2},
    {P::int32, "MPI_INT32_T", F::c_integer, sint, 4, 4},
    {P::uint32, "MPI_UINT32_T", F::c_integer, uint, 4, 4},
    {P::int64, "MPI_INT64_T", F::c_integer, sint, 8, 8},
    {P::uint64, "MPI_UINT64_T", F::c_integer, uint, 8, 8},
    {P::integer, "MPI_INTEGER", F::fortran_integer, sint, 4, 4},
    {P::integer1, "MPI_INTEGER1", F::fortran_integer, sint, 1, 1},
    {P::integer2, "MPI_INTEGER2", F::fortran_integer, sint, 2, 2},
    {P::integer4, "MPI_INTEGER4", F::fortran_integer, sint, 4, 4},
    {P::integer8, "MPI_INTEGER8", F::fortran_integer, sint, 8, 8},
    {P::integer16, "MPI_INTEGER16", F::fortran_integer, sint, 16, 16},
    {P::float_, "MPI_FLOAT", F::floating, ieee, 4, 4},
    {P::double_, "MPI_DOUBLE", F::floating, ieee, 8, 8},
    {P::long_double, "MPI_LONG_DOUBLE", F::floating, extended, sizeof(long double), 16},
    {P::real, "MPI_REAL", F::floating, ieee, 4, 4},
    {P::double_precision, "MPI_DOUBLE_PRECISION", F::floating, ieee, 8, 8},
    {P::real2, "MPI_REAL2", F::floating, ieee, 2, 2},
    {P::real4, "MPI_REAL4", F::floating, ieee, 4, 4},
    {P::real8, "MPI_REAL8", F::floating, ieee, 8, 8},
    {P::real16, "MPI_REAL16", F::floating, ieee, 16, 16},
    {P::c_float_complex, "MPI_C_COMPLEX", F::complex, ieee, 4, 4},
    {P::c_double_complex, "MPI_C_DOUBLE_COMPLEX", F::complex, ieee, 8, 8},
    {P::c_long_double_complex, "MPI_C_LONG_DOUBLE_COMPLEX", F::complex, extended, sizeof(long double), 16},
    {P::cxx_float_complex, "MPI_CXX_FLOAT_COMPLEX", F::complex, ieee, 4, 4},
    {P::cxx_double_complex, "MPI_CXX_DOUBLE_COMPLEX", F::complex, ieee, 8, 8},
    {P::cxx_long_double_complex, "MPI_CXX_LONG_DOUBLE_COMPLEX", F::complex, extended, sizeof(long double),
     16},
    {P::complex, "MPI_COMPLEX", F::complex, ieee, 4, 4},
    {P::double_complex, "MPI_DOUBLE_COMPLEX", F::complex, ieee, 8, 8},
    {P::complex4, "MPI_COMPLEX4", F::complex, ieee, 2, 2},
    {P::complex8, "MPI_COMPLEX8", F::complex, ieee, 4, 4},
    {P::complex16, "MPI_COMPLEX16", F::complex, ieee, 8, 8},
    {P::complex32, "MPI_COMPLEX32", F::complex, ieee, 16, 16},
    {P::c_bool, "MPI_C_BOOL", F::logical, uint, sizeof(bool), 1},
    {P::cxx_bool, "MPI_CXX_BOOL", F::logical, uint, sizeof(bool), 1},
    {P::logical, "MPI_LOGICAL", F::logical, uint, 4, 4},
    {P::logical1, "MPI_LOGICAL1", F::logical, uint, 1, 1},
    {P::logical2, "MPI_LOGICAL2", F::logical, uint, 2, 2},
    {P::logical4, "MPI_LOGICAL4", F::logical, uint, 4, 4},
    {P::logical8, "MPI_LOGICAL8", F::logical, uint, 8, 8},
    {P::logical16, "MPI_LOGICAL16", F::logical, uint, 16, 16},
    pair(P::pair_float_int, "MPI_FLOAT_INT", P::float_, P::int_),
    pair(P::pair_double_int, "MPI_DOUBLE_INT", P::double_, P::int_),
    pair(P::pair_long_int, "MPI_LONG_INT", P::long_int, P::int_),
    pair(P::pair_int, "MPI_2INT", P::int_, P::int_),
    pair(P::pair_short_int, "MPI_SHORT_INT", P::short_int, P::int_),
    pair(P::pair_long_double_int, "MPI_LONG_DOUBLE_INT", P::long_double, P::int_),
    pair(P::pair_real, "MPI_2REAL", P::real, P::real),
    pair(P::pair_double_precision, "MPI_2DOUBLE_PRECISION", P::double_precision, P::double_precision),
    pair(P::pair_integer, "MPI_2INTEGER", P::integer, P::integer),
});

// For each value, its row plus one, or zero.
constexpr auto rows = [] {
  std::array<std::uint8_t, predefined_slots> result{};
  for (std::size_t row = 0; row < table.size(); ++row) result.at(slot_of(table[row].id)) = row + 1;
  return result;
}();

}  // namespace

std::span<const TypeFacts> predefined_types() { return table; }

const TypeFacts* find_facts(Predefined id) {
  return slot_of(id) < rows.size() && rows[slot_of(id)] != 0 ? &facts_of(id) : nullptr;
}

const TypeFacts& facts_of(Predefined id) { return table[rows[slot_of(id)] - 1]; }

}  // namespace belay::core
