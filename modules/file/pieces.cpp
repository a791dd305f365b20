// How a rank tells an aggregator which bytes of a section of the file it wants, and the aggregator's copy
// of that section.
module;
#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <type_traits>
#include <vector>
export module belay.file.pieces;
export import belay.file.access;

export namespace belay::core {

// `count` runs of `size` bytes, `stride` apart, from byte `first` of a section. A regular view needs few.
struct Pieces {
  std::int32_t first;
  std::int32_t size;
  std::int32_t stride;
  std::int32_t count;
};

// Lists where `part` of a view lies in the section that starts at `offset`.
void list_pieces(const View& view, Range part, Bytes offset, std::vector<Pieces>& list);
Bytes size_of(std::span<const Pieces> list);

class Section {
 public:
  // Starts on other bytes of the file, and has none of them yet.
  void reset(Range offsets, Transfer transfer);

  void put(std::span<const Pieces> list, const std::byte* packed);
  // Writes exactly the bytes that were put.
  void write_to(Disk& disk) const;

  void read_from(const Disk& disk);
  // Gives the bytes that it packed, which are all unless the file has ended.
  Bytes get(std::span<const Pieces> list, std::byte* packed) const;

 private:
  Range offsets_;
  Staging bytes_;
  std::vector<std::uint64_t> marks_;  // a bit for each byte that was put
  Bytes read_ = 0;
};

}  // namespace belay::core

namespace belay::core {
namespace {

constexpr std::size_t word_bits = 64;
constexpr std::uint64_t all_bits = ~std::uint64_t{0};

void set_bits(std::uint64_t* words, std::size_t first, std::size_t count) {
  const std::size_t last = first + count - 1;
  std::uint64_t bits = all_bits << first % word_bits;
  for (std::size_t word = first / word_bits; word < last / word_bits; ++word, bits = all_bits)
    words[word] |= bits;
  words[last / word_bits] |= bits & all_bits >> (word_bits - 1 - last % word_bits);
}

// The first bit from `first` on that has this value, or the number of bits.
std::size_t find_bit(std::span<const std::uint64_t> words, std::size_t first, bool value) {
  std::uint64_t bits = all_bits << first % word_bits;
  for (std::size_t word = first / word_bits; word < words.size(); ++word, bits = all_bits) {
    if (const std::uint64_t found = bits & (value ? words[word] : ~words[word]))
      return word * word_bits + std::countr_zero(found);
  }
  return words.size() * word_bits;
}

// Calls visit(first, size) for each run. The size is a constant for common numbers, whose copies are then
// inlined.
template <class Visit>
void for_each_piece(Pieces pieces, Visit visit) {
  const auto loop = [&](auto size) {
    for (Count index = 0; index < pieces.count; ++index) visit(pieces.first + index * pieces.stride, size);
  };
  switch (pieces.size) {
    case 4: return loop(std::integral_constant<std::size_t, 4>{});
    case 8: return loop(std::integral_constant<std::size_t, 8>{});
    case 16: return loop(std::integral_constant<std::size_t, 16>{});
    default: return loop(static_cast<std::size_t>(pieces.size));
  }
}

}  // namespace

void list_pieces(const View& view, Range part, Bytes offset, std::vector<Pieces>& list) {
  list.clear();
  Pieces open{};
  std::int32_t previous = 0;
  view.for_each_run(part, [&](Run run) {
    const auto first = static_cast<std::int32_t>(run.displacement - offset);
    if (run.size == open.size && (open.count == 1 || first - previous == open.stride)) {
      open.stride = first - previous;
      ++open.count;
    } else {
      if (open.count > 0) list.push_back(Pieces(open));
      open = {first, static_cast<std::int32_t>(run.size), 0, 1};
    }
    previous = first;
    return true;
  });
  if (open.count > 0) list.push_back(Pieces(open));
}

Bytes size_of(std::span<const Pieces> list) {
  Bytes size = 0;
  for (const Pieces& pieces : list) size += Bytes{pieces.size} * pieces.count;
  return size;
}

void Section::reset(Range offsets, Transfer transfer) {
  offsets_ = offsets;
  read_ = 0;
  room_in(bytes_, offsets.size());
  if (transfer == Transfer::write) marks_.assign(offsets.size() / word_bits + 1, 0);
}

void Section::put(std::span<const Pieces> list, const std::byte* packed) {
  for (const Pieces& pieces : list) {
    for_each_piece(pieces, [&packed, bytes = bytes_.data(), marks = marks_.data()](Bytes first, auto size) {
      std::memcpy(bytes + first, packed, size);
      set_bits(marks, first, size);
      packed += size;
    });
  }
}

void Section::write_to(Disk& disk) const {
  for (Bytes first = find_bit(marks_, 0, true); first < offsets_.size();) {
    const Bytes end = find_bit(marks_, first, false);
    disk.write(offsets_.first + first, std::span(bytes_).subspan(first, end - first));
    first = find_bit(marks_, end, true);
  }
}

void Section::read_from(const Disk& disk) {
  read_ = disk.read(offsets_.first, std::span(bytes_).first(offsets_.size()));
}

Bytes Section::get(std::span<const Pieces> list, std::byte* packed) const {
  std::byte* next = packed;
  const auto take = [&next, bytes = bytes_.data()](Bytes first, auto size) {
    std::memcpy(next, bytes + first, size);
    next += size;
  };
  for (const Pieces& pieces : list) {
    if (read_ == offsets_.size()) {
      for_each_piece(pieces, take);
    } else {
      for_each_piece(
          pieces, [&](Bytes first, Bytes size) { take(first, std::clamp<Bytes>(read_ - first, 0, size)); });
    }
  }
  return next - packed;
}

}  // namespace belay::core
