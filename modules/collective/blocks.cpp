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

// Field by field: a wide load of what narrow stores have just written waits for every store before them.
inline Data copy_of(const Data& data) { return {data.base, data.count, data.type}; }

// `count` elements from element `first` on.
inline Data slice(const Data& data, Count first, Count count) {
  return {displaced(data.base, first * data.type->extent()), count, data.type};
}

// Up to `limit` elements from element `first` on, which may be past the end.
inline Data clipped(const Data& data, Count first, Count limit) {
  first = std::min(first, data.count);
  return slice(data, first, std::min(limit, data.count - first));
}

// It borrows the memory, the arrays and the types.
class Blocks {
  struct Arrays {
    Numbers counts;
    Numbers displacements;
    const Datatype* const* types = nullptr;
  };

 public:
  // No buffer: one that is not significant here, or MPI_IN_PLACE.
  Blocks() = default;
  // Blocks like `first`, one after another.
  Blocks(const Data& first) : first_(copy_of(first)), stride_(first.count) {}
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

  // `length` blocks of one size from `index` on, as one.
  [[nodiscard]] Data run(int index, int length) const {
    return slice(first_, index * stride_, length * stride_);
  }

  // Owns what some Blocks borrowed, apart from the memory.
  class Keeper {
   public:
    // Keeps the types and copies the arrays of the first `size` blocks, and points `blocks` at the copies.
    Keeper(Blocks& blocks, int size) : type_(blocks ? Ref(*blocks.first_.type) : nullptr) {
      if (blocks.varying()) copy(blocks.arrays_, size);
    }

   private:
    void copy(Arrays& arrays, int size);

    Ref<const Datatype> type_;
    std::vector<std::int64_t> numbers_;
    std::vector<const Datatype*> types_;
    std::vector<Ref<const Datatype>> owned_;
  };

 private:
  Data first_;
  Count stride_ = 0;
  Count end_ = std::numeric_limits<Count>::max();
  Arrays arrays_;
};

void Blocks::Keeper::copy(Arrays& arrays, int size) {
  numbers_.resize(2 * static_cast<std::size_t>(size));
  for (int index = 0; index < size; ++index) {
    numbers_[index] = arrays.counts[index];
    if (arrays.displacements) numbers_[size + index] = arrays.displacements[index];
    if (arrays.types == nullptr) continue;
    types_.push_back(arrays.types[index]);
    if (types_.back() != nullptr) owned_.emplace_back(*types_.back());
  }
  arrays = {numbers_.data(), numbers_.data() + size, types_.empty() ? nullptr : types_.data()};
}

}  // namespace belay::core
