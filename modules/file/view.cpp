// A file view: the bytes of a file that one rank sees, as a stream. A *position* counts bytes of that
// stream, and an *offset* bytes of the file.
module;
#include <algorithm>
#include <array>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>
export module belay.file.view;
export import belay.datatype.data;

export namespace belay::core {

// From `first` up to `end`.
struct Range {
  Bytes first = 0;
  Bytes end = 0;

  [[nodiscard]] Bytes size() const { return end - first; }
  [[nodiscard]] bool empty() const { return end <= first; }
  [[nodiscard]] Range within(Range other) const {
    return {std::max(first, other.first), std::min(end, other.end)};
  }
};

class View : public Object {
 public:
  // Raises an error for whatever the standard forbids. Only a view that is not `writable` may overlap itself.
  View(Bytes displacement, const Datatype& etype, const Datatype& filetype, std::string_view representation,
       bool writable);

  [[nodiscard]] bool external() const { return representation == "external32"; }
  // `type` as it lies in the file.
  [[nodiscard]] Ref<const Datatype> stored(const Datatype& type) const;
  // The bytes that an etype holds in the file, and never 0.
  [[nodiscard]] Bytes unit() const { return unit_; }
  [[nodiscard]] bool empty() const { return tile_->size() == 0; }

  // The positions of `size` bytes from etype `start` on. Raises an error unless the view has them.
  [[nodiscard]] Range positions(Count start, Bytes size) const;
  [[nodiscard]] Bytes offset_of(Bytes position) const;
  // The etypes that begin before `offset`.
  [[nodiscard]] Count etypes_before(Bytes offset) const;

  // The rest takes positions that positions() gave, and that are not empty.

  // Whether each byte lies after the one before.
  [[nodiscard]] bool ascending(Range positions) const;
  // Offsets that hold them all.
  [[nodiscard]] Range span_of(Range positions) const;
  // Those of some ascending positions that lie at these offsets.
  [[nodiscard]] Range part_in(Range positions, Range offsets) const;

  // The mean size of the first few runs, and the mean distance between their starts.
  struct Grain {
    Bytes size;
    Bytes pitch;
  };
  [[nodiscard]] Grain grain_of(Range positions) const;

  // Calls visit(Run) with offsets, in the stream's order, while it returns true.
  template <class Visit>
  void for_each_run(Range positions, Visit visit) const {
    std::array<Run, 256> batch;
    while (!positions.empty()) {
      // A run has at least one byte, so a short access does not pay for a whole batch.
      const auto room = std::span(batch).first(std::min(positions.size(), std::ssize(batch)));
      for (const Run run : tiles(nullptr, positions).runs(positions.first, room)) {
        const Bytes size = std::min(run.size, positions.size());
        if (!visit(Run{displacement + run.displacement, size})) return;
        positions.first += size;
        if (positions.empty()) return;
      }
    }
  }

  // Picks the stream's bytes out of a `copy` of the file from `offset` on.
  void extract(const std::byte* copy, Bytes offset, Bytes position, std::span<std::byte> out) const;

  const Bytes displacement;
  const Ref<const Datatype> etype;
  const Ref<const Datatype> filetype;
  const std::string representation;

 private:
  [[nodiscard]] Data tiles(std::byte* base, Range positions) const {
    return {base, (positions.end - 1) / tile_->size() + 1, tile_.get()};
  }
  [[nodiscard]] Bytes first_at(Range positions, Bytes offset) const;

  Ref<const Datatype> tile_;  // the filetype as stored
  Bytes unit_ = 1;
  bool overlaps_ = false;  // within a tile
};

}  // namespace belay::core
