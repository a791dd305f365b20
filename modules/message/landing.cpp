// What a receive can do besides copying into a buffer that it was given.
module;
#include <cstddef>
export module belay.message.landing;
export import belay.datatype.data;
export import belay.datatype.reduction;

export namespace belay::core {

// Combines a message with other data on its way into a contiguous buffer, which saves a pass.
struct Fold {
  Kernel kernel = nullptr;
  Bytes width = 1;                   // of the kernel's elements
  const std::byte* other = nullptr;  // the other operand, which may be the buffer itself
  bool message_on_left = false;
};

// What a Landing is told of a receive.
struct Room {
  Data data;
  const void* subject = nullptr;  // whatever its caller gave, so that one landing can serve many
};

// Chooses a receive's buffer when its message is known. It is not asked about one that fills the receive's
// own `room` with the same type, unless that is empty.
class Landing : public Object {
 public:
  // An Error that this throws becomes the request's.
  virtual Data place(const Room& room, Bytes size, Signature signature) = 0;
};

}  // namespace belay::core
