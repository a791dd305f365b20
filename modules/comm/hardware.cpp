// The parts of its host that this process is bound to.
module;
#include <string>
#include <string_view>
#include <vector>
export module belay.comm.hardware;
export import belay.base.quantities;

export namespace belay::core {

struct Resource {
  std::string type;  // such as "hwloc://Core"
  // Tells the one that holds the process from the host's others, of any type. `undefined` if no one does.
  int instance;
};

// One for each type that the host has, largest first.
std::vector<Resource> bound_resources();

// The type as Resource spells it, given any of hwloc's names with or without the prefix. Else empty.
std::string resource_type(std::string_view name);

}  // namespace belay::core
