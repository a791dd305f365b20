// Checking a view, and converting between its positions and the file's offsets.
module;
#include <algorithm>
#include <cstddef>
#include <limits>
#include <optional>
#include <span>
#include <string_view>
#include <unordered_map>
#include <utility>
module belay.file.view;
import belay.base.fail;
import belay.datatype.typemap;

namespace belay::core {
namespace {

// Gives `derive(type, known)`, where `known` holds the results for the types inside it.
template <class Result, class Derive>
Result from_inside_out(const Datatype& outermost, Derive derive) {
  std::unordered_map<const TypeMap*, Result> known;
  map_of(outermost).bottom_up([&](const TypeMap& type) { return known.contains(&type); },
                              [&](const TypeMap& type) { known.emplace(&type, derive(type, known)); });
  return known.at(&map_of(outermost));
}

// From best to worst.
enum class Course { ascending, overlapping, descending };

// It takes time for the type's description, not for its elements.
Course course_of(const Datatype& outermost) {
  return from_inside_out<Course>(outermost, [](const TypeMap& type, const auto& known) {
    Course course = Course::ascending;
    if (type.scalar()) return course;
    const auto follow = [&](Range earlier, Bytes next) {
      if (next < earlier.end)
        course = std::max(course, next < earlier.first ? Course::descending : Course::overlapping);
    };
    const Blocks& blocks = type.blocks();
    Range last{std::numeric_limits<Bytes>::min(), std::numeric_limits<Bytes>::min()};
    for (Count block = 0; block < (blocks.regular() ? std::min<Count>(blocks.count, 2) : blocks.count);
         ++block) {
      const TypeMap& inner = blocks.type_of(block);
      const Count length = blocks.length_of(block);
      if (length == 0 || inner.size() == 0) continue;
      course = std::max(course, known.at(&inner));
      if (length > 1) follow({0, inner.true_extent()}, inner.extent());
      const Bytes first = blocks.displacement_of(block) + inner.true_lower_bound();
      follow(last, first);
      last = {first, first + (length - 1) * inner.extent() + inner.true_extent()};
    }
    return course;
  });
}

// The same shape in bytes, with the widths of external32 and no padding. Displacements that count
// elements are scaled, and those that count bytes stay, as the standard says.
Ref<const Datatype> external_form(const Datatype& outermost) {
  const auto form = from_inside_out<Ref<TypeMap>>(outermost, [](const TypeMap& type, const auto& known) {
    if (type.combiner == Combiner::named)
      return make<TypeMap>(Combiner::contiguous,
                           Blocks{.length = type.external_size(), .old = map_of(byte_type())});
    Blocks blocks = type.blocks();
    const bool dimension = (type.combiner == Combiner::subarray || type.combiner == Combiner::darray);
    const TypeMap* element = dimension ? &blocks.type_of(blocks.count - 1) : blocks.old.get();
    if (element != nullptr && blocks.unit == element->extent()) blocks.unit = known.at(element)->extent();
    if (blocks.old) blocks.old = known.at(blocks.old.get());
    for (Ref<const TypeMap>& member : blocks.types) member = known.at(member.get());
    std::optional<Markers> markers;
    if (dimension && element->extent() != 0)
      markers = {0, times(type.extent() / element->extent(), blocks.unit)};
    if (type.combiner == Combiner::resized) markers = {type.lower_bound(), type.extent()};
    return make<TypeMap>(type.combiner, std::move(blocks), markers);
  });
  form->commit();
  return form;
}

// Gives whether it overlaps itself.
bool check_type(std::string_view role, const Datatype& given, const Datatype& stored, bool writable) {
  if (!given.committed())
    fail(ErrorClass::type, "The {}, {}, is not committed. Call MPI_Type_commit first.", role, given.label());
  if (stored.size() == 0) return false;
  const Course course = course_of(stored);
  if (course == Course::descending || stored.true_lower_bound() < 0 || stored.extent() < 0) {
    fail(ErrorClass::io,
         "The {}, {}, has a displacement that is negative or less than the one before.\n"
         "Sort its displacements, and put the reordering in the datatype of the buffer.",
         role, given.label());
  }
  if (course == Course::overlapping && writable) {
    fail(ErrorClass::io, "The {}, {}, overlaps itself. That is allowed only with MPI_MODE_RDONLY.", role,
         given.label());
  }
  return course == Course::overlapping;
}

}  // namespace

View::View(Bytes displacement, const Datatype& etype, const Datatype& filetype,
           std::string_view representation, bool writable)
    : displacement(displacement), etype(etype), filetype(filetype), representation(representation) {
  if (representation != "native" && representation != "internal" && !external()) {
    fail(ErrorClass::unsupported_datarep, R"(datarep is "{}". Use "native", "internal" or "external32".)",
         representation);
  }
  if (displacement < 0)
    fail(ErrorClass::arg, "The view's displacement is {}. It must be 0 or more.", displacement);
  const Ref<const Datatype> element = stored(etype);
  tile_ = stored(filetype);
  check_type("etype", etype, *element, writable);
  overlaps_ = check_type("filetype", filetype, *tile_, writable);
  unit_ = std::max<Bytes>(element->size(), 1);
  if (!empty() && (element->size() == 0 || tile_->size() % unit_ != 0)) {
    fail(ErrorClass::type,
         "The filetype holds {} bytes and the etype {}. Build the filetype from whole etypes.", tile_->size(),
         element->size());
  }
}

Ref<const Datatype> View::stored(const Datatype& type) const {
  return external() ? external_form(type) : type;
}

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
