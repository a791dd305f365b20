// Splitting a communicator by what its ranks share.
module;
#include <optional>
#include <string>
#include <string_view>
#include <vector>
export module belay.comm.placement;
export import belay.comm.constructors;
import belay.base.fail;
import belay.comm.hardware;
import belay.comm.hints;

namespace belay::core {

// The values are those of the standard ABI.
export enum class SplitType : int {
  none = undefined,
  shared = 221,
  hardware_unguided,
  hardware_guided,
  resource_guided
};

constexpr std::string_view type_key = "mpi_hw_resource_type";
constexpr std::string_view whole_host = "mpi_shared_memory";

// The least of the communicator's processes on this host, which is the same colour for all of them.
int host_colour(const Communicator& parent) {
  Process least = parent.engine().place().self;
  for (const Group* side : {&parent.group(), &parent.peers()}) {
    for (Rank rank = 0; rank < side->size(); ++rank) {
      const Process process = side->process(rank);
      if (process < least && parent.engine().shares_host(process)) least = process;
    }
  }
  return world_rank(least);
}

// A guided split is one by `outer` and then one by `inner`. Every rank makes the first, whatever it asks for.
struct Colours {
  int outer = undefined;
  int inner = 0;
};

Colours guided_colours(const Communicator& parent, SplitType type, const Info& hints) {
  const std::optional<std::string_view> wanted = hints.get(type_key);
  const auto set = type == SplitType::resource_guided ? hints.get("mpi_pset_name") : std::nullopt;
  if (wanted && set) return {};
  if (set && parent.group().session()) {
    if (set == "mpi://WORLD") return {.outer = parent.engine().place().size};
    if (set == "mpi://SELF") return {.outer = world_rank(parent.engine().place().self)};
  }
  if (wanted == whole_host) return {.outer = host_colour(parent)};
  const std::string name = resource_type(wanted.value_or(""));
  if (name.empty()) return {};
  for (const Resource& resource : bound_resources()) {
    if (resource.type == name) return {host_colour(parent), resource.instance};
  }
  return {};
}

Ref<Communicator> labelled(Ref<Communicator> child, std::string_view resource) {
  if (child) set_hint(*child, type_key, resource);
  return child;
}

bool smaller(const Communicator& child, const Communicator& parent) {
  return child.size() < parent.size() || child.peers().size() < parent.peers().size();
}

// The largest resource that holds this rank but not all of them.
Ref<Communicator> split_unguided(const Communicator& parent, int key) {
  const Ref<Communicator> host = split(parent, host_colour(parent), key);
  if (!host || smaller(*host, parent)) return labelled(host, whole_host);
  Ref<Communicator> found;
  for (const Resource& resource : bound_resources()) {
    const Ref<Communicator> part = split(*host, found ? undefined : resource.instance, 0);
    if (part && smaller(*part, parent)) found = labelled(part, resource.type);
  }
  return found;
}

// Null for a rank that no one resource of the type holds, or if the hints name no known type.
// The result of a hardware split has the hint "mpi_hw_resource_type".
export Ref<Communicator> split_by_type(const Communicator& parent, SplitType type, int key,
                                       const Info& hints) {
  switch (type) {
    case SplitType::none: return split(parent, undefined, key);
    case SplitType::shared: return split(parent, host_colour(parent), key);
    case SplitType::hardware_unguided: return split_unguided(parent, key);
    case SplitType::hardware_guided:
    case SplitType::resource_guided: {
      const Colours colours = guided_colours(parent, type, hints);
      const Ref<Communicator> outer = split(parent, colours.outer, key);
      const Ref<Communicator> child = outer ? split(*outer, colours.inner, 0) : nullptr;
      const std::optional<std::string_view> wanted = hints.get(type_key);
      return wanted ? labelled(child, *wanted) : child;
    }
  }
  split(parent, undefined, key);  // so that the others go on
  fail(ErrorClass::arg, "The split type is {}. Use one of MPI_COMM_TYPE_*, or MPI_UNDEFINED.",
       static_cast<int>(type));
}

}  // namespace belay::core
