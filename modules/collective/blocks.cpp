// The buffer of a collective, seen as one block of typed memory for each peer.
module;
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <vector>
export module belay.collective.blocks;
export import belay.datatype.data;

export namespace belay::core {

// A borrowed array of either width, so that the counts of a C call need no conversion.
class Numbers {
 public:
  Numbers() = default;
  Numbers(const int* narrow) : narrow_(narrow) {}
  Numbers(const std::int64_t* wide) : wide_(wide) {}

  explicit operator bool() const { return narrow_ != nullptr || wide_ != nullptr; }
  std::int64_t operator[](int index) const { return narrow_ != nullptr ? narrow_[index] : wide_[index]; }

 private:
  const int* narrow_ = nullptr;
  const std::int64_t* wide_ = nullptr;
};

// `count` elements from element `first` on.
inline Data slice(const Data& data, Count first, Count count) {
  return {displaced(data.base, first * data.type->extent()), count, data.type};
}

// It borrows the memory, the arrays and the types.
class Blocks {
 public:
  // No buffer: one that is not significant here, or MPI_IN_PLACE.
  Blocks() = default;
  // Blocks like `first`, one after another.
  Blocks(const Data& first) : first_(first), stride_(first.count) {}
  // The v forms: displacements count extents of `type`.
  Blocks(void* base, Numbers counts, Numbers displacements, const Datatype& type)
      : first_{static_cast<std::byte*>(base), 0, &type}, arrays_{counts, displacements} {}
  // The w forms: displacements count bytes. The type of an empty block may be null.
  Blocks(void* base, Numbers counts, Numbers displacements, const Datatype* const* types)
      : first_{static_cast<std::byte*>(base), 0, &byte_type()}, arrays_{counts, displacements, types} {}

  // The same block for every peer.
  static Blocks repeated(const Data& block) {
    Blocks blocks(block);
    blocks.stride_ = 0;
    return blocks;
  }
  // Equal parts of `whole`, of which the last ones may be short or empty.
  static Blocks split(const Data& whole, int parts) {
    Blocks blocks(slice(whole, 0, (whole.count + parts - 1) / parts));
    blocks.end_ = whole.count;
    return blocks;
  }

  explicit operator bool() const { return first_.type != nullptr; }
  // Whether counts come from an array.
  [[nodiscard]] bool varying() const { return static_cast<bool>(arrays_.counts); }
  [[nodiscard]] Count count(int index) const { return arrays_.counts[index]; }
  // The first block, unless they are varying: then only its base and type mean anything.
  [[nodiscard]] const Data& first() const { return first_; }

  Data operator[](int index) const {
    if (!varying()) {
      const Count start = std::min(index * stride_, end_);
      return slice(first_, start, std::min(first_.count, end_ - start));
    }
    const Count count = arrays_.counts[index];
    if (count == 0) return first_;  // whose displacement may be anything
    Data block = slice(first_, arrays_.displacements[index], count);
    if (arrays_.types != nullptr) block.type = arrays_.types[index];
    return block;
  }

  // The packed size of the first `size` blocks.
  [[nodiscard]] Bytes bytes(int size) const;

  // Owns what some Blocks borrowed, apart from the memory.
  class Keeper {
   public:
    // Keeps the types and copies the arrays of the first `size` blocks, and points `blocks` at the copies.
    Keeper(Blocks& blocks, int size);

   private:
    std::vector<std::int64_t> numbers_;
    std::vector<const Datatype*> types_;
    std::vector<Ref<const Datatype>> owned_;
  };

 private:
  struct Arrays {
    Numbers counts;
    Numbers displacements;
    const Datatype* const* types = nullptr;
  };

  Data first_;
  Count stride_ = 0;
  Count end_ = std::numeric_limits<Count>::max();
  Arrays arrays_;
};

}  // namespace belay::core
