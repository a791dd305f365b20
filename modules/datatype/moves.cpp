// The loops that packing comes down to. Each picks its instructions once for a whole series of runs.
module;
#include <cstddef>
#include <cstdint>
export module belay.datatype.moves;
export import belay.base.quantities;

export namespace belay::core {

enum class Direction : bool { pack, unpack };

// `count` runs of `width` bytes, evenly spaced on both sides.
void move_strided(std::byte* to, Bytes to_stride, const std::byte* from, Bytes from_stride, Count count,
                  Bytes width);

// `count` runs of `width` bytes, at `offsets` from `memory`.
void move_indexed(Direction direction, std::byte* memory, std::byte* packed, const std::int32_t* offsets,
                  Count count, Bytes width);

// The same for unequal runs: run i has starts[i + 1] - starts[i] bytes.
void move_ragged(Direction direction, std::byte* memory, std::byte* packed, const std::int32_t* offsets,
                 Count count, const Bytes* starts);

}  // namespace belay::core
