// The standard's ways to make a datatype, and to ask how one was made.
// Each refuses bad arguments, and a type whose size or bounds do not fit in 63 bits.
module;
#include <cstdint>
#include <span>
#include <vector>
export module belay.datatype.constructors;
export import belay.datatype.datatype;

export namespace belay::core {

// The values of these enumerations are those of the standard ABI.
// clang-format off
enum class Combiner : std::uint8_t {
  named = 101, dup, contiguous, vector, hvector, indexed, hindexed, indexed_block, hindexed_block, structure,
  subarray, darray, f90_real, f90_complex, f90_integer, resized, value_index,
};
// clang-format on
enum class Order : int { c = 12, fortran = 15 };
enum class Distribution : int { none = 16, block, cyclic };
enum class TypeClass : int { integer = 192, real, complex };
inline constexpr int default_block = 19;

// The new types are not committed. Strides and displacements count extents of `old`, or bytes in an h form.
Ref<Datatype> contiguous_type(Count count, const Datatype& old);
Ref<Datatype> vector_type(Count count, Count length, Count stride, const Datatype& old);
Ref<Datatype> hvector_type(Count count, Count length, Bytes stride, const Datatype& old);
Ref<Datatype> indexed_type(std::vector<Count> lengths, std::vector<Count> displacements, const Datatype& old);
Ref<Datatype> hindexed_type(std::vector<Count> lengths, std::vector<Bytes> displacements,
                            const Datatype& old);
Ref<Datatype> indexed_block_type(Count length, std::vector<Count> displacements, const Datatype& old);
Ref<Datatype> hindexed_block_type(Count length, std::vector<Bytes> displacements, const Datatype& old);
Ref<Datatype> struct_type(std::vector<Count> lengths, std::vector<Bytes> displacements,
                          std::span<const Datatype* const> types);
Ref<Datatype> resized_type(const Datatype& old, Bytes lower_bound, Bytes extent);
// Committed if `old` is.
Ref<Datatype> duplicate_type(const Datatype& old);

struct Slice {
  Count size, subsize, start;
};
Ref<Datatype> subarray_type(std::span<const Slice> dimensions, Order order, const Datatype& old);

struct Spread {
  Count size;
  Distribution distribution;
  int block;  // or default_block
  int processes;
};
Ref<Datatype> darray_type(int size, Rank rank, std::span<const Spread> dimensions, Order order,
                          const Datatype& old);

// These are predefined: equal arguments give the same object, for the life of the process.
// A precision or range may be `undefined`.
const Datatype& f90_type(TypeClass type_class, int precision, int range);
const Datatype& type_of_size(TypeClass type_class, Bytes size);
// The pair for MPI_MINLOC and MPI_MAXLOC, or null if there is none.
const Datatype* pair_type(const Datatype& value, const Datatype& index);

// From now on a type is accepted only as itself, or as MPI_BYTE or MPI_PACKED. No derived type exists yet.
void demand_exact_signatures();

// A constructor's arguments, in the arrays of MPI_Type_get_contents_c.
struct Contents {
  Combiner combiner = Combiner::named;
  std::vector<int> integers;
  std::vector<Bytes> addresses;
  std::vector<Count> large_counts;
  std::vector<const Datatype*> types;
};
Contents contents_of(const Datatype& type);
// A new type with the name and contents of a derived one, which the user can free on its own.
Ref<Datatype> stand_in_for(const Datatype& type);
// Says that a large-count procedure made it, which moves most of its contents to `large_counts`.
void mark_large(Datatype& type);

}  // namespace belay::core
