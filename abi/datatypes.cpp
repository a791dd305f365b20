// Making, freeing and asking about datatypes, and addresses.
module;
#include <mpi.h>
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>
export module belay.abi.datatypes;
import belay.abi;
import belay.comm.attributes;
import belay.datatype.constructors;

namespace belay::abi {
using namespace core;

using NewType = Ref<Datatype>;

NewType made(NewType type, Width width) {
  if (width == Width::large) mark_large(*type);
  return type;
}

Contents contents_for(const Datatype& type, Width width) {
  Contents contents = contents_of(type);
  if (width == Width::normal && !contents.large_counts.empty()) {
    fail(ErrorClass::type, "A large-count call made {}. Decode it with the _c form of this call.",
         type.label());
  }
  return contents;
}

void check_room(const char* name, std::size_t room, std::size_t needed) {
  if (room < needed) {
    fail(ErrorClass::arg, "{} is {}, but the datatype has {}. Get the sizes from MPI_Type_get_envelope.",
         name, room, needed);
  }
}

}  // namespace belay::abi

export namespace belay::abi {

// MPI_BOTTOM is the null pointer, so an address is the pointer's value. Arithmetic on it wraps.
std::uintptr_t get_address(const void* location) { return reinterpret_cast<std::uintptr_t>(location); }
std::uintptr_t aint_add(std::uintptr_t base, std::uintptr_t displacement) { return base + displacement; }
std::uintptr_t aint_diff(std::uintptr_t left, std::uintptr_t right) { return left - right; }

NewType type_contiguous(Count count, const Datatype& old, Width width) {
  return made(contiguous_type(count, old), width);
}

NewType type_vector(Count count, Count length, Count stride, const Datatype& old, Width width) {
  return made(vector_type(count, length, stride, old), width);
}

NewType type_create_hvector(Count count, Count length, Bytes stride, const Datatype& old, Width width) {
  return made(hvector_type(count, length, stride, old), width);
}

NewType type_indexed(Integers lengths, Integers displacements, const Datatype& old, Width width) {
  return made(indexed_type(lengths.to_vector(), displacements.to_vector(), old), width);
}

NewType type_create_hindexed(Integers lengths, Integers displacements, const Datatype& old, Width width) {
  return made(hindexed_type(lengths.to_vector(), displacements.to_vector(), old), width);
}

NewType type_create_indexed_block(Count length, Integers displacements, const Datatype& old, Width width) {
  return made(indexed_block_type(length, displacements.to_vector(), old), width);
}

NewType type_create_hindexed_block(Count length, Integers displacements, const Datatype& old, Width width) {
  return made(hindexed_block_type(length, displacements.to_vector(), old), width);
}

NewType type_create_struct(Integers lengths, Integers displacements, Handles<Datatype> handles, Width width) {
  std::vector<const Datatype*> types(handles.size());
  for (std::size_t block = 0; block < types.size(); ++block) types[block] = &handles[block].get();
  return made(struct_type(lengths.to_vector(), displacements.to_vector(), types), width);
}

NewType type_create_subarray(Integers sizes, Integers subsizes, Integers starts, int order,
                             const Datatype& old, Width width) {
  std::vector<Slice> slices(sizes.size());
  for (std::size_t at = 0; at < slices.size(); ++at) slices[at] = {sizes[at], subsizes[at], starts[at]};
  return made(subarray_type(slices, Order{order}, old), width);
}

NewType type_create_darray(int size, Rank rank, Integers sizes, std::span<const int> distributions,
                           std::span<const int> blocks, std::span<const int> processes, int order,
                           const Datatype& old, Width width) {
  std::vector<Spread> spreads(sizes.size());
  for (std::size_t at = 0; at < spreads.size(); ++at) {
    spreads[at] = {sizes[at], Distribution{distributions[at]}, blocks[at], processes[at]};
  }
  return made(darray_type(size, rank, spreads, Order{order}, old), width);
}

NewType type_create_resized(const Datatype& old, Bytes lower_bound, Bytes extent, Width width) {
  return made(resized_type(old, lower_bound, extent), width);
}

NewType type_dup(const Datatype& old) {
  NewType type = duplicate_type(old);
  Attributes(old).copy_to(Attributes(*type));
  return type;
}

void type_commit(Held<Datatype> type) { type.get().commit(); }

// Pending operations and outer types own it too, so they go on. If a delete callback fails, the handle stays.
void type_free(Held<Datatype> held) {
  const Datatype& type = held.get();
  if (type.predefined()) reject_predefined(held.handle, Kind::datatype);
  Attributes(type).clear();
  held.release();
}

const Datatype& type_create_f90_integer(int range) { return f90_type(TypeClass::integer, undefined, range); }

const Datatype& type_create_f90_real(int precision, int range) {
  return f90_type(TypeClass::real, precision, range);
}

const Datatype& type_create_f90_complex(int precision, int range) {
  return f90_type(TypeClass::complex, precision, range);
}

const Datatype& type_match_size(int type_class, int size) {
  return type_of_size(TypeClass{type_class}, size);
}

Handle type_get_value_index(const Datatype& value, const Datatype& index) {
  const Datatype* pair = pair_type(value, index);
  return pair != nullptr ? pair->handle() : null_handle(Kind::datatype);
}

Bytes type_size(const Datatype& type) { return type.size(); }

std::pair<Bytes, Bytes> type_get_extent(const Datatype& type) { return {type.lower_bound(), type.extent()}; }

std::pair<Bytes, Bytes> type_get_true_extent(const Datatype& type) {
  return {type.true_lower_bound(), type.true_extent()};
}

std::string type_get_name(Unchecked<Datatype> type) {
  return type.is_null() ? "MPI_DATATYPE_NULL" : type.get().name();
}

void type_set_name(const Datatype& type, std::string_view name) { type.set_name(kept_name(name)); }

std::tuple<Count, Count, Count, Count, Combiner> type_get_envelope(const Datatype& type, Width width) {
  const Contents contents = contents_for(type, width);
  return {contents.integers.size(), contents.addresses.size(), contents.large_counts.size(),
          contents.types.size(), contents.combiner};
}

void type_get_contents(const Datatype& type, std::span<int> integers, std::span<MPI_Aint> addresses,
                       std::span<MPI_Count> large_counts, Handles<Datatype> types, Width width) {
  const Contents contents = contents_for(type, width);
  if (contents.combiner == Combiner::named) {
    fail(ErrorClass::type, "{} has no contents. Stop decoding at MPI_COMBINER_NAMED.", type.label());
  }
  check_room("max_integers", integers.size(), contents.integers.size());
  check_room("max_addresses", addresses.size(), contents.addresses.size());
  check_room("max_large_counts", large_counts.size(), contents.large_counts.size());
  check_room("max_datatypes", types.size(), contents.types.size());
  std::ranges::copy(contents.integers, integers.begin());
  std::ranges::copy(contents.addresses, addresses.begin());
  std::ranges::copy(contents.large_counts, large_counts.begin());
  for (std::size_t at = 0; at < contents.types.size(); ++at) {
    const Datatype& inner = *contents.types[at];
    types[at].assign(inner.predefined() ? registry().share(inner) : hand_over(stand_in_for(inner)));
  }
}

}  // namespace belay::abi
