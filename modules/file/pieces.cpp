// How a rank tells an aggregator which bytes of a section of the file it wants, and the aggregator's copy
// of that section.
module;
#include <algorithm>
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
  Staging marks_;  // 1 for each byte that was put
  Bytes read_ = 0;
};

}  // namespace belay::core

namespace belay::core {
namespace {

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
  if (transfer == Transfer::write) marks_.assign(offsets.size(), std::byte{0});
}

void Section::put(std::span<const Pieces> list, const std::byte* packed) {
  for (const Pieces& pieces : list) {
    for_each_piece(pieces, [&packed, bytes = bytes_.data(), marks = marks_.data()](Bytes first, auto size) {
      std::memcpy(bytes + first, packed, size);
      std::memset(marks + first, 1, size);
      packed += size;
    });
  }
}

void Section::write_to(Disk& disk) const {
  const auto next = [&](Bytes from, int mark) {
    const void* found = std::memchr(marks_.data() + from, mark, offsets_.size() - from);
    return found != nullptr ? static_cast<const std::byte*>(found) - marks_.data() : offsets_.size();
  };
  for (Bytes first = next(0, 1); first < offsets_.size();) {
    const Bytes end = next(first, 0);
    disk.write(offsets_.first + first, std::span(bytes_).subspan(first, end - first));
    first = next(end, 1);
  }
}

void Section::read_from(const Disk& disk) {
  read_ = disk.read(offsets_.first, std::span(bytes_).first(offsets_.size()));
}

Bytes Section::get(std::span<const Pieces> list, std::byte* packed) const {
  Bytes present = 0;
  for (const Pieces& pieces : list) {
    for_each_piece(pieces, [&, bytes = bytes_.data(), read = read_](Bytes first, auto size) {
      std::memcpy(packed, bytes + first, size);
      packed += size;
      present += std::clamp<Bytes>(read - first, 0, static_cast<Bytes>(size));
    });
  }
  return present;
}

}  // namespace belay::core
