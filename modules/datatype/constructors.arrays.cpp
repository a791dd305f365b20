// Parts of multi-dimensional arrays. As in the standard's definitions, each dimension is a type
// whose elements are the dimension before it, starting from the one that varies fastest.
module;
#include <algorithm>
#include <cstddef>
#include <memory>
#include <optional>
#include <range/v3/numeric/accumulate.hpp>
#include <range/v3/range/conversion.hpp>
#include <range/v3/view/concat.hpp>
#include <range/v3/view/single.hpp>
#include <range/v3/view/transform.hpp>
#include <span>
#include <utility>
#include <vector>
module belay.datatype.constructors;
import belay.base.fail;
import belay.datatype.typemap;

namespace belay::core {
namespace {

namespace views = ranges::views;

// What one process owns of one dimension: blocks of `block` elements from `first`, every `period`.
struct Share {
  Count size;
  Count first;
  Count block;
  Count period;
};

void check_shape(std::size_t dimensions, Order order) {
  if (dimensions == 0) fail(ErrorClass::arg, "The array has no dimensions. Give it at least one.");
  if (order != Order::c && order != Order::fortran) {
    fail(ErrorClass::arg, "The order is {}. Pass MPI_ORDER_C or MPI_ORDER_FORTRAN.", static_cast<int>(order));
  }
}

void check_size(Count size) {
  if (size < 1) fail(ErrorClass::arg, "A dimension of the array has size {}. Pass one or more.", size);
}

Share share_of(const Slice& slice) {
  check_size(slice.size);
  if (slice.subsize < 0 || slice.start < 0 || slice.start > slice.size - slice.subsize) {
    fail(ErrorClass::arg,
         "A subarray of {} elements from {} does not fit in a dimension of {}. Starts count from zero.",
         slice.subsize, slice.start, slice.size);
  }
  return {slice.size, slice.start, slice.subsize, slice.size};
}

Count block_of(const Spread& spread) {
  if (spread.distribution == Distribution::none) return spread.size;
  if (spread.distribution != Distribution::block && spread.distribution != Distribution::cyclic) {
    fail(ErrorClass::arg, "A distribution is {}. Pass MPI_DISTRIBUTE_BLOCK, _CYCLIC or _NONE.",
         static_cast<int>(spread.distribution));
  }
  const Count least =
      spread.distribution == Distribution::block ? (spread.size - 1) / spread.processes + 1 : 1;
  if (spread.block == default_block) return least;
  if (spread.block < least) {
    fail(ErrorClass::arg,
         "Blocks of {} cannot spread {} elements over {} processes. Pass at least {}, or "
         "MPI_DISTRIBUTE_DFLT_DARG.",
         spread.block, spread.size, spread.processes, least);
  }
  return spread.block;
}

Ref<TypeMap> dimension_type(const TypeMap& element, const Share& share) {
  const Bytes unit = element.extent();
  const Markers whole_dimension{0, times(share.size, unit)};
  const Count room = std::max<Count>(share.size - share.first, 0);
  const Count count = room < share.block ? 0 : (room - share.block) / share.period + 1;
  const Count rest = std::max<Count>(room - times(count, share.period), 0);
  Composition blocks{.count = count,
                     .length = share.block,
                     .first = share.first,
                     .stride = share.period,
                     .unit = unit,
                     .old = element};
  if (rest != 0) {  // the array ends inside the last block
    blocks = {.count = 2,
              .lengths = {1, rest},
              .displacements = {0, share.size - rest},
              .unit = unit,
              .types = {make<TypeMap>(Combiner::vector, std::move(blocks)), element}};
  }
  return make<TypeMap>(Combiner::subarray, std::move(blocks), whole_dimension);
}

Ref<Datatype> array_type(Combiner combiner, std::vector<Share> shares, Order order, Recipe recipe) {
  if (order == Order::c) std::reverse(shares.begin(), shares.end());
  Ref<TypeMap> type;
  for (const Share& share : shares) type = dimension_type(type ? *type : map_of(*recipe.old), share);
  type->combiner = combiner;
  type->recipe = std::make_unique<Recipe>(std::move(recipe));
  return type;
}

}  // namespace

Ref<Datatype> subarray_type(std::span<const Slice> dimensions, Order order, const Datatype& old) {
  check_shape(dimensions.size(), order);
  const auto each = [&](auto field) { return views::transform(dimensions, field); };
  return array_type(Combiner::subarray, each(share_of) | ranges::to_vector, order,
                    {.before = {static_cast<int>(dimensions.size())},
                     .counts = views::concat(each(&Slice::size), each(&Slice::subsize), each(&Slice::start)) |
                               ranges::to_vector,
                     .after = {static_cast<int>(order)},
                     .old = &old});
}

Ref<Datatype> darray_type(int size, Rank rank, std::span<const Spread> dimensions, Order order,
                          const Datatype& old) {
  check_shape(dimensions.size(), order);
  const auto each = [&](auto field) { return views::transform(dimensions, field); };
  const Count grid = ranges::accumulate(each(&Spread::processes), Count{1}, [](Count product, int processes) {
    if (processes < 1) fail(ErrorClass::arg, "A dimension has {} processes. Pass one or more.", processes);
    return times(product, processes);
  });
  if (grid != size)
    fail(ErrorClass::arg, "The process grid has {} places, but size is {}. Make them equal.", grid, size);
  if (rank < 0 || rank >= size)
    fail(ErrorClass::rank, "The rank is {}. Pass one from 0 to {}.", rank, size - 1);

  // The process grid is in row-major order, whatever the array's order.
  std::vector<Share> shares;
  Count places = grid;
  for (const Spread& spread : dimensions) {
    check_size(spread.size);
    places /= spread.processes;
    const Count block = block_of(spread);
    shares.push_back(
        {spread.size, times(rank / places % spread.processes, block), block, times(spread.processes, block)});
  }

  const auto distribution = [](const Spread& spread) { return static_cast<int>(spread.distribution); };
  return array_type(
      Combiner::darray, std::move(shares), order,
      {.before = {size, rank, static_cast<int>(dimensions.size())},
       .counts = each(&Spread::size) | ranges::to_vector,
       .after = views::concat(each(distribution), each(&Spread::block), each(&Spread::processes),
                              views::single(static_cast<int>(order))) |
                ranges::to_vector,
       .old = &old});
}

}  // namespace belay::core
