// Converting between a view's positions and the file's offsets.
module;
#include <algorithm>
#include <cstddef>
#include <limits>
#include <span>
module belay.file.view;
import belay.base.fail;
import belay.datatype.typemap;

namespace belay::core {

Range View::positions(Count start, Bytes size) const {
  if (start < 0) fail(ErrorClass::arg, "The offset is {}. It must be 0 or more.", start);
  if (size % unit_ != 0) {
    fail(ErrorClass::type,
         "The data takes {} bytes, and the view's etype, {}, takes {}. Transfer whole etypes.", size,
         etype->label(), unit_);
  }
  if (empty() && size > 0)
    fail(ErrorClass::type, "The view's filetype is empty, so it has no room for {} bytes. Use a count of 0.",
         size);
  Range range;
  Bytes reach = 0;
  if (__builtin_mul_overflow(start, unit_, &range.first) ||
      __builtin_add_overflow(range.first, size, &range.end) ||
      __builtin_add_overflow(range.end, tile_->size(), &reach) ||
      (!empty() && (__builtin_mul_overflow(range.end / tile_->size(), tile_->extent(), &reach) ||
                    __builtin_add_overflow(reach, tile_->true_lower_bound() + tile_->true_extent(), &reach) ||
                    __builtin_add_overflow(reach, displacement, &reach)))) {
    fail(ErrorClass::arg, "The offset {} reaches past byte 2^63 of the file. It counts etypes, not bytes.",
         start);
  }
  return range;
}

Bytes View::offset_of(Bytes position) const {
  if (empty()) return displacement;
  Run run;
  static_cast<void>(Data{nullptr, 1, tile_.get()}.runs(position % tile_->size(), {&run, 1}));
  return displacement + position / tile_->size() * tile_->extent() + run.displacement;
}

Bytes View::first_at(Range positions, Bytes offset) const {
  while (!positions.empty()) {
    const Bytes middle = positions.first + positions.size() / 2;
    offset_of(middle) < offset ? positions.first = middle + 1 : positions.end = middle;
  }
  return positions.first;
}

Count View::etypes_before(Bytes offset) const {
  if (empty() || offset <= displacement) return 0;
  const Count tiles = tile_->extent() == 0 ? 1 : (offset - displacement) / tile_->extent() + 1;
  return (first_at({0, times(tiles, tile_->size())}, offset) + unit_ - 1) / unit_;
}

bool View::ascending(Range positions) const {
  return !overlaps_ && (tile_->true_extent() <= tile_->extent() ||
                        positions.first / tile_->size() == (positions.end - 1) / tile_->size());
}

Range View::span_of(Range positions) const {
  if (ascending(positions)) return {offset_of(positions.first), offset_of(positions.end - 1) + 1};
  const auto start_of_tile = [&](Bytes position) { return offset_of(position - position % tile_->size()); };
  return {start_of_tile(positions.first), start_of_tile(positions.end - 1) + tile_->true_extent()};
}

Range View::part_in(Range positions, Range offsets) const {
  const Bytes first = first_at(positions, offsets.first);
  return {first, first_at({first, first + std::min(offsets.size(), positions.end - first)}, offsets.end)};
}

View::Grain View::grain_of(Range positions) const {
  constexpr Count sample = 64;
  Count runs = 0;
  Bytes bytes = 0;
  Range starts;
  for_each_run(positions, [&](Run run) {
    starts = {runs == 0 ? run.displacement : starts.first, run.displacement};
    bytes += run.size;
    return ++runs < sample;
  });
  return {bytes / runs, runs > 1 ? starts.size() / (runs - 1) : std::numeric_limits<Bytes>::max()};
}

void View::extract(const std::byte* copy, Bytes offset, Bytes position, std::span<std::byte> out) const {
  tiles(displaced(copy, displacement - offset), {position, position + std::ssize(out)}).pack(position, out);
}

}  // namespace belay::core
