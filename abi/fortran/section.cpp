// Array sections with gaps. The standard has a call treat one as if it were a contiguous copy.
module;
#include <algorithm>
#include <array>
#include <cstddef>
#include <vector>
#include "support.hpp"
export module belay.abi.fortran.section;
export import belay.abi;
import belay.datatype.constructors;

export namespace belay::abi {
using namespace core;

// Runs of equal size, on a grid whose first axis varies fastest.
class Section {
 public:
  explicit Section(const belay::fortran::Descriptor& array)
      : base_(static_cast<std::byte*>(array.base)), run_(array.element_size), size_(run_) {
    for (int axis = 0; axis < array.rank; ++axis) {
      size_ *= array.extent(axis);
      if (axes_.empty() && (array.extent(axis) == 1 || array.stride(axis) == run_)) {
        run_ = size_;
      } else if (array.extent(axis) > 1) {
        axes_.push_back({array.extent(axis), array.stride(axis)});
      }
    }
  }

  [[nodiscard]] Bytes size() const { return size_; }

  // Calls visit(address, offset in the copy, size) for each run.
  void for_each_run(auto visit) const {
    const auto [extent, stride] = axes_.front();
    for (Bytes offset = 0; offset < size_;) {
      std::byte* row = base_ + place_of(offset);
      for (Count index = 0; index < extent; ++index, offset += run_)
        visit(row + index * stride, offset, run_);
    }
  }

  // Where in the section lies what `count` x `type` describes in the copy.
  [[nodiscard]] Ref<Datatype> locate(const char* name, Count count, const Datatype& type) const {
    const Ref<Datatype> all = contiguous_type(count, type);
    const Bytes end = all->true_lower_bound() + all->true_extent();
    if (all->true_lower_bound() < 0 || end > size_) {
      fail(ErrorClass::buffer,
           "{} is an array section of {} bytes, but {} x {} covers bytes {} to {}. Check the count and "
           "bounds.",
           name, size_, count, type.label(), all->true_lower_bound(), end);
    }
    const bool within_runs = type.extent() > 0 && run_ % type.extent() == 0 && type.true_lower_bound() >= 0 &&
                             type.true_lower_bound() + type.true_extent() <= type.extent();
    return within_runs ? first_elements(count, type) : piece_by_piece({nullptr, count, &type});
  }

 private:
  struct Axis {
    Count extent;
    Bytes stride;
  };

  [[nodiscard]] Bytes place_of(Bytes offset) const {
    Bytes place = offset % run_;
    Count index = offset / run_;
    for (const auto [extent, stride] : axes_) {
      place += index % extent * stride;
      index /= extent;
    }
    return place;
  }

  // Some whole planes, then some whole rows, and so on: a vector for each digit of `count`.
  [[nodiscard]] Ref<Datatype> first_elements(Count count, const Datatype& type) const {
    std::vector<Axis> axes = axes_;
    axes.insert(axes.begin(), {run_ / type.extent(), type.extent()});
    std::vector<Ref<const Datatype>> parts;
    std::vector<const Datatype*> types;
    std::vector<Bytes> places;
    Ref<const Datatype> unit = type;
    for (std::size_t axis = 0, per_unit = 1; count > 0; per_unit *= axes[axis++].extent) {
      const auto [extent, stride] = axes[axis];
      const Count digit = axis + 1 == axes.size() ? count : count % extent;
      count = (count - digit) / extent;
      if (digit > 0) {
        types.insert(types.begin(), parts.emplace_back(hvector_type(digit, 1, stride, *unit)).get());
        places.insert(places.begin(), place_of(count * extent * per_unit * type.extent()));
      }
      unit = hvector_type(extent, 1, stride, *unit);
    }
    return struct_type(std::vector<Count>(types.size(), 1), places, types);
  }

  // For a datatype whose elements straddle gaps. It falls back on bytes if a basic element does too.
  [[nodiscard]] Ref<Datatype> piece_by_piece(const Data& data) const {
    std::vector<Count> lengths;
    std::vector<Bytes> places;
    std::array<Run, 64> runs;
    for (Bytes done = 0; done < data.bytes();) {
      for (const auto [start, size] : data.runs(done, runs)) {
        for (Bytes offset = start; offset < start + size; offset += lengths.back()) {
          places.push_back(place_of(offset));
          lengths.push_back(std::min(start + size - offset, run_ - offset % run_));
        }
        done += size;
      }
    }
    const Datatype& basic =
        data.type->basic() == Predefined::none ? byte_type() : predefined_type(data.type->basic());
    const bool whole =
        basic.dense() && std::ranges::all_of(lengths, [&](Bytes size) { return size % basic.size() == 0; });
    const Datatype& unit = whole ? basic : byte_type();
    for (Count& length : lengths) length /= unit.size();
    return hindexed_type(lengths, places, unit);
  }

  std::byte* base_;
  Bytes run_;
  Bytes size_;
  std::vector<Axis> axes_;  // at least one, since it has gaps
};

}  // namespace belay::abi
