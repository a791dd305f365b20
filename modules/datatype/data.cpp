// Typed memory, and the stream of bytes that it packs into.
module;
#include <cstddef>
#include <span>
export module belay.datatype.data;
export import belay.datatype.datatype;

export namespace belay::core {

// Consecutive bytes, relative to the base of some Data.
struct Run {
  Bytes displacement = 0;
  Bytes size = 0;
};

// `count` elements of a committed `type` at `base`. MPI_BOTTOM is a null base with absolute addresses.
// It borrows both: a request keeps its own Ref to the type.
struct Data {
  std::byte* base = nullptr;
  Count count = 0;
  const Datatype* type = nullptr;

  [[nodiscard]] Bytes bytes() const { return count * type->size(); }

  // Whether it is one run of bytes() bytes from first_byte().
  [[nodiscard, gnu::always_inline]] inline bool contiguous() const {
    return type->dense() || count == 0 || (count == 1 && type->gapless());
  }
  [[nodiscard]] std::byte* first_byte() const;

  // Move any window of the packed stream, even one inside an element. It must lie within bytes().
  // They keep no state, and finding `offset` costs the logarithm of the type's description.
  void pack(Bytes offset, std::span<std::byte> out) const;
  void unpack(Bytes offset, std::span<const std::byte> in) const;

  // Lists where the packed stream lies in memory, in order from `offset`, with neighbours merged.
  // Returns the part of `out` that it filled, which is all of it unless the data ends.
  [[nodiscard]] std::span<Run> runs(Bytes offset, std::span<Run> out) const;

  [[nodiscard]] Signature signature() const { return type->signature(); }
  // False only if receiving such a message here would turn it into garbage.
  [[nodiscard]] bool accepts(Signature sent, Bytes sent_bytes) const;
};

// `base + distance`, which is also defined for a null base.
std::byte* displaced(const void* base, Bytes distance);

Data raw_bytes(void* base, Bytes size);

// Copies from.bytes() bytes, which `to` must have room for, with bounded staging.
void copy(Data from, Data to);

// The memory that `count` elements touch, relative to their base. The extent may be negative.
struct Footprint {
  Bytes first = 0;
  Bytes size = 0;
};
// Raises MPI_ERR_COUNT if that, or the packed size, does not fit in 63 bits.
Footprint footprint(const Datatype& type, Count count);

}  // namespace belay::core
