// The life of a type map: its size and bounds when it is made, its layout at commit, and its end.
module;
#include <algorithm>
#include <cstddef>
#include <limits>
#include <optional>
#include <utility>
#include <vector>
module belay.datatype.typemap;
import belay.base.fail;

namespace belay::core {
namespace {

[[noreturn]] void overflow() {
  fail(ErrorClass::count,
       "The datatype's size or bounds do not fit in 63 bits. Check its counts, strides and displacements.");
}

Bytes minus(Bytes left, Bytes right) {
  Bytes result = 0;
  if (__builtin_sub_overflow(left, right, &result)) overflow();
  return result;
}

struct Interval {
  Bytes low = std::numeric_limits<Bytes>::max();
  Bytes high = std::numeric_limits<Bytes>::min();

  void cover(Interval other) { *this = {std::min(low, other.low), std::max(high, other.high)}; }
  // Where a lower and an upper bound get to, in things that start anywhere in this interval.
  [[nodiscard]] Interval widened(Bytes lower, Bytes upper) const {
    return {plus(low, lower), plus(high, upper)};
  }
};

// Releases a type, and in a loop whatever that frees in turn. The lock of the calls guards the state.
void release_flat(Ref<const TypeMap> type) {
  constexpr int deepest_recursion = 32;
  static constinit int depth = 0;
  static constinit std::vector<Ref<const TypeMap>>* postponed = nullptr;
  if (depth == deepest_recursion) return postponed->push_back(std::move(type));
  std::vector<Ref<const TypeMap>> mine;
  if (depth++ == 0) postponed = &mine;
  type = nullptr;
  while (!mine.empty()) {
    type = std::move(mine.back());
    mine.pop_back();
    type = nullptr;
  }
  if (--depth == 0) postponed = nullptr;
}

// A pair is laid out as the C struct of its two members.
Composition members_of(const TypeFacts& pair) {
  const TypeMap& value = map_of(predefined_type(pair.value));
  const TypeMap& index = map_of(predefined_type(pair.index));
  return {.count = 2, .displacements = {0, round_up(value.size(), index.size())}, .types = {value, index}};
}

}  // namespace

Bytes plus(Bytes left, Bytes right) {
  Bytes result = 0;
  if (__builtin_add_overflow(left, right, &result)) overflow();
  return result;
}

Bytes times(Bytes left, Bytes right) {
  Bytes result = 0;
  if (__builtin_mul_overflow(left, right, &result)) overflow();
  return result;
}

Bytes Composition::displacement_of(Count block) const {
  return times(displacements.empty() ? plus(first, times(block, stride)) : displacements[block], unit);
}

// Sums up a type map. As in the standard, only data and markers count: a block of no elements has
// neither, and once there is a marker the data no longer sets the bounds.
class Tally {
 public:
  explicit Tally(TypeMap& map) : map_(map) {
    const Composition& blocks = map.blocks_;
    if (blocks.old) map.basic_ = blocks.old->basic();
    if (!blocks.regular()) {
      for (Count block = 0; block < blocks.count; ++block) add(block, block);
    } else if (blocks.count != 0) {
      add(0, blocks.count - 1);
    }
  }

  void set_bounds(std::optional<Markers> markers) {
    if (map_.size_ != 0) {
      map_.true_lower_bound_ = data_.low;
      map_.true_extent_ = minus(data_.high, data_.low);
    }
    if (!markers && map_.marked_) markers = Markers{markers_.low, minus(markers_.high, markers_.low)};
    map_.marked_ = markers.has_value();
    map_.lower_bound_ = markers ? markers->lower_bound : map_.true_lower_bound_;
    map_.extent_ =
        markers ? markers->extent : plus(map_.true_extent_, map_.alignment_ - 1) & -map_.alignment_;
    plus(map_.lower_bound_, map_.extent_);  // the upper bound must fit too
  }

 private:
  // Blocks that differ only in displacement.
  void add(Count first, Count last) {
    const Composition& blocks = map_.blocks_;
    const Count length = blocks.length_of(first);
    const TypeMap& type = blocks.type_of(first);
    if (length == 0 || (type.size() == 0 && !type.marked_)) return;

    const Bytes from = blocks.displacement_of(first);
    const Bytes to = first == last ? from : blocks.displacement_of(last);
    const Bytes reach = times(length - 1, type.extent());
    const Interval starts = Interval{std::min(from, to), std::max(from, to)}.widened(
        std::min<Bytes>(reach, 0), std::max<Bytes>(reach, 0));
    if (type.marked_) {
      map_.marked_ = true;
      markers_.cover(starts.widened(type.lower_bound(), type.lower_bound() + type.extent()));
    }
    if (type.size() == 0) return;
    data_.cover(starts.widened(type.true_lower_bound(), type.true_lower_bound() + type.true_extent()));

    const Count copies = times(last - first + 1, length);
    map_.basic_ = map_.size_ == 0 || map_.basic_ == type.basic() ? type.basic() : Predefined::none;
    map_.size_ = plus(map_.size_, times(copies, type.size()));
    map_.external_size_ = plus(map_.external_size_, times(copies, type.external_size_));
    map_.elements_ += copies * type.elements_;
    map_.alignment_ = std::max(map_.alignment_, type.alignment_);
  }

  TypeMap& map_;
  Interval data_;
  Interval markers_;
};

TypeMap::TypeMap(Combiner combiner, Composition&& blocks, std::optional<Markers> markers)
    : combiner(combiner), blocks_(std::move(blocks)) {
  Tally(*this).set_bounds(markers);
}

TypeMap::TypeMap(const TypeFacts& facts)
    : TypeMap(Combiner::named, facts.family == Family::pair ? members_of(facts) : Composition{.count = 0}) {
  basic_ = facts.id;
  if (scalar()) {
    size_ = extent_ = true_extent_ = facts.width * facts.scalars();
    external_size_ = facts.external_width * facts.scalars();
    elements_ = 1;
    alignment_ = facts.width;
  }
  set_handle(static_cast<Handle>(facts.id));
  compile_and_commit();
}

TypeMap::~TypeMap() {
  if (blocks_.old && !blocks_.old->scalar()) release_flat(std::move(blocks_.old));
  for (Ref<const TypeMap>& type : blocks_.types) release_flat(std::move(type));
}

void TypeMap::compile_and_commit() {
  // Compiling an inner type changes nothing that its users can see.
  bottom_up([](const TypeMap& type) { return type.compiled_; },
            [](const TypeMap& type) { const_cast<TypeMap&>(type).compile(); });
  committed_ = true;
}

void TypeMap::compile() {
  const auto block_layout = [&](Count block) {
    const TypeMap& type = blocks_.type_of(block);
    return repeated(type.layout_, blocks_.length_of(block), type.extent(), bodies_);
  };
  if (scalar()) {
    layout_ = {.count = 1, .size = size_};
  } else if (size_ != 0 && blocks_.regular()) {
    const Bytes first = blocks_.displacement_of(0);
    const Bytes stride = blocks_.count > 1 ? blocks_.displacement_of(1) - first : 0;
    layout_ = repeated(block_layout(0), blocks_.count, stride, bodies_);
    layout_.offset += first;
  } else if (size_ != 0) {
    Joiner joiner(bodies_, blocks_.count);
    for (Count block = 0; block < blocks_.count; ++block) {
      const Layout layout = block_layout(block);
      if (layout.count != 0) joiner.add(layout, blocks_.displacement_of(block));
    }
    layout_ = joiner.finish();
  }
  gapless_ = layout_.gapless();
  dense_ = size_ == 0 || (gapless_ && extent_ == size_);
  sign();
  compiled_ = true;
}

}  // namespace belay::core
