// The memory that this rank has put in a window. It lasts until no peer can reach it any more.
module;
#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <map>
#include <new>
#include <optional>
#include <span>
#include <utility>
export module belay.window.exposure;
export import belay.memory.heap;
export import belay.window.locks;
import belay.base.fail;

export namespace belay::core {

// Whether `data`, with its base `displacement` bytes into `size` bytes, lies within them.
bool fits(const Data& data, Bytes displacement, Bytes size) {
  const Footprint touched = footprint(*data.type, data.count);
  Bytes first = 0;
  return !__builtin_add_overflow(displacement, touched.first, &first) && first >= 0 &&
         touched.size <= size - first;
}

class Exposure final : public Object {
 public:
  // `owner` keeps the bytes alive, and may be null. A dynamic one has none, and its displacements are
  // addresses.
  Exposure(Heap& heap, std::span<std::byte> bytes, Ref<Object> owner, bool dynamic)
      : heap_(heap),
        bytes_(bytes),
        owner_(std::move(owner)),
        block_(heap.holder_of(bytes.data())),
        lock_block_(heap.allocate(sizeof(Locks))),
        locks_(*new(lock_block_->bytes().data()) Locks{}),
        region_(registered(bytes)),
        dynamic_(dynamic) {}

  [[nodiscard]] std::span<std::byte> bytes() const { return bytes_; }
  [[nodiscard]] Locks& locks() const { return locks_; }

  // Where the bytes and the locks are in the host's file. The first is -1 for private memory.
  [[nodiscard]] Bytes file_offset() const {
    return block_ && block_->holds(bytes_) ? block_->file_offset(bytes_.data()) : -1;
  }
  [[nodiscard]] Bytes file_offset_of_locks() const {
    return lock_block_->file_offset(lock_block_->bytes().data());
  }
  // What libfabric knows the bytes by. The key reaches nothing else.
  [[nodiscard]] Location location() const {
    return region_ ? region_->location_of(bytes_.data()) : Location{};
  }

  // Whether all of `data` is exposed, with its base at `displacement`.
  [[nodiscard]] bool covers(const Data& data, Bytes displacement) const {
    if (!dynamic_) return fits(data, displacement, std::ssize(bytes_));
    const Footprint touched = footprint(*data.type, data.count);
    if (attached(displaced(displaced(nullptr, displacement), touched.first), touched.size)) return true;
    // It may skip from one attached range to another.
    std::array<Run, 64> room;
    for (Bytes done = 0; done < data.bytes();) {
      for (const Run& run : data.runs(done, room)) {
        if (!attached(displaced(displaced(nullptr, displacement), run.displacement), run.size)) return false;
        done += run.size;
      }
    }
    return true;
  }

  // What libfabric knows `data` by, if that is one run within one attached range.
  [[nodiscard]] std::optional<Location> locate(const Data& data) const {
    const auto after = ranges_.upper_bound(data.first_byte());
    if (after == ranges_.begin() || !data.contiguous()) return std::nullopt;
    const Range& range = std::prev(after)->second;
    if (!range.region || data.bytes() > range.end - data.first_byte()) return std::nullopt;
    return range.region->location_of(data.first_byte());
  }

  void attach(std::span<std::byte> range) {
    const auto after = ranges_.lower_bound(range.data() + std::max<std::size_t>(range.size(), 1));
    if (after != ranges_.begin() &&
        (std::prev(after)->second.end > range.data() || std::prev(after)->first == range.data())) {
      fail(ErrorClass::rma_attach,
           "These {} bytes overlap memory that is already attached to the window. Detach that first.",
           range.size());
    }
    ranges_.emplace(range.data(),
                    Range{range.data() + range.size(), heap_->holder_of(range.data()), registered(range)});
  }

  void detach(const void* base) {
    if (ranges_.erase(static_cast<const std::byte*>(base)) == 0)
      fail(ErrorClass::base,
           "No memory is attached to the window at this address. Pass one that was given to MPI_Win_attach.");
  }

 private:
  struct Range {
    const std::byte* end;
    Ref<Block> block;
    Ref<Region> region;
  };

  [[nodiscard]] Ref<Region> registered(std::span<std::byte> bytes) const {
    if (heap_->fabric() == nullptr || bytes.empty()) return nullptr;
    return heap_->fabric()->register_memory(bytes, Endpoint::Access::remote);
  }

  // Ranges that touch count as one.
  [[nodiscard]] bool attached(const std::byte* first, Bytes size) const {
    while (size > 0) {
      const auto after = ranges_.upper_bound(first);
      if (after == ranges_.begin() || std::prev(after)->second.end <= first) return false;
      size -= std::prev(after)->second.end - first;
      first = std::prev(after)->second.end;
    }
    return true;
  }

  Ref<Heap> heap_;
  std::span<std::byte> bytes_;
  Ref<Object> owner_;
  Ref<Block> block_;
  Ref<Block> lock_block_;
  Locks& locks_;
  Ref<Region> region_;
  std::map<const std::byte*, Range> ranges_;
  bool dynamic_;
};

}  // namespace belay::core
