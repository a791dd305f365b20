// Choosing the cores of each rank, for --bind-to.
#pragma once
#include <dlfcn.h>
#include <hwloc.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <cstdio>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>
#include "system.hpp"

namespace belay::launcher {

// A kind of part of a host, with its name for us and Hydra, for PRRTE, and for srun.
struct Binding {
  const char* name;
  hwloc_obj_type_t type;
  const char* in_prrte;
  const char* in_slurm;  // null if it has none
};

inline constexpr Binding bindings[] = {
    {"hwthread", HWLOC_OBJ_PU, "hwthread", "threads"},   {"core", HWLOC_OBJ_CORE, "core", "cores"},
    {"l1cache", HWLOC_OBJ_L1CACHE, "l1cache", nullptr},  {"l2cache", HWLOC_OBJ_L2CACHE, "l2cache", nullptr},
    {"l3cache", HWLOC_OBJ_L3CACHE, "l3cache", nullptr},  {"numa", HWLOC_OBJ_NUMANODE, "numa", "ldoms"},
    {"socket", HWLOC_OBJ_PACKAGE, "package", "sockets"},
};

// Null for "none".
inline const Binding* binding_named(std::string_view name) {
  if (name == "none") return nullptr;
  std::string known;
  for (const Binding& binding : bindings) {
    if (name == binding.name || name == binding.in_prrte) return &binding;
    known.append(binding.name).append(", ");
  }
  throw Failure(exit_usage, "--bind-to takes " + known + "or none, not " + excerpt(name) + ".");
}

inline cpu_set_t available_cores() {
  cpu_set_t cores;
  checked(sched_getaffinity(0, sizeof cores, &cores), "list the available cores");
  return cores;
}

// hwloc is loaded on demand, since linking it would add a quarter of a millisecond to every launch.
inline void* hwloc_function(const char* name) {
  static void* const library = dlopen("libhwloc.so.15", RTLD_NOW);
  if (void* function = library != nullptr ? dlsym(library, name) : nullptr) return function;
  throw Failure(exit_failure, "--bind-to needs hwloc 2. Install it (libhwloc15 on Debian).");
}
#define FROM_HWLOC(function) reinterpret_cast<decltype(&(function))>(hwloc_function(#function))

// The cores of each such part that this process may use.
inline std::vector<cpu_set_t> available_parts(const Binding& binding) {
  hwloc_topology_t host = nullptr;
  checked(FROM_HWLOC(hwloc_topology_init)(&host), "start hwloc");
  const std::unique_ptr<hwloc_topology, void (*)(hwloc_topology_t)> owner(host,
                                                                          FROM_HWLOC(hwloc_topology_destroy));
  checked(FROM_HWLOC(hwloc_topology_load)(host), "read the host's layout");
  const int depth = FROM_HWLOC(hwloc_get_type_depth)(host, binding.type);
  const auto holds = FROM_HWLOC(hwloc_bitmap_isset);
  const cpu_set_t available = available_cores();
  std::vector<cpu_set_t> parts;
  for (hwloc_obj_t part = FROM_HWLOC(hwloc_get_obj_by_depth)(host, depth, 0); part != nullptr;
       part = part->next_cousin) {
    cpu_set_t cores = available;
    for (int core = 0; core < CPU_SETSIZE; ++core) {
      if (holds(part->cpuset, core) == 0) CPU_CLR(core, &cores);
    }
    if (CPU_COUNT(&cores) > 0) parts.push_back(cores);
  }
  if (parts.empty())
    throw Failure(exit_usage, std::string("this host has no ") + binding.name + " to bind to.");
  return parts;
}

// The claim is an abstract socket's name. Other jobs find it taken, and it goes with this process.
struct Place {
  cpu_set_t cores;
  Descriptor claim;
};

// A place for each rank. No part gets a second rank, of any job, until all have one.
inline std::vector<Place> claim_places(const Binding& binding, int ranks) {
  const std::vector<cpu_set_t> parts = available_parts(binding);
  std::vector<Place> places;
  for (size_t turn = 0; std::ssize(places) < ranks; ++turn) {
    const cpu_set_t& cores = parts[turn % parts.size()];
    int first = 0;
    while (!CPU_ISSET(first, &cores)) ++first;
    sockaddr_un name{.sun_family = AF_UNIX};
    std::snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "belay-core-%d-%zu", first,
                  turn / parts.size());
    Descriptor claim(checked(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "claim a core"));
    const int result = bind(claim.number(), reinterpret_cast<const sockaddr*>(&name), sizeof name);
    if (result < 0 && errno == EADDRINUSE) continue;
    checked(result, "claim a core");
    places.push_back({cores, std::move(claim)});
  }
  return places;
}

}  // namespace belay::launcher
