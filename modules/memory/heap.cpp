// Registered memory: what MPI_Alloc_mem, belay::Buffer and allocated windows are made of. The ranks of
// this host can map it, and libfabric, whenever it is open, has registered it.
module;
#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <vector>
export module belay.memory.heap;
export import belay.transport.fabric.endpoint;
export import belay.transport.shm.host;
import belay.base.list;

namespace belay::core {

export class Block;
export class Heap;

// One mapping and one registration, cut into equal blocks. Its bookkeeping is in private memory, so
// neither a peer nor a forked child can disturb it.
struct Extent : Link<Extent> {
  [[nodiscard]] bool holds(const void* address) const {
    return reinterpret_cast<std::uintptr_t>(address) -
               reinterpret_cast<std::uintptr_t>(memory.bytes().data()) <
           memory.bytes().size();
  }

  SharedRange range;
  Mapping memory;
  Ref<Region> region;
  int block_shift = 0;  // blocks are a power of two apart
  std::vector<Block*> blocks;
  std::vector<std::uint32_t> vacant;
};

// Pending operations and windows are owners too, so it outlasts the user's free if it must.
class Block final : public Object {
 public:
  static constexpr Kind kind = Kind::memory;

  Block(Heap& heap, Extent& extent, Bytes size);
  ~Block() override;

  [[nodiscard]] std::span<std::byte> bytes() const { return bytes_; }
  [[nodiscard]] bool holds(std::span<const std::byte> part) const {
    return part.data() >= bytes_.data() && part.data() + part.size() <= bytes_.data() + bytes_.size();
  }
  // Where one of its bytes is in the host's file.
  [[nodiscard]] Bytes file_offset(const std::byte* byte) const {
    return extent_.range.offset() + (byte - extent_.memory.bytes().data());
  }
  // Null unless libfabric is open. It covers neighbouring blocks too.
  [[nodiscard]] Region* region() const { return extent_.region.get(); }

 private:
  Ref<Heap> heap_;
  Extent& extent_;
  std::uint32_t index_;
  std::span<std::byte> bytes_;
};

class Heap final : public Object {
 public:
  // `fabric` may be null. Without a host, which is for tests, nothing can be allocated.
  explicit Heap(std::shared_ptr<Host> host = nullptr, std::shared_ptr<Endpoint> fabric = nullptr);

  [[nodiscard]] Host* host() const { return host_.get(); }
  [[nodiscard]] Endpoint* fabric() const { return fabric_.get(); }

  // `alignment` is a power of two. Raises MPI_ERR_NO_MEM now, rather than a signal on first use.
  Ref<Block> allocate(Bytes size, Bytes alignment = cache_line);

  // The block that `address` is in, if any.
  [[nodiscard]] Ref<Block> holder_of(const void* address) const {
    if (extents_.empty()) [[likely]]
      return nullptr;
    return find(address);
  }

 private:
  friend Block;
  // Larger blocks have an extent each, which goes back to the system when they are freed.
  static constexpr int largest_pooled_shift = 18;

  [[nodiscard]] Ref<Block> find(const void* address) const;
  [[gnu::noinline]] Extent& add_extent(Bytes size, Bytes alignment, int block_shift);
  void vacate(Extent& extent, std::uint32_t index);
  [[gnu::noinline]] void remove(Extent& extent);

  std::shared_ptr<Host> host_;
  std::shared_ptr<Endpoint> fabric_;
  std::array<List<Extent, Extent>, largest_pooled_shift + 1> with_room_;
  std::map<const void*, Extent> extents_;
  mutable const Extent* last_used_ = nullptr;
};

}  // namespace belay::core
