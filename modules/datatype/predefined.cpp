// The datatypes that the standard names, and what it says of each.
module;
#include <cfloat>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
export module belay.datatype.predefined;
export import belay.base.quantities;

export namespace belay::core {

// The values are the handles of the standard ABI.
// clang-format off
enum class Predefined : std::uint16_t {
  none = 512, aint, count, offset, packed = 519,
  short_int = 520, int_, long_int, long_long, unsigned_short, unsigned_int, unsigned_long, unsigned_long_long,
  float_ = 528, c_float_complex = 530, cxx_float_complex,
  double_ = 532, c_double_complex = 534, cxx_double_complex,
  logical = 536, integer, real, complex, double_precision, double_complex, character,
  long_double = 544, c_long_double_complex = 548, cxx_long_double_complex,
  pair_float_int = 552, pair_double_int, pair_long_int, pair_int, pair_short_int, pair_long_double_int,
  pair_real = 560, pair_double_precision, pair_integer,
  c_bool = 568, cxx_bool, wchar = 572,
  int8 = 576, uint8, char_ = 579, signed_char, unsigned_char, byte = 583,
  int16 = 584, uint16, int32 = 592, uint32, int64 = 600, uint64,
  logical1 = 704, integer1,
  logical2 = 712, integer2, real2,
  logical4 = 720, integer4, real4, complex4,
  logical8 = 728, integer8, real8, complex8,
  logical16 = 736, integer16, real16, complex16 = 739,
  complex32 = 747,
};
// clang-format on

// For tables with a place for each.
inline constexpr std::size_t predefined_slots = 256;
constexpr std::size_t slot_of(Predefined id) {
  return static_cast<std::size_t>(id) - static_cast<std::size_t>(Predefined::none);
}

// The standard's groups of types, which decide the operations that apply.
enum class Family : std::uint8_t {
  c_integer,
  fortran_integer,
  multi_language,
  floating,
  logical,
  complex,
  byte,
  pair,
  text,  // characters and packed data: nothing applies
};

// What the bits of a scalar mean. `extended` is C's long double, and `ieee` any standard binary format.
enum class Encoding : std::uint8_t { signed_integer, unsigned_integer, ieee, extended };

// IEEE binary128: MPI_REAL16, and long double in external32.
#if LDBL_MANT_DIG == 113
using Quad = long double;
#else
using Quad = __float128;
#endif

struct TypeFacts {
  Predefined id;
  std::string_view name;
  Family family;
  // Of one scalar; a complex number has two. A pair has these facts in its members.
  Encoding encoding = Encoding::unsigned_integer;
  std::uint8_t width = 0;
  std::uint8_t external_width = 0;
  // The members of a pair.
  Predefined value = Predefined::none;
  Predefined index = Predefined::none;

  [[nodiscard]] int scalars() const { return family == Family::complex ? 2 : 1; }
};

// Every one but `none`, with each pair after its members.
std::span<const TypeFacts> predefined_types();

// Null for a value that names no type.
const TypeFacts* find_facts(Predefined id);
const TypeFacts& facts_of(Predefined id);

}  // namespace belay::core
