// Packing into and out of the user's own buffers. Packed data has no header.
module;
#include <cstddef>
#include <span>
#include <string_view>
export module belay.abi.packing;
import belay.abi;
import belay.datatype.external;

namespace belay::abi {
using namespace core;

// The `needed` bytes at `position` of a buffer of `size` bytes.
std::span<std::byte> packed_part(const char* name, const void* buffer, Bytes size, Bytes position,
                                 Bytes needed) {
  kind::size::in("position", position);
  if (position > kind::size::in("The size of the packed buffer", size) || needed > size - position) {
    fail(ErrorClass::truncate,
         "The data takes {} bytes from position {}, but {} has only {} in all. Check the count, and that the "
         "position started at 0.",
         needed, position, name, size);
  }
  return {displaced(checked_data(name, buffer, needed, byte_type()).base, position),
          static_cast<std::size_t>(needed)};
}

}  // namespace belay::abi

export namespace belay::abi {

Bytes pack_size(Count count, const Datatype& type, const Communicator& /*comm*/) {
  footprint(type, count);  // refuses a size that overflows
  return count * type.size();
}

Bytes pack(const Data& data, void* buffer, Bytes size, Bytes position, const Communicator& /*comm*/) {
  data.pack(0, packed_part("outbuf", buffer, size, position, data.bytes()));
  return position + data.bytes();
}

Bytes unpack(const void* buffer, Bytes size, Bytes position, const Data& data, const Communicator& /*comm*/) {
  data.unpack(0, packed_part("inbuf", buffer, size, position, data.bytes()));
  return position + data.bytes();
}

Bytes pack_external_size(std::string_view representation, Count count, const Datatype& type) {
  if (representation != "external32") {
    fail(ErrorClass::unsupported_datarep, "The data representation is \"{}\". Pass \"external32\".",
         representation);
  }
  return external_size(type, count);
}

Bytes pack_external(std::string_view representation, const Data& data, void* buffer, Bytes size,
                    Bytes position) {
  const Bytes needed = pack_external_size(representation, data.count, *data.type);
  ExternalStream(data).pack(packed_part("outbuf", buffer, size, position, needed));
  return position + needed;
}

Bytes unpack_external(std::string_view representation, const void* buffer, Bytes size, Bytes position,
                      const Data& data) {
  const Bytes needed = pack_external_size(representation, data.count, *data.type);
  ExternalStream(data).unpack(packed_part("inbuf", buffer, size, position, needed));
  return position + needed;
}

}  // namespace belay::abi
