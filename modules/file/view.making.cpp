// Making a view: its types as the file stores them, and the standard's rules for them.
module;
#include <algorithm>
#include <limits>
#include <optional>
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
    const Composition& blocks = type.blocks();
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
                           Composition{.length = type.external_size(), .old = map_of(byte_type())});
    Composition blocks = type.blocks();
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

}  // namespace belay::core
