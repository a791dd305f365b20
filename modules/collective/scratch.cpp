// The temporary memory of algorithms.
module;
#include <algorithm>
#include <cstddef>
#include <iterator>
#include <span>
export module belay.collective.scratch;
export import belay.collective.team;

export namespace belay::core {

class Memory {
 public:
  Memory(const Team& team, Bytes size)
      : exchange_(team.exchange),
        size_(size),
        bytes_(size > 0 ? static_cast<std::byte*>(take_block(size)) : nullptr) {}
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;
  ~Memory() {
    if (bytes_ == nullptr) return;
    exchange_.release_buffers();
    return_block(bytes_, size_);
  }

  [[nodiscard]] std::byte* at(Bytes offset) const { return displaced(bytes_, offset); }

 private:
  Exchange& exchange_;
  Bytes size_;
  std::byte* bytes_;
};

// Packed elements of `type`. They keep their kind if they have only one, so that receivers can check it.
Data packed(std::byte* bytes, Bytes size, const Datatype& type) {
  const Datatype& basic = type.basic() == Predefined::none ? byte_type() : predefined_type(type.basic());
  if (!basic.dense() || basic.size() == 0 || size % basic.size() != 0) return raw_bytes(bytes, size);
  return {bytes, size / basic.size(), &basic};
}

// Room for `count` packed blocks like `block`.
struct PackedBlocks {
  PackedBlocks(const Team& team, const Data& block, int count)
      : memory(team, count * block.bytes()), blocks(packed(memory.at(0), block.bytes(), *block.type)) {}

  Memory memory;
  Blocks blocks;
};

// Room for `count` vectors that are laid out like `like`, as a user's operation expects them.
class Vectors {
 public:
  Vectors(const Team& team, const Data& like, int count = 1)
      : like_(like),
        span_(count > 0 ? aligned_footprint(like) : Footprint{}),
        memory_(team, count * span_.size) {}

  Data operator[](int index) const {
    return {memory_.at(index * span_.size - span_.first), like_.count, like_.type};
  }

 private:
  static Footprint aligned_footprint(const Data& data) {
    constexpr Bytes alignment = alignof(std::max_align_t);
    const Footprint exact = footprint(*data.type, data.count);
    const Bytes first = exact.first & -alignment;
    return {first, round_up(exact.first - first + exact.size, alignment)};
  }

  Data like_;
  Footprint span_;
  Memory memory_;
};

// The packed form of some data in segments of bytes, which is how ranks whose datatypes differ can
// agree on where to cut. Two successive segments can be in use at once.
class Stream {
 public:
  enum class Staging { if_scattered, always };

  Stream(const Team& team, const Data& data, Staging staging = Staging::if_scattered)
      : exchange_(team.exchange),
        data_(data),
        segment_(team.tuning().segment),
        staged_(staging == Staging::always || !data.contiguous()),
        memory_(team, staged_ ? std::min(data.bytes(), 2 * segment_) : 0) {}

  // Empty data has one empty segment.
  [[nodiscard]] Count segments() const {
    return std::max<Count>(1, (data_.bytes() + segment_ - 1) / segment_);
  }

  Data operator[](Count index) const {
    const std::span<std::byte> bytes = place(index);
    return packed(bytes.data(), std::ssize(bytes), *data_.type);
  }
  // These two bring a segment up to date with the data, and the data with a segment.
  void load(Count index) const {
    if (staged_ && !exchange_.failed()) data_.pack(index * segment_, place(index));
  }
  void store(Count index) const {
    if (staged_ && !exchange_.failed()) data_.unpack(index * segment_, place(index));
  }

 private:
  [[nodiscard]] std::span<std::byte> place(Count index) const {
    return {staged_ ? memory_.at(index % 2 * segment_) : displaced(data_.first_byte(), index * segment_),
            static_cast<std::size_t>(std::min(segment_, data_.bytes() - index * segment_))};
  }

  const Exchange& exchange_;
  Data data_;
  Bytes segment_;
  bool staged_;
  Memory memory_;
};

}  // namespace belay::core
