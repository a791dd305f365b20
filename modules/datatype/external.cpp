// The standard's portable representation, external32: big-endian, with a fixed width for each type.
module;
#include <cstddef>
#include <span>
export module belay.datatype.external;
export import belay.datatype.data;

export namespace belay::core {

Bytes external_size(const Datatype& type, Count count);

// The span has the external size of the data. A value too wide for its external type, such as a
// long past 32 bits, raises MPI_ERR_CONVERSION.
void pack_external(Data data, std::span<std::byte> out);
void unpack_external(Data data, std::span<const std::byte> in);

}  // namespace belay::core
