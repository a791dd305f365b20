// The datatypes of C++ arrays and structs.
module;
#include <cstddef>
#include <span>
#include <utility>
#include <vector>
module belay.api.data;
import belay.api.boundary;
import belay.datatype.constructors;

namespace belay::detail {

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
