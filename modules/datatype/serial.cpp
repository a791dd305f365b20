// Datatypes as bytes, for a rank that must lay data out as another describes it.
module;
#include <cstddef>
#include <span>
#include <vector>
export module belay.datatype.serial;
export import belay.datatype.datatype;

export namespace belay::core {

// Its size follows the type's description, not its number of elements.
std::vector<std::byte> serialise(const Datatype& type);

// A committed type with the same type map and bounds, but no name and no contents to ask for.
// It passes the checks of any new type, so whatever the bytes are, its data stays within its true
// bounds. Bytes that describe no type raise MPI_ERR_TYPE.
Ref<const Datatype> deserialise(std::span<const std::byte> bytes);

}  // namespace belay::core
