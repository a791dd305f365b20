// What a process can learn about how it was launched, and where.
module;
#include <span>
#include <string>
#include <vector>
export module belay.comm.surroundings;
export import belay.comm.info;

export namespace belay::core {

// The value of the key mpi_memory_alloc_kinds: the memory that buffers can be in.
inline constexpr const char* memory_kinds = "mpi,system";

std::string host_name();
std::vector<std::string> own_command_line();

// The keys of MPI_INFO_ENV. The same command line always gives the same ones, before the engine starts
// and after. A value too long for an info object is left out.
Ref<Info> launch_info(std::span<const std::string> command_line);

}  // namespace belay::core
