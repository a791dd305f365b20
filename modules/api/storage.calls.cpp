// Allocating a Buffer, and compiling a Datatype.
module;
#include <algorithm>
#include <cstddef>
#include <span>
#include <utility>
#include <vector>
module belay.api.storage;
import belay.api.boundary;
import belay.datatype.constructors;

namespace belay::detail {
namespace {

template <class Build>
Selection select(Handle element, Where where, Build build) {
  return core::api_call("belay::Datatype", where, [&](core::Engine&) -> Selection {
    const auto& each = core::object_at<core::Datatype>(element);
    core::Ref<core::Datatype> type = build(each);
    type->commit();
    const core::Footprint touched = core::footprint(*type, 1);
    if (touched.first < 0)
      core::fail(ErrorClass::arg, "A stride or an index is negative. Use one from 0 up.");
    const core::Bytes reach = (touched.first + touched.size + each.extent() - 1) / each.extent();
    return {core::publish(std::move(type)), static_cast<std::size_t>(reach)};
  });
}

}  // namespace

Allocation allocate(std::size_t count, std::size_t size, std::size_t alignment, Where where) {
  return core::api_call("belay::Buffer", where, [&](core::Engine& engine) -> Allocation {
    auto block = engine.heap().allocate(core::bytes_of(count, size),
                                        std::max<core::Bytes>(alignment, core::cache_line));
    void* base = block->bytes().data();
    return {core::publish(std::move(block)), base};
  });
}

Selection select_strided(Handle element, std::size_t count, std::size_t stride, std::size_t length,
                         Where where) {
  return select(element, where,
                [&](const core::Datatype& each) { return core::vector_type(count, length, stride, each); });
}

Selection select_block(Handle element, const Axis* axes, std::size_t count, Where where) {
  return select(element, where, [&](const core::Datatype& each) {
    std::vector<core::Slice> slices;
    for (const Axis& axis : std::span(axes, count)) {
      slices.push_back({static_cast<core::Count>(axis.size), static_cast<core::Count>(axis.count),
                        static_cast<core::Count>(axis.first)});
    }
    return core::subarray_type(slices, core::Order::c, each);
  });
}

Selection select_indexed(Handle element, const std::size_t* indices, std::size_t count, Where where) {
  return select(element, where, [&](const core::Datatype& each) {
    return core::indexed_block_type(1, std::vector<core::Count>(indices, indices + count), each);
  });
}

}  // namespace belay::detail
