// The packets that make up a message, and the flow control that chooses between them.
//
// An eager message is sent at once, and the receiver buffers it if no receive is posted. That takes
// credit, which the receiver gives back as it consumes messages. Any other message is offered, and
// its data follows when the receiver accepts. Offers need no credit, so envelopes always flow.
module;
#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>
export module belay.message.protocol;
export import belay.base.quantities;
export import belay.transport.region;

export namespace belay::core {

enum class Packet : std::uint8_t {
  eager,        // an envelope and the first bytes of its message
  eager_rest,   // the next bytes of the last eager message
  offer,        // an envelope and Terms
  loose_offer,  // the same, for a message that lacked only credit: accept it early if the budget allows
  accept,       // for the offer `subject`: Terms with the receiver's transfer and how much it wants
  accept_at,    // the same, and the sender may put the data straight in its `place`
  placed,       // the sender has put `size` bytes of the receiver's transfer `subject` in place
  fetch,        // asks the receiver to copy `size` bytes from their `place`, whose key is their offset
  fetched,      // it has, so the sender's transfer `subject` is over
  data,         // the next bytes of the receiver's transfer `subject`
  credit,       // `subject` bytes of it
  recall,       // asks to withdraw the `subject`th message from this sender
  recalled,     // Terms with the recall and a size of 1 if it worked; `subject` is the offer, if still open
};

struct Terms {
  std::uint64_t transfer = 0;
  Bytes size = 0;
  Location place;
};

// Many real programs count on a standard send this large returning before its receive is posted.
inline constexpr Bytes eager_limit = 64 * kib;

// Below this, the packets that arrange a direct transfer cost more than the copy that it saves.
inline constexpr Bytes smallest_direct = 32 * kib;

// What buffering a message costs, with the memory of its envelope.
constexpr Bytes cost_of(Bytes size) { return size + 256; }

// A quarter of a rank's budget is shared out as credit among its peers; the rest is for loose offers.
constexpr Bytes allowance(Bytes budget, int ranks) { return std::min(4 * mib, budget / 4 / ranks); }

// The transfers in progress, by numbers that peers quote back. A number that is no longer, or never
// was, in use finds nothing. Its low 32 bits alone are unique among the live ones.
template <class T>
class Transfers {
 public:
  std::uint64_t add(T& transfer) {
    if (free_.empty()) {
      free_.push_back(slots_.size());
      slots_.emplace_back();
    }
    const std::uint32_t index = free_.back();
    free_.pop_back();
    slots_[index] = {std::uint64_t{++serial_} << 32 | index, transfer};
    return slots_[index].number;
  }

  [[nodiscard]] bool empty() const { return free_.size() == slots_.size(); }

  [[nodiscard]] T* find(std::uint64_t number) const {
    const auto index = static_cast<std::uint32_t>(number);
    return index < slots_.size() && slots_[index].number == number ? slots_[index].transfer.get() : nullptr;
  }

  [[nodiscard]] std::uint64_t number_ending_in(std::uint32_t low_bits) const {
    return low_bits < slots_.size() ? slots_[low_bits].number : 0;
  }

  Ref<T> remove(std::uint64_t number) {
    const auto index = static_cast<std::uint32_t>(number);
    free_.push_back(index);
    return std::move(slots_[index].transfer);
  }

 private:
  struct Slot {
    std::uint64_t number = 0;
    Ref<T> transfer;
  };

  std::vector<Slot> slots_;
  std::vector<std::uint32_t> free_;
  std::uint32_t serial_ = 0;
};

}  // namespace belay::core
