// The messages of the software path, in which an origin has its target do the work.
//
// A target serves an origin's orders in the order of sending, and answers each but `describe`: with the
// data that it asks for, or else with one byte. An empty answer says that the order was out of range.
module;
#include <algorithm>
#include <cstdint>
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

// The front of an order. Its payload follows.
struct Order {
  Action action;
  LockMode mode = LockMode::shared;
  Operator operation = Operator::no_op;
  Predefined type = Predefined::byte;  // `none` for the one last described
  Tag answer = 0;
  Bytes displacement = 0;
  Count count = 0;
  // The part of the packed data that it is about.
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
bool well_formed_update(const Order& order, const Data& target, Bytes payload) {
  if (std::ranges::count(predefined_operators(), order.operation) == 0 || order.offset < 0 ||
      order.size <= 0 || order.size > std::min(largest_order, target.bytes() - order.offset))
    return false;
  predefined_reduction(order.operation).check_accumulate(*target.type);
  const Bytes each = predefined_type(target.type->basic()).size();
  if (order.offset % each != 0 || order.size % each != 0) return false;
  if (order.action == Action::swap) return order.size == each && payload == 2 * each;
  return payload == (order.operation == Operator::no_op ? 0 : order.size);
}

}  // namespace belay::core
