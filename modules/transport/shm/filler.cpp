// How a writer fills a large packet. Between cores that share a cache, ordinary stores are fastest.
// Between chiplets or sockets each must first take its line from the reader, and stores that go past
// the caches are twice as fast. A virtual machine hides which case holds, and ranks move, so both
// ways are timed now and then.
module;
#include <algorithm>
#include <array>
#include <cstddef>
#include <span>
export module belay.transport.shm.filler;
export import belay.transport.transport;
import belay.base.copy;
import belay.base.system;

namespace belay::core {

export class Filler {
 public:
  [[clang::always_inline]] void fill(std::span<std::byte> packet, Payload payload) {
    if (payload.size >= smallest_streamed && payload.data->contiguous()) [[unlikely]] {
      fill_large(packet, payload.data->first_byte() + payload.offset);
    } else {
      payload.data->pack(payload.offset, packet);
    }
  }

 private:
  // Below this, waiting for memory costs more than it saves.
  static constexpr Bytes smallest_streamed = 8 * kib;
  static constexpr unsigned packets_per_trial = 256;
  // The best of a few timings is not spoilt by an interrupt or a page fault.
  static constexpr unsigned timings_of_each = 2;
  // The reader of streamed bytes must fetch them from memory, so the writer has to gain clearly.
  static constexpr double gain_needed = 1.5;

  [[gnu::noinline]] void fill_large(std::span<std::byte> packet, const std::byte* source) {
    const unsigned turn = packets_++ % packets_per_trial;
    const bool timed = turn < 2 * timings_of_each;
    const bool streamed = timed ? turn % 2 == 1 : streaming_;
    const double start = timed ? monotonic_seconds() : 0;
    (streamed ? stream_bytes : move_bytes)(packet.data(), source, packet.size());
    if (!timed) return;
    const double cost = (monotonic_seconds() - start) / static_cast<double>(packet.size());
    costs_[turn % 2] = turn < 2 ? cost : std::min(cost, costs_[turn % 2]);
    if (turn + 1 == 2 * timings_of_each) streaming_ = costs_[0] > gain_needed * costs_[1];
  }

  unsigned packets_ = 0;
  bool streaming_ = false;
  std::array<double, 2> costs_{};  // of a byte: stored, and streamed
};

}  // namespace belay::core
