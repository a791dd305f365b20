// Random nested datatypes against the standard's definitions, which a model follows entry by entry.
#include <doctest/doctest.h>
#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <random>
#include <span>
#include <utility>
#include <vector>
import belay.datatype.constructors;
import belay.datatype.external;
import belay.datatype.serial;

using namespace belay::core;

namespace {

using Buffer = std::vector<std::byte>;

struct Entry {
  Bytes displacement;
  Bytes size;
  Bytes width;  // of its scalars, which is also their alignment
};

struct Model {
  std::vector<Entry> entries;
  std::vector<Bytes> lower_markers;
  std::vector<Bytes> upper_markers;

  // Appends a block of `length` copies of `old`.
  void add(const Model& old, Bytes displacement, Count length = 1) {
    const Bytes extent = length > 1 ? old.extent() : 0;
    for (Count copy = 0; copy < length; ++copy, displacement += extent) {
      for (const Entry& entry : old.entries) {
        entries.push_back({entry.displacement + displacement, entry.size, entry.width});
      }
      for (const Bytes marker : old.lower_markers) lower_markers.push_back(marker + displacement);
      for (const Bytes marker : old.upper_markers) upper_markers.push_back(marker + displacement);
    }
  }

  void resize(Bytes lower_bound, Bytes extent) {
    lower_markers = {lower_bound};
    upper_markers = {lower_bound + extent};
  }

  [[nodiscard]] std::pair<Bytes, Bytes> true_bounds() const {
    if (entries.empty()) return {};
    std::pair bounds{entries[0].displacement, entries[0].displacement};
    for (const Entry& entry : entries) {
      bounds = {std::min(bounds.first, entry.displacement),
                std::max(bounds.second, entry.displacement + entry.size)};
    }
    return bounds;
  }

  [[nodiscard]] Bytes lower_bound() const {
    return lower_markers.empty() ? true_bounds().first : std::ranges::min(lower_markers);
  }

  [[nodiscard]] Bytes extent() const {
    if (!upper_markers.empty()) return std::ranges::max(upper_markers) - lower_bound();
    Bytes alignment = 1;
    for (const Entry& entry : entries) alignment = std::max(alignment, entry.width);
    const auto [low, high] = true_bounds();
    return round_up(high - low, alignment);
  }

  // Where each packed byte lies.
  [[nodiscard]] std::vector<Bytes> places() const {
    std::vector<Bytes> result;
    for (const Entry& entry : entries) {
      for (Bytes byte = 0; byte < entry.size; ++byte) result.push_back(entry.displacement + byte);
    }
    return result;
  }
};

struct Sample {
  Ref<const Datatype> type;
  Model model;
};

class Generator {
 public:
  explicit Generator(unsigned seed) : random_(seed) {}

  Count pick(Count low, Count high) { return low + static_cast<Count>(random_() % (high - low + 1)); }

  // Mostly a few, sometimes none, and sometimes enough for the loops that serve long series.
  Count copies_of(const Sample& old) {
    const bool room = old.model.entries.size() + old.model.lower_markers.size() <= 12;
    return room && pick(0, 2) == 0 ? pick(5, 40) : pick(0, 11) == 0 ? 0 : pick(1, 3);
  }

  Sample any(int depth) {
    if (depth == 0) return named();
    const Sample old = any(depth - 1);
    if (old.model.entries.size() > 200) return resized(old);
    switch (pick(0, 9)) {
      case 0: return contiguous(old);
      case 1:
      case 2: return strided(old);
      case 3:
      case 4: return indexed(old);
      case 5: return structure(old, depth);
      case 6: return resized(old);
      case 7: return subarray(old);
      case 8: return darray(old);
      default: return {duplicate_type(*old.type), old.model};
    }
  }

 private:
  Sample named() {
    static const std::vector<std::pair<Predefined, std::vector<Entry>>> choices{
        {Predefined::char_, {{0, 1, 1}}},
        {Predefined::short_int, {{0, 2, 2}}},
        {Predefined::int_, {{0, 4, 4}}},
        {Predefined::double_, {{0, 8, 8}}},
        {Predefined::c_double_complex, {{0, 16, 8}}},
        {Predefined::pair_short_int, {{0, 2, 2}, {4, 4, 4}}},
        {Predefined::pair_double_int, {{0, 8, 8}, {8, 4, 4}}},
    };
    const auto& [id, entries] = choices[pick(0, std::ssize(choices) - 1)];
    return {predefined_type(id), {entries}};
  }

  Sample contiguous(const Sample& old) {
    const Count count = copies_of(old);
    Sample sample{contiguous_type(count, *old.type)};
    sample.model.add(old.model, 0, count);
    return sample;
  }

  Sample strided(const Sample& old) {
    const bool in_bytes = pick(0, 1) == 0;
    const Count count = copies_of(old);
    const Count length = pick(0, 1) == 0 ? 1 : pick(0, 5);
    const Count stride = in_bytes ? pick(-70, 70) : pick(-4, 6);
    Sample sample{(in_bytes ? hvector_type : vector_type)(count, length, stride, *old.type)};
    const Bytes unit = in_bytes ? 1 : old.model.extent();
    for (Count block = 0; block < count; ++block) sample.model.add(old.model, block * stride * unit, length);
    return sample;
  }

  Sample indexed(const Sample& old) {
    const bool in_bytes = pick(0, 1) == 0;
    const bool equal = pick(0, 1) == 0;
    const bool ascending = pick(0, 1) == 0;
    const Count length = pick(0, 3);
    const Count longest = old.model.entries.size() == 1 && pick(0, 2) == 0 ? 40 : 3;
    const Bytes unit = in_bytes ? 1 : old.model.extent();
    std::vector<Count> lengths;
    std::vector<Count> starts;
    Sample sample;
    for (Count left = copies_of(old), next = 0; left > 0; --left) {
      lengths.push_back(equal ? length : pick(0, longest));
      starts.push_back(ascending ? next : pick(-60, 60));
      next += (lengths.back() + pick(0, 1)) * (in_bytes ? old.model.extent() : 1);
      sample.model.add(old.model, starts.back() * unit, lengths.back());
    }
    sample.type = equal ? (in_bytes ? hindexed_block_type : indexed_block_type)(length, starts, *old.type)
                        : (in_bytes ? hindexed_type : indexed_type)(lengths, starts, *old.type);
    return sample;
  }

  Sample structure(const Sample& old, int depth) {
    std::vector<Sample> members;
    std::vector<const Datatype*> types;
    std::vector<Count> lengths;
    std::vector<Bytes> starts;
    Sample sample;
    for (Count left = pick(0, 5), next = 0; left > 0; --left) {
      members.push_back(pick(0, 2) == 0 ? old : any(static_cast<int>(pick(0, depth - 1))));
      types.push_back(members.back().type.get());
      lengths.push_back(pick(0, 3));
      starts.push_back(pick(0, 2) == 0 ? pick(-200, 200) : next);
      next = starts.back() + lengths.back() * members.back().model.extent();
      sample.model.add(members.back().model, starts.back(), lengths.back());
    }
    sample.type = struct_type(lengths, starts, types);
    return sample;
  }

  Sample resized(const Sample& old) {
    const Bytes lower_bound = pick(-16, 16);
    const Bytes extent = pick(0, 1) == 0 ? pick(-24, 24) : old.model.extent() + pick(-8, 8);
    Sample sample{resized_type(*old.type, lower_bound, extent), old.model};
    sample.model.resize(lower_bound, extent);
    return sample;
  }

  // The elements of an array for which owned(dimension, index) holds in every dimension.
  template <class Dimensions, class Owned>
  static Model part_of_array(const Model& old, const Dimensions& dimensions, Order order, Owned owned) {
    const Bytes extent = old.extent();
    Count elements = 1;
    for (const auto& dimension : dimensions) elements *= dimension.size;
    Model model;
    for (Count element = 0; element < elements; ++element) {
      bool inside = true;
      Count rest = element;
      for (std::size_t step = 0; step < dimensions.size(); ++step) {
        const std::size_t dimension = order == Order::fortran ? step : dimensions.size() - 1 - step;
        inside = inside && owned(dimension, rest % dimensions[dimension].size);
        rest /= dimensions[dimension].size;
      }
      if (inside) model.add(old, element * extent);
    }
    model.resize(0, elements * extent);
    return model;
  }

  Order any_order() { return pick(0, 1) == 0 ? Order::c : Order::fortran; }
  Count any_size(const Sample& old) { return pick(1, old.model.entries.size() <= 2 ? 10 : 3); }

  Sample subarray(const Sample& old) {
    std::vector<Slice> slices(pick(1, 3));
    for (Slice& slice : slices) {
      slice.size = any_size(old);
      slice.subsize = pick(0, 20) == 0 ? 0 : pick(1, slice.size);
      slice.start = pick(0, slice.size - slice.subsize);
    }
    const Order order = any_order();
    return {subarray_type(slices, order, *old.type),
            part_of_array(old.model, slices, order, [&](std::size_t dimension, Count index) {
              const Slice& slice = slices[dimension];
              return index >= slice.start && index < slice.start + slice.subsize;
            })};
  }

  Sample darray(const Sample& old) {
    std::vector<Spread> spreads(pick(1, 3));
    std::vector<Count> blocks;
    std::vector<Count> coordinates;
    int size = 1;
    Count rank = 0;
    for (Spread& spread : spreads) {
      spread = {any_size(old), static_cast<Distribution>(pick(16, 18)), default_block, 1};
      if (spread.distribution != Distribution::none) spread.processes = static_cast<int>(pick(1, 3));
      const bool cyclic = spread.distribution == Distribution::cyclic;
      blocks.push_back(cyclic ? 1 : (spread.size + spread.processes - 1) / spread.processes);
      if (pick(0, 1) == 0) spread.block = static_cast<int>(blocks.back() += pick(0, 2));
      coordinates.push_back(pick(0, spread.processes - 1));
      rank = rank * spread.processes + coordinates.back();
      size *= spread.processes;
    }
    const Order order = any_order();
    return {darray_type(size, static_cast<Rank>(rank), spreads, order, *old.type),
            part_of_array(old.model, spreads, order, [&](std::size_t dimension, Count index) {
              return index / blocks[dimension] % spreads[dimension].processes == coordinates[dimension];
            })};
  }

  std::mt19937_64 random_;
};

void check_bounds(const Datatype& type, const Model& model) {
  const auto [low, high] = model.true_bounds();
  REQUIRE(type.size() == std::ssize(model.places()));
  REQUIRE(type.lower_bound() == model.lower_bound());
  REQUIRE(type.extent() == model.extent());
  REQUIRE(type.true_lower_bound() == low);
  REQUIRE(type.true_extent() == high - low);
}

// Some elements of a sample, over memory of exactly their footprint.
class Trial {
 public:
  Trial(Generator& generator, const Sample& sample, Count count)
      : generator_(generator), type_(*sample.type), count_(count) {
    model_.add(sample.model, 0, count);
    places_ = model_.places();
    const auto [low, high] = model_.true_bounds();
    low_ = low;
    REQUIRE(footprint(type_, count).first == low);
    REQUIRE(footprint(type_, count).size == high - low);
    source_.resize(high - low);
    for (const Bytes place : places_) source_[place - low] = static_cast<std::byte>(generator.pick(1, 255));
    for (const Bytes place : places_) packed_.push_back(source_[place - low]);
  }

  void check_window(Bytes begin, Bytes end) {
    const Buffer window(packed_.begin() + begin, packed_.begin() + end);
    Buffer out(end - begin);
    over(source_).pack(begin, out);
    REQUIRE((out == window));

    Buffer expected(source_.size());
    for (Bytes byte = begin; byte < end; ++byte) expected[places_[byte] - low_] = packed_[byte];
    Buffer target(source_.size());
    over(target).unpack(begin, window);
    REQUIRE((target == expected));
  }

  void check_windows() {
    check_window(0, std::ssize(packed_));
    for (int window = 0; window < 3; ++window) {
      const Bytes begin = generator_.pick(0, std::ssize(packed_));
      check_window(begin, generator_.pick(begin, std::ssize(packed_)));
    }
  }

  void check_runs() {
    const Bytes begin = generator_.pick(0, std::ssize(packed_));
    std::vector<Run> room(generator_.pick(1, 9));
    std::vector<Bytes> listed;
    for (std::span<Run> runs = room; runs.size() == room.size();) {
      runs = over(source_).runs(begin + std::ssize(listed), room);
      for (const Run& run : runs) {
        if (!listed.empty()) REQUIRE(run.displacement != listed.back() + 1);
        for (Bytes byte = 0; byte < run.size; ++byte) listed.push_back(run.displacement + byte);
      }
    }
    REQUIRE((listed == std::vector(places_.begin() + begin, places_.end())));
  }

  void check_copy() {
    Buffer target(source_.size());
    copy(over(source_), over(target));
    REQUIRE((target == source_));
  }

  void check_external() {
    Buffer expected = packed_;
    auto scalar = expected.begin();
    for (const Entry& entry : model_.entries) {
      for (const auto end = scalar + entry.size; scalar != end; scalar += entry.width) {
        if (std::endian::native == std::endian::little) std::reverse(scalar, scalar + entry.width);
      }
    }
    Buffer external(external_size(type_, count_));
    const std::size_t cut = generator_.pick(0, std::ssize(external));
    ExternalStream packing(over(source_));
    packing.pack(std::span(external).first(cut));
    packing.pack(std::span(external).subspan(cut));
    REQUIRE((external == expected));
    Buffer target(source_.size());
    ExternalStream unpacking(over(target));
    unpacking.unpack(std::span(external).first(cut));
    unpacking.unpack(std::span(external).subspan(cut));
    REQUIRE((target == source_));
  }

  void check_elements() {
    if (model_.entries.empty()) return;
    const Count elements = generator_.pick(0, std::ssize(model_.entries) - 1);
    Bytes bytes = 0;
    for (Count entry = 0; entry < elements; ++entry) bytes += model_.entries[entry].size;
    REQUIRE(type_.bytes_of_elements(elements) == bytes);
    REQUIRE(type_.elements_in(bytes).value_or(-1) == elements);
    REQUIRE(type_.elements_in(bytes + 1).has_value() == (model_.entries[elements].size == 1));
    REQUIRE(over(source_).accepts(type_.signature(), bytes));
  }

 private:
  Data over(Buffer& memory) const { return {displaced(memory.data(), -low_), count_, &type_}; }

  Generator& generator_;
  const Datatype& type_;
  Count count_;
  Model model_;
  std::vector<Bytes> places_;
  Bytes low_ = 0;
  Buffer source_;  // zero in the gaps
  Buffer packed_;
};

}  // namespace

TEST_CASE("random nested datatypes agree with their type maps") {
  constexpr Bytes largest_footprint = 256 * kib;
  int moved = 0;
  for (unsigned seed = 0; seed < 3000; ++seed) {
    CAPTURE(seed);
    Generator generator(seed);
    Sample sample = generator.any(static_cast<int>(generator.pick(1, 4)));
    check_bounds(*sample.type, sample.model);
    const_cast<Datatype&>(*sample.type).commit();
    if (seed % 4 == 0) {
      const Signature signature = sample.type->signature();
      sample.type = deserialise(serialise(*sample.type));
      check_bounds(*sample.type, sample.model);
      REQUIRE(sample.type->signature() == signature);
    }

    // Now and then there is more than one tile and one piece of staging.
    const Count count = seed % 32 == 1 ? 20'000 / (sample.type->size() + 8)
                                       : generator.pick(0, 1) + generator.copies_of(sample);
    if (footprint(*sample.type, count).size > largest_footprint) continue;
    Trial trial(generator, sample, count);
    trial.check_windows();
    trial.check_runs();
    trial.check_copy();
    trial.check_external();
    trial.check_elements();
    moved += count * sample.type->size() != 0 ? 1 : 0;
  }
  CHECK(moved > 2000);
}

TEST_CASE("runs of every width move exactly, strided and indexed") {
  Generator generator(1);
  for (Bytes width = 1; width <= 300; ++width) {
    CAPTURE(width);
    for (const bool regular : {true, false}) {
      const Bytes stride = width * generator.pick(2, 3) + generator.pick(0, 1);
      std::vector<Bytes> starts(width <= 32 ? generator.pick(30, 70) : generator.pick(2, 9));
      Model model;
      for (Count run = 0; run < std::ssize(starts); ++run) {
        starts[run] = run * stride + (regular ? 0 : generator.pick(0, width - 1) + run / 2);
        model.entries.push_back({starts[run], width, 1});
      }
      const Ref<Datatype> type = hindexed_block_type(width, starts, byte_type());
      type->commit();
      Trial(generator, {type, model}, 1).check_windows();
    }
  }
}
