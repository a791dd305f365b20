// The packets from one rank to another, in shared memory. Each packet has a cell of one cache line,
// whose stamp is the flag that the reader polls. A small payload is in the cell too, so it costs one
// cache miss; a larger one goes on a tray, or failing that in a ring of bytes beside the cells. Every
// line has one writer at a time, and nothing here is an atomic read-modify-write.
module;
#include <sys/mman.h>
#include <unistd.h>
#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
export module belay.transport.shm.ring;
export import belay.transport.shm.trays;
export import belay.transport.transport;
import belay.base.copy;
import belay.transport.shm.filler;

namespace belay::core {

constexpr std::uint32_t cell_count = 256;
export inline constexpr std::uint32_t inline_size = cache_line - sizeof(Header);
// A burst would otherwise wait for one line after another. Lines claimed further ahead are lost again
// to the prefetcher of a reader that keeps up.
constexpr std::uint32_t cells_claimed_ahead = 4;
// A burst that follows a packet from the peer is probably like the last one, and starts with its lines on
// their way.
constexpr std::uint32_t most_cells_expected = 16;
// A writer that waits for room polls the line in which the reader gives it, so that comes in batches.
constexpr std::uint32_t cells_per_release = 64;
// Past this, the processor's own prefetching has caught up.
constexpr std::uint32_t most_bytes_ahead = 4 * kib;
// Trays gain only while they stay in a core's own cache, beside the user's data. The rest of a long run of
// bytes is better off in the ring, which can be filled past the caches.
const Bytes longest_run_on_trays = std::max<Bytes>(::sysconf(_SC_LEVEL2_CACHE_SIZE) / 8, 2 * largest_packet);
// An empty ring starts again from its beginning once it has carried so many packets like the present one. So
// light traffic stays in a few pages, whose first use costs both ranks microseconds. Large packets go far
// enough to have left the reader's own cache.
constexpr std::uint32_t packets_before_restart = 64;
constexpr std::uint32_t fewest_bytes_before_restart = 32 * kib;
// A frame is the size of the payload, above the low bits of the packet's number.
constexpr int size_shift = 16;
static_assert(largest_packet < 1 << (32 - size_shift));

// Where a payload is, if it does not fit in its cell.
struct Outside {
  Trays::Number tray;
  // Without a tray: its place in the ring of bytes, and the count of those once it has been read.
  std::uint32_t offset;
  std::uint32_t end;
};

struct alignas(cache_line) Cell {
  Header header;
  union {
    std::byte payload[inline_size];
    Outside outside;
  };
};

// Both count from the start of the job, and wrap.
struct alignas(std::uint64_t) Position {
  std::uint32_t cells = 1;  // so that a cell that was never written holds no packet
  std::uint32_t bytes = 0;
};

// Processors fetch lines in pairs, so fields that change at different rates are two lines apart.
struct Channel {
  alignas(2 * cache_line) std::atomic<bool> watched;
  alignas(2 * cache_line) std::atomic<Position> consumed;
  alignas(2 * cache_line) Cell cells[cell_count];
};

// The ring of bytes starts here, and its size is a power of two.
export inline constexpr Bytes ring_offset = mapping_unit;
static_assert(sizeof(Channel) <= ring_offset);

class RingEnd {
 protected:
  RingEnd(Mapping memory, Trays& trays)
      : channel_(memory.as<Channel>()),
        ring_(memory.as<std::byte>(ring_offset)),
        trays_(trays),
        memory_(std::move(memory)) {}

  [[nodiscard]] Cell& cell(std::uint32_t ahead = 0) const {
    return channel_->cells[(at_.cells + ahead) % cell_count];
  }
  [[nodiscard]] std::uint16_t stamp() const { return static_cast<std::uint16_t>(at_.cells); }

  Channel* channel_;
  std::byte* ring_;
  Position at_;
  Trays& trays_;
  Mapping memory_;
};

export class RingWriter : RingEnd {
 public:
  RingWriter(Mapping memory, Trays& trays) : RingEnd(std::move(memory), trays) {}

  // Whether the reader polls this ring. If not, the writer must knock.
  [[nodiscard]] bool watched() const { return channel_->watched.load(std::memory_order_relaxed); }

  // The peer is polling the line that a reply will go in, and taking it back can overlap with the work in
  // between.
  void expect_reply() {
    prefetch_for_writing(&cell());
    const std::uint32_t expected =
        std::min(at_.cells - std::exchange(reply_, at_.cells), most_cells_expected);
    for (std::uint32_t ahead = 1; ahead < expected; ++ahead) prefetch_for_writing(&cell(ahead));
  }

  // False if the ring is full.
  bool write(const Header& header, Payload payload) {
    if (!has_cell()) return false;
    const auto size = static_cast<std::uint32_t>(payload.size);
    if (size > inline_size) {
      if (!write_outside(cell(), payload)) return false;
    } else if (size > 0) {
      payload.data->pack(payload.offset, {cell().payload, size});
    }
    publish(cell(), header, size);
    return true;
  }

  // The same for plain bytes that fit in the cell. It also refuses when the ring only looks full.
  [[clang::always_inline]] bool write_short(const Header& header, const std::byte* bytes,
                                            std::uint32_t size) {
    if (looks_full()) [[unlikely]]
      return false;
    Cell& next = cell();
    move_few(next.payload, bytes, size);
    publish(next, header, size);
    return true;
  }

 private:
  [[nodiscard]] bool looks_full() const { return at_.cells - consumed_.cells >= cell_count; }
  bool has_cell() { return !looks_full() || has_room(at_.bytes); }

  [[clang::always_inline]] void publish(Cell& next, const Header& header, std::uint32_t size) {
    // Field by field: a wide load of narrow stores would wait for every store before them to finish.
    next.header.subject = header.subject;
    next.header.source = header.source;
    next.header.tag = header.tag;
    next.header.signature = header.signature;
    next.header.call = header.call;
    next.header.kind = header.kind;
    next.header.size = header.size;
    const std::uint32_t frame = size << size_shift | stamp();
    if (at_.cells != reply_) prefetch_for_writing(&cell(cells_claimed_ahead));
    ++at_.cells;
    std::atomic_ref(next.header.frame).store(frame, std::memory_order_release);
  }

  [[nodiscard]] bool goes_on_tray(Payload payload) const {
    return !trays_.empty() && (payload.offset < longest_run_on_trays || !payload.data->contiguous());
  }

  bool write_outside(Cell& next, Payload payload) {
    const auto size = static_cast<std::uint32_t>(payload.size);
    if (goes_on_tray(payload)) {
      const Trays::Number tray = trays_.take();
      payload.data->pack(payload.offset, {trays_[tray], size});
      next.outside.tray = tray;
      return true;
    }
    if (at_.cells == reply_) restart_if_due(size);
    // Large packets soon use every page, and those cost a fraction if they are all asked for at once.
    if (size > most_bytes_ahead && !std::exchange(populated_, true))
      ::madvise(ring_, ring_size_, MADV_POPULATE_WRITE);
    const std::uint32_t start = start_for(size);
    const std::uint32_t end = start + round_up(size, cache_line);
    if (end - consumed_.bytes > ring_size_ && !has_room(end)) return false;
    filler_.fill({ring_ + offset_of(start), size}, payload);
    next.outside = {Trays::none, offset_of(start), end};
    at_.bytes = end;
    claim_bytes(size);
    return true;
  }

  void restart_if_due(std::uint32_t size) {
    if (at_.bytes - last_restart_ < std::max(packets_before_restart * size, fewest_bytes_before_restart))
      return;
    last_restart_ = at_.bytes;
    consumed_ = channel_->consumed.load(std::memory_order_acquire);
    if (consumed_.bytes == at_.bytes) origin_ = at_.bytes;
  }

  [[nodiscard]] std::uint32_t offset_of(std::uint32_t position) const {
    return (position - origin_) & (ring_size_ - 1);
  }
  // Where the next payload starts. One that would cross the end of the ring starts at its beginning.
  [[nodiscard]] std::uint32_t start_for(std::uint32_t size) const {
    const std::uint32_t left = ring_size_ - offset_of(at_.bytes);
    return size <= left ? at_.bytes : at_.bytes + left;
  }

  // The next payload is probably like the last, and its lines can come while this rank waits.
  void claim_bytes(std::uint32_t size) const {
    if (size > most_bytes_ahead) return;
    const std::byte* next = ring_ + offset_of(start_for(size));
    for (std::uint32_t offset = 0; offset < size; offset += cache_line) prefetch_for_writing(next + offset);
  }

  // For one more cell, and bytes up to `end`.
  [[gnu::noinline]] bool has_room(std::uint32_t end) {
    consumed_ = channel_->consumed.load(std::memory_order_acquire);
    return at_.cells - consumed_.cells < cell_count && end - consumed_.bytes <= ring_size_;
  }

  Filler filler_;
  bool populated_ = false;
  std::uint32_t ring_size_ = memory_.bytes().size() - ring_offset;
  std::uint32_t origin_ = 0;        // the count of bytes at the ring's beginning
  std::uint32_t last_restart_ = 0;  // or attempt at one
  std::uint32_t reply_ = 0;         // the first cell since the peer was heard from, which is not yet a burst
  Position consumed_;  // as last read: the reader's line is fetched only when the ring looks full
};

export class RingReader : RingEnd {
 public:
  RingReader(Mapping memory, Trays& trays) : RingEnd(std::move(memory), trays) {}

  [[nodiscard]] bool watched() const { return channel_->watched.load(std::memory_order_relaxed); }
  void set_watched(bool watched) { channel_->watched.store(watched, std::memory_order_relaxed); }

  [[nodiscard]] bool ready() const {
    return static_cast<std::uint16_t>(std::atomic_ref(cell().header.frame).load(std::memory_order_acquire)) ==
           stamp();
  }

  // Whether the packet that is ready has its payload in its cell.
  [[nodiscard]] bool in_cell() const { return cell().header.frame >> size_shift <= inline_size; }

  // Hands the packet that is ready to `sink`, and passes on its answer.
  template <class Reader>
  [[clang::always_inline]] bool read(Process from, Reader& sink) {
    const Cell& next = cell();
    const std::uint32_t size = next.header.frame >> size_shift;
    if (size > inline_size) [[unlikely]]
      return read_outside(next, size, from, sink);
    const bool more = sink.deliver(from, next.header, {next.payload, size});
    if (++at_.cells % cells_per_release == 0) [[unlikely]]
      release();
    return more;
  }

 private:
  void release() { channel_->consumed.store({at_.cells, at_.bytes}, std::memory_order_release); }

  [[gnu::noinline]] bool read_outside(const Cell& next, std::uint32_t size, Process from, Sink& sink) {
    const auto [tray, place, end] = next.outside;
    const std::byte* source = tray != Trays::none ? trays_[tray] : ring_ + place;
    for (std::uint32_t offset = 0; offset < size && size <= most_bytes_ahead; offset += cache_line) {
      tray != Trays::none ? prefetch_for_writing(source + offset) : __builtin_prefetch(source + offset);
    }
    const bool more = sink.deliver(from, next.header, {source, size});
    if (tray != Trays::none) {
      trays_.keep(tray);
    } else {
      at_.bytes = end;
    }
    ++at_.cells;
    release();
    return more;
  }
};

}  // namespace belay::core
