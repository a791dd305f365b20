// Listing the runs of a layout in packing order.
module;
#include <cstddef>
#include <span>
#include <vector>
module belay.datatype.layout;

namespace belay::core {
namespace {

class Lister {
 public:
  explicit Lister(std::span<Run> out) : out_(out) {}

  [[nodiscard]] std::span<Run> filled() const { return out_.first(filled_); }

  // Lists `layout` from a packed position to its end. False if the list became full.
  bool list(const Layout& layout, Bytes origin, Bytes position) {
    for (Place place{&layout, origin, position};;) {
      const Layout& at = *place.layout;
      if (at.body != nullptr && !at.body->table()) {
        place = enter(place);
        continue;
      }
      if (!list_leaf(place)) return false;
      if (unfinished_.empty()) return true;
      place = unfinished_.back();
      unfinished_.pop_back();
    }
  }

 private:
  struct Place {
    const Layout* layout;
    Bytes origin;
    Bytes position;
  };

  // Steps into the part at `place`, and remembers to carry on after it.
  Place enter(const Place& place) {
    const Layout& at = *place.layout;
    const Bytes inside = place.position % at.size;
    const std::size_t part = at.body->piece_at(inside);
    const Bytes after = place.position - inside + at.body->starts[part + 1];
    if (after < at.bytes()) unfinished_.push_back({&at, place.origin, after});
    return {&at.body->parts[part], place.origin + at.offset + place.position / at.size * at.stride,
            inside - at.body->starts[part]};
  }

  bool list_leaf(const Place& place) {
    const Layout& at = *place.layout;
    Bytes skip = place.position % at.size;
    for (Count index = place.position / at.size; index < at.count; ++index, skip = 0) {
      const Bytes origin = place.origin + at.offset + index * at.stride;
      if (!(at.body == nullptr ? add({origin + skip, at.size - skip}) : list_table(*at.body, origin, skip))) {
        return false;
      }
    }
    return true;
  }

  bool list_table(const Body& table, Bytes origin, Bytes position) {
    for (std::size_t run = table.piece_at(position); run < table.offsets.size(); ++run) {
      const Bytes end = table.start(run + 1);
      if (!add({origin + table.offsets[run] + position - table.start(run), end - position})) return false;
      position = end;
    }
    return true;
  }

  bool add(Run run) {
    if (filled_ != 0 && out_[filled_ - 1].displacement + out_[filled_ - 1].size == run.displacement) {
      out_[filled_ - 1].size += run.size;
      return true;
    }
    if (filled_ == out_.size()) return false;
    out_[filled_++] = run;
    return true;
  }

  std::span<Run> out_;
  std::size_t filled_ = 0;
  std::vector<Place> unfinished_;
};

}  // namespace

std::span<Run> runs_of_layout(const Layout& layout, const Data& data, Bytes offset, std::span<Run> out) {
  Lister lister(out);
  if (offset < data.bytes()) {
    Bodies bodies;
    lister.list(repeated(layout, data.count, data.type->extent(), bodies), 0, offset);
  }
  return lister.filled();
}

}  // namespace belay::core
