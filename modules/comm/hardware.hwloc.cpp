// Asking hwloc. Nothing is kept between calls, since a process can be bound anew.
module;
#include <hwloc.h>
#include <algorithm>
#include <array>
#include <cctype>
#include <memory>
#include <string>
#include <string_view>
#include <vector>
module belay.comm.hardware;
import belay.base.fail;

namespace belay::core {
namespace {

constexpr std::string_view prefix = "hwloc://";
constexpr std::array types{HWLOC_OBJ_MACHINE,  HWLOC_OBJ_PACKAGE, HWLOC_OBJ_DIE,
                           HWLOC_OBJ_NUMANODE, HWLOC_OBJ_L3CACHE, HWLOC_OBJ_L2CACHE,
                           HWLOC_OBJ_L1CACHE,  HWLOC_OBJ_CORE,    HWLOC_OBJ_PU};

std::string type_name(hwloc_obj_type_t type) { return std::string(prefix) + hwloc_obj_type_string(type); }

}  // namespace

std::vector<Resource> bound_resources() {
  hwloc_topology_t host = nullptr;
  checked(hwloc_topology_init(&host), "start hwloc");
  const std::unique_ptr<hwloc_topology, void (*)(hwloc_topology_t)> owner(host, hwloc_topology_destroy);
  // Ranks in different control groups must number the parts alike.
  hwloc_topology_set_flags(host, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
  checked(hwloc_topology_load(host), "read the host's layout");
  const std::unique_ptr<hwloc_bitmap_s, void (*)(hwloc_bitmap_t)> binding(hwloc_bitmap_alloc(),
                                                                          hwloc_bitmap_free);
  checked(hwloc_get_cpubind(host, binding.get(), HWLOC_CPUBIND_PROCESS), "read this process's binding");

  std::vector<Resource> resources;
  int instance = 0;
  for (const hwloc_obj_type_t type : types) {
    hwloc_obj_t part = hwloc_get_next_obj_by_type(host, type, nullptr);
    if (part != nullptr) resources.push_back({type_name(type), undefined});
    for (; part != nullptr; part = part->next_cousin, ++instance) {
      if (hwloc_bitmap_isincluded(binding.get(), part->cpuset) != 0) resources.back().instance = instance;
    }
  }
  return resources;
}

std::string resource_type(std::string_view name) {
  if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
  // hwloc reads an abbreviation and ignores what follows, so "no such thing" would be a NUMA node.
  if (!std::ranges::all_of(name, [](unsigned char letter) { return std::isalnum(letter) != 0; })) return "";
  hwloc_obj_type_t type{};
  return hwloc_type_sscanf(std::string(name).c_str(), &type, nullptr, 0) == 0 ? type_name(type) : "";
}

}  // namespace belay::core
