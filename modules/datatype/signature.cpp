// Thirty-two bits that travel with a message and say what kinds of numbers it holds.
module;
#include <cstdint>
#include <string>
export module belay.datatype.signature;
export import belay.base.quantities;

export namespace belay::core {

// It does not depend on the count. For data of one basic type it is that type's value in the ABI.
enum class Signature : std::uint32_t { any };

// "4 x MPI_FLOAT", for that many bytes of such data.
std::string describe(Signature signature, Bytes bytes);

}  // namespace belay::core
