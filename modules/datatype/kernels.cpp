// The arithmetic of the predefined operations.
export module belay.datatype.kernels;
export import belay.datatype.reduction;

export namespace belay::core {

// The widest vector registers to use.
enum class Vectors { baseline, avx2, avx512 };
Vectors widest_vectors();

// Null unless the standard defines the operation for the type. All widths give the same bits.
Kernel choose_kernel(Operator id, const TypeFacts& type, Vectors vectors);

// MPI_MINLOC or MPI_MAXLOC over pairs that are not packed, but lie as C structs.
Kernel padded_pair_kernel(Operator id, Predefined pair);

}  // namespace belay::core
