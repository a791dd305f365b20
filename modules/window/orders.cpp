// The messages of the software path, in which an origin has its target do the work.
//
// A target serves an origin's orders in the order of sending, and answers each but `describe`: with the
// data that it asks for, or else with one byte. An empty answer says that the order was out of range.
module;
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
export module belay.window.orders;
export import belay.datatype.reduction;
export import belay.transport.region;
export import belay.window.locks;

export namespace belay::core {

enum class Action : std::uint8_t {
  describe,  // the payload is the serial form of the datatype for later orders
  put,       // the payload is the data
  put_long,  // the data is a message of its own, with the tag after `answer`
  get,
  accumulate,  // the payload is the operand
  fetch,       // the same, and the answer is the old values
  swap,        // the payload is the operand and then the expected value
  locate,      // the answer is the Whereabouts of the data
  lock,
  unlock,
};

// The front of an order. Its payload follows. With one number, it shares a cache line with its header.
struct WorkOrder {
  Action action : 6;
  LockMode mode : 1;
  bool partial : 1;  // the payload starts with a Piece
  Operator operation = Operator::no_op;
  Predefined type = Predefined::byte;  // `none` for the one last described
  Tag answer = 0;
  Bytes displacement = 0;
  Count count = 0;
};
static_assert(sizeof(WorkOrder) == 24);

// The part of the packed data that an update is about.
struct Piece {
  Bytes offset = 0;
  Bytes size = 0;
};

// Where libfabric finds some memory that is attached to a dynamic window.
struct Whereabouts {
  Location place;
  std::uint64_t found = 0;  // 0 unless it lies within one registered range
};

// An order and its payload fill one packet of the network.
inline constexpr Bytes largest_order = 64 * kib;

inline constexpr Tag order_tag = 0;
inline constexpr Tag post_tag = 1;
inline constexpr Tag complete_tag = 2;
inline constexpr Tag first_answer_tag = 4;

// Whether an order to change `target` asks for whole elements of it, and brings the operands for them. Raises
// an error if the operation does not suit the type.
bool well_formed_update(const WorkOrder& order, const Data& target, Piece piece, Bytes payload) {
  if (std::ranges::count(predefined_operators(), order.operation) == 0 || piece.offset < 0 ||
      piece.size <= 0 || piece.size > std::min(largest_order, target.bytes() - piece.offset))
    return false;
  predefined_reduction(order.operation).check_accumulate(*target.type);
  const Bytes each = predefined_type(target.type->basic()).size();
  if (piece.offset % each != 0 || piece.size % each != 0) return false;
  if (order.action == Action::swap) return piece.size == each && payload == 2 * each;
  return payload == (order.operation == Operator::no_op ? 0 : piece.size);
}

// Moves a `T` from the front of `bytes`. False if they are too few.
template <class T>
bool take_front(T& value, std::span<std::byte>& bytes) {
  if (bytes.size() < sizeof value) return false;
  std::memcpy(&value, bytes.data(), sizeof value);
  bytes = bytes.subspan(sizeof value);
  return true;
}

}  // namespace belay::core
