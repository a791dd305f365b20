// A Comm's collectives.
module;
#include <cstddef>
#include <source_location>
module belay.api.comm;
import belay.api.boundary;
import belay.collective.collective;
import belay.datatype.constructors;

namespace belay {
namespace {

using Name = detail::Operation::Name;

core::Ref<const core::Reduction> reduction_of(const detail::Operation& operation) {
  switch (operation.name) {
    case Name::sum: return core::predefined_reduction(core::Operator::sum);
    case Name::product: return core::predefined_reduction(core::Operator::prod);
    case Name::min: return core::predefined_reduction(core::Operator::min);
    case Name::max: return core::predefined_reduction(core::Operator::max);
    case Name::callable: break;
  }
  const auto apply = [operation](const void* left, void* right, core::Count count, const core::Datatype&) {
    operation.apply(operation.callable, static_cast<const std::byte*>(left), static_cast<std::byte*>(right),
                    static_cast<std::size_t>(count));
  };
  return core::user_reduction(apply, false);
}

// An algorithm may split the data between any two elements, so each of the user's must be one.
core::Ref<const core::Datatype> element_type(const detail::Layout& layout) {
  const core::Data one = core::data_of({nullptr, 1, layout});
  if (one.count == 1) return *one.type;
  const core::Ref<core::Datatype> type = core::contiguous_type(one.count, *one.type);
  type->commit();
  return type;
}

}  // namespace

void Comm::barrier(Where where) const {
  core::api_call("Comm::barrier", where, [&](core::Engine& engine) {
    core::run_collective(engine, core::communicator_at(communicator_), core::Collective::barrier());
  });
}

void Comm::allreduce_view(const detail::View& view, const detail::Operation& operation, Where where) const {
  core::api_call("Comm::allreduce", where, [&](core::Engine& engine) {
    const auto type = element_type(view.layout);
    const auto reduction = reduction_of(operation);
    const core::Data data{static_cast<std::byte*>(view.base), static_cast<core::Count>(view.count),
                          type.get()};
    core::run_collective(engine, core::communicator_at(communicator_),
                         core::Collective::allreduce(view.base, data, *reduction));
  });
}

}  // namespace belay
