// The constructors that are one list of blocks, and the arguments read back from such a list.
module;
#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>
module belay.datatype.constructors;
import belay.base.fail;
import belay.datatype.typemap;

namespace belay::core {
namespace {

void check_length(Count length) {
  if (length < 0) fail(ErrorClass::count, "A block length is {}. Pass zero or more.", length);
}

Ref<Datatype> regular(Combiner combiner, Count count, Count length, Count stride, Bytes unit,
                      const Datatype& old) {
  if (count < 0) fail(ErrorClass::count, "The count is {}. Pass zero or more.", count);
  check_length(length);
  return make<TypeMap>(
      combiner,
      Composition{.count = count, .length = length, .stride = stride, .unit = unit, .old = map_of(old)});
}

Ref<Datatype> listed(Combiner combiner, Composition blocks, std::vector<Count> displacements) {
  check_length(blocks.length);
  for (const Count length : blocks.lengths) check_length(length);
  blocks.count = std::ssize(displacements);
  blocks.displacements = std::move(displacements);
  return make<TypeMap>(combiner, std::move(blocks));
}

void check_same_size(std::size_t entries, std::size_t displacements) {
  if (entries != displacements) {
    fail(ErrorClass::arg, "There are {} displacements for {} blocks. Give one for each.", displacements,
         entries);
  }
}

Ref<Datatype> ragged(Combiner combiner, std::vector<Count> lengths, std::vector<Count> displacements,
                     Composition blocks) {
  check_same_size(lengths.size(), displacements.size());
  blocks.lengths = std::move(lengths);
  return listed(combiner, std::move(blocks), std::move(displacements));
}

const TypeMap& original_of(const Datatype& type) {
  const TypeMap& map = map_of(type);
  return map.stand_in ? *map.blocks().old : map;
}

// Sorts arguments into the standard's arrays.
class Arguments {
 public:
  Arguments(Contents& contents, bool large) : contents_(contents), large_(large) {}

  void add(std::span<const int> integers) { append(contents_.integers, integers); }
  void add(std::span<const Count> numbers, bool addresses = false) {
    if (large_) return append(contents_.large_counts, numbers);
    addresses ? append(contents_.addresses, numbers) : append(contents_.integers, numbers);
  }
  void add(Count number, bool address = false) { add({&number, 1}, address); }

 private:
  static void append(auto& array, auto values) { array.insert(array.end(), values.begin(), values.end()); }

  Contents& contents_;
  bool large_;
};

}  // namespace

Ref<Datatype> contiguous_type(Count count, const Datatype& old) {
  return regular(Combiner::contiguous, count, 1, 1, old.extent(), old);
}

Ref<Datatype> vector_type(Count count, Count length, Count stride, const Datatype& old) {
  return regular(Combiner::vector, count, length, stride, old.extent(), old);
}

Ref<Datatype> hvector_type(Count count, Count length, Bytes stride, const Datatype& old) {
  return regular(Combiner::hvector, count, length, stride, 1, old);
}

Ref<Datatype> indexed_type(std::vector<Count> lengths, std::vector<Count> displacements,
                           const Datatype& old) {
  return ragged(Combiner::indexed, std::move(lengths), std::move(displacements),
                {.unit = old.extent(), .old = map_of(old)});
}

Ref<Datatype> hindexed_type(std::vector<Count> lengths, std::vector<Bytes> displacements,
                            const Datatype& old) {
  return ragged(Combiner::hindexed, std::move(lengths), std::move(displacements), {.old = map_of(old)});
}

Ref<Datatype> indexed_block_type(Count length, std::vector<Count> displacements, const Datatype& old) {
  return listed(Combiner::indexed_block, {.length = length, .unit = old.extent(), .old = map_of(old)},
                std::move(displacements));
}

Ref<Datatype> hindexed_block_type(Count length, std::vector<Bytes> displacements, const Datatype& old) {
  return listed(Combiner::hindexed_block, {.length = length, .old = map_of(old)}, std::move(displacements));
}

Ref<Datatype> struct_type(std::vector<Count> lengths, std::vector<Bytes> displacements,
                          std::span<const Datatype* const> types) {
  check_same_size(types.size(), displacements.size());
  Composition blocks;
  blocks.types.reserve(types.size());
  for (const Datatype* type : types) blocks.types.emplace_back(map_of(*type));
  return ragged(Combiner::structure, std::move(lengths), std::move(displacements), std::move(blocks));
}

Ref<Datatype> resized_type(const Datatype& old, Bytes lower_bound, Bytes extent) {
  return make<TypeMap>(Combiner::resized, Composition{.old = map_of(old)}, Markers{lower_bound, extent});
}

Ref<Datatype> duplicate_type(const Datatype& old) {
  Ref<Datatype> type = regular(Combiner::dup, 1, 1, 0, 1, old);
  if (old.committed()) type->commit();
  return type;
}

void mark_large(Datatype& type) { static_cast<TypeMap&>(type).large = true; }

Ref<Datatype> stand_in_for(const Datatype& type) {
  Ref<Datatype> twin = duplicate_type(original_of(type));
  static_cast<TypeMap&>(*twin).stand_in = true;
  twin->set_name(type.name());
  return twin;
}

Contents contents_of(const Datatype& type) {
  const TypeMap& map = original_of(type);
  const Composition& blocks = map.blocks();
  Contents contents{.combiner = map.combiner};
  if (map.combiner == Combiner::named) return contents;

  Arguments arguments(contents, map.large);
  if (const Recipe* recipe = map.recipe.get()) {
    arguments.add(recipe->before);
    arguments.add(recipe->counts);
    arguments.add(recipe->after);
    if (recipe->old != nullptr) contents.types.push_back(recipe->old);
    return contents;
  }
  switch (map.combiner) {
    case Combiner::dup: break;
    case Combiner::contiguous: arguments.add(blocks.count); break;
    case Combiner::resized:
      arguments.add(map.lower_bound(), true);
      arguments.add(map.extent(), true);
      break;
    case Combiner::vector:
    case Combiner::hvector:
      arguments.add(blocks.count);
      arguments.add(blocks.length);
      arguments.add(blocks.stride, map.combiner == Combiner::hvector);
      break;
    case Combiner::indexed_block:
    case Combiner::hindexed_block:
      arguments.add(blocks.count);
      arguments.add(blocks.length);
      arguments.add(blocks.displacements, map.combiner == Combiner::hindexed_block);
      break;
    default:
      arguments.add(blocks.count);
      arguments.add(blocks.lengths);
      arguments.add(blocks.displacements, map.combiner != Combiner::indexed);
  }
  if (blocks.old) contents.types.push_back(blocks.old.get());
  for (const Ref<const TypeMap>& member : blocks.types) contents.types.push_back(member.get());
  return contents;
}

}  // namespace belay::core
