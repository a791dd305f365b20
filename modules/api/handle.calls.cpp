// Releasing whatever a handle names.
module;
#include <source_location>
module belay.api.handle;
import belay.api.boundary;
import belay.comm.attributes;
import belay.file.file;
import belay.window.window;

namespace belay::detail {

void refuse(ErrorClass error_class, const char* message, Where where) {
  const core::Guard guard(core::runtime().lock);
  core::raise_at(Error(error_class, message), where);
}

// The handle is stale if its job has ended, or if C code has freed it.
void Owner::drop() noexcept {
  core::api_cleanup("a destructor", [&] {
    core::Registry& registry = core::runtime().registry;
    const core::Handle handle = core::core_handle(handle_);
    if (core::Registry::predefined(handle)) return;
    if (const auto* comm = registry.find<core::Communicator>(handle)) {
      core::Attributes(*comm).clear();
    } else if (auto* window = registry.find<core::Window>(handle)) {
      core::Attributes(*window).clear();
      window->abandon();
    } else if (registry.find<core::Group>(handle) == nullptr &&
               registry.find<core::Datatype>(handle) == nullptr &&
               registry.find<core::File>(handle) == nullptr &&
               registry.find<core::Block>(handle) == nullptr) {
      return;
    }
    registry.remove(handle);
  });
}

}  // namespace belay::detail
