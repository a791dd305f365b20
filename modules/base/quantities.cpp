// The numbers that the engine speaks in.
module;
#include <cstddef>
#include <cstdint>
export module belay.base.quantities;

export namespace belay::core {

using Bytes = std::int64_t;  // a size or a displacement
using Count = std::int64_t;  // a number of elements
using Rank = int;            // a place in some group
using Tag = int;

// A rank of the whole job. It is a type of its own because mistaking it for a Rank goes unnoticed
// on MPI_COMM_WORLD.
enum class Process : int {};
constexpr std::size_t index_of(Process process) { return static_cast<std::size_t>(process); }
constexpr Rank world_rank(Process process) { return static_cast<Rank>(process); }

// These have the values of the standard ABI.
inline constexpr Rank any_source = -1;
inline constexpr Tag any_tag = -2;
inline constexpr Rank proc_null = -3;
inline constexpr Rank root_here = -4;
inline constexpr int undefined = -32766;

inline constexpr Bytes kib = 1024;
inline constexpr Bytes mib = kib * kib;
inline constexpr Bytes cache_line = 64;

constexpr Bytes round_up(Bytes size, Bytes unit) { return (size + unit - 1) / unit * unit; }

}  // namespace belay::core
