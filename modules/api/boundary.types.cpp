// The MPI datatype that goes with each C++ scalar.
module;
#include <array>
#include <bit>
#include <cstddef>
module belay.api.boundary;

namespace belay::core {
namespace {

Predefined scalar_type(const detail::Layout& layout) {
  using enum Predefined;
  using Scalar = detail::Layout::Scalar;
  // By the logarithm of the width.
  constexpr std::array signed_types{int8, int16, int32, int64};
  constexpr std::array unsigned_types{uint8, uint16, uint32, uint64};
  const std::size_t width = layout.width;
  switch (layout.scalar) {
    case Scalar::byte: break;
    case Scalar::character: return char_;
    case Scalar::boolean: return cxx_bool;
    case Scalar::signed_integer: return signed_types[std::countr_zero(width)];
    case Scalar::unsigned_integer: return unsigned_types[std::countr_zero(width)];
    case Scalar::real:
      return width == sizeof(float) ? float_ : width == sizeof(double) ? double_ : long_double;
    case Scalar::complex:
      return width == 2 * sizeof(float)    ? cxx_float_complex
             : width == 2 * sizeof(double) ? cxx_double_complex
                                           : cxx_long_double_complex;
  }
  return byte;
}

}  // namespace

Data data_of(const detail::View& view) {
  const auto scalars = static_cast<Count>(view.count * (view.layout.size / view.layout.width));
  return {static_cast<std::byte*>(view.base), scalars, &predefined_type(scalar_type(view.layout))};
}

}  // namespace belay::core
