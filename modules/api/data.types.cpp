// The datatypes of C++ scalars and structs.
module;
#include <array>
#include <bit>
#include <cstddef>
#include <span>
#include <utility>
#include <vector>
module belay.api.data;
import belay.api.boundary;
import belay.datatype.constructors;

namespace belay::detail {
namespace {

core::Predefined predefined(ScalarKind kind, std::size_t size) {
  using enum core::Predefined;
  // By the logarithm of the size.
  constexpr std::array signed_types{int8, int16, int32, int64};
  constexpr std::array unsigned_types{uint8, uint16, uint32, uint64};
  switch (kind) {
    case ScalarKind::byte: break;
    case ScalarKind::encoded: return packed;
    case ScalarKind::character: return char_;
    case ScalarKind::boolean: return cxx_bool;
    case ScalarKind::signed_: return signed_types[std::countr_zero(size)];
    case ScalarKind::unsigned_: return unsigned_types[std::countr_zero(size)];
    case ScalarKind::real:
      return size == sizeof(float) ? float_ : size == sizeof(double) ? double_ : long_double;
    case ScalarKind::complex:
      return size == 2 * sizeof(float)    ? cxx_float_complex
             : size == 2 * sizeof(double) ? cxx_double_complex
                                          : cxx_long_double_complex;
  }
  return byte;
}

}  // namespace

Handle scalar_type(ScalarKind kind, std::size_t size) { return static_cast<Handle>(predefined(kind, size)); }

Handle struct_type(const Field* fields, std::size_t count, std::size_t size) {
  return core::api_call("describing a type", {}, [&](core::Engine&) {
    std::vector<core::Count> lengths;
    std::vector<core::Bytes> offsets;
    std::vector<const core::Datatype*> types;
    for (const Field& field : std::span(fields, count)) {
      if (static_cast<std::size_t>(field.offset) >= size) {
        core::fail(ErrorClass::type, "belay_members() names something outside its object. Tie only members.");
      }
      lengths.push_back(static_cast<core::Count>(field.count));
      offsets.push_back(field.offset);
      types.push_back(&core::object_at<core::Datatype>(field.type));
    }
    const auto members = core::struct_type(std::move(lengths), std::move(offsets), types);
    auto type = core::resized_type(*members, 0, static_cast<core::Bytes>(size));
    type->commit();
    return core::publish(std::move(type));
  });
}

}  // namespace belay::detail
