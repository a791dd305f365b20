// Buffers for one packet each, which two ranks pass to and fro. A tray belongs to whoever received it
// last, so a reply or the next exchange goes into lines that this core has just fetched. Filling a ring
// must first take each line back from the reader, which between chiplets more than doubles the cost.
module;
#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>
export module belay.transport.shm.trays;
export import belay.base.mapping;

export namespace belay::core {

// Large enough to hide the cost of a packet, and small enough that the reader soon has work.
inline constexpr Bytes largest_packet = 16 * kib;

// One rank's view of the trays that it shares with another.
class Trays {
 public:
  using Number = std::uint8_t;
  static constexpr Number none = 0xff;
  static constexpr Bytes most = 32;

  // Each rank starts with half of them.
  Trays(Mapping memory, bool lower_half) : memory_(std::move(memory)) {
    const auto half = static_cast<int>(memory_.bytes().size() / largest_packet / 2);
    for (int tray = 0; tray < half; ++tray) keep(lower_half ? tray : half + tray);
  }

  // Whether the peer has them all, as it does in a stream that goes one way.
  [[nodiscard]] bool empty() const { return count_ == 0; }
  // The one that came last.
  Number take() { return held_[--count_]; }
  void keep(Number tray) { held_[count_++] = tray; }
  [[nodiscard]] std::byte* operator[](Number tray) const {
    return memory_.as<std::byte>(tray * largest_packet);
  }

 private:
  Mapping memory_;
  std::size_t count_ = 0;
  std::array<Number, most> held_{};
};

}  // namespace belay::core
