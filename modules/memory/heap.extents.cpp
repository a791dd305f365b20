// Cutting blocks from extents, and giving extents back.
module;
#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <map>
#include <memory>
#include <utility>
#include <vector>
module belay.memory.heap;
import belay.base.fail;

namespace belay::core {
namespace {

// Mapping and registering take some microseconds, which the blocks of an extent share.
constexpr Bytes fewest_pooled_blocks = 4;
// Far above any machine's memory, and low enough that rounding cannot overflow.
constexpr Bytes largest_request = Bytes{1} << 56;

}  // namespace

Block::Block(Heap& heap, Extent& extent, Bytes size)
    : heap_(heap),
      extent_(extent),
      index_(extent.vacant.back()),
      bytes_(extent.memory.as<std::byte>(Bytes{index_} << extent.block_shift), size) {
  extent.vacant.pop_back();
  extent.blocks[index_] = this;
  if (extent.vacant.empty()) extent.unlink();
}

Block::~Block() { heap_->vacate(extent_, index_); }

Heap::Heap(std::shared_ptr<Host> host, std::shared_ptr<Endpoint> fabric)
    : host_(std::move(host)), fabric_(std::move(fabric)) {}

Ref<Block> Heap::allocate(Bytes size, Bytes alignment) {
  const Bytes room = std::max({size, alignment, cache_line});
  if (room > largest_request) fail(ErrorClass::no_mem, "There is no room for {} bytes.", room);
  const int shift = std::bit_width(static_cast<std::uint64_t>(room - 1));
  if (shift > largest_pooled_shift) return make<Block>(*this, add_extent(room, alignment, shift), size);
  if (with_room_[shift].empty()) [[unlikely]]
    with_room_[shift].push(add_extent(fewest_pooled_blocks << shift, Bytes{1} << shift, shift));
  Extent& extent = *with_room_[shift].first();
  last_used_ = &extent;
  return make<Block>(*this, extent, size);
}

Extent& Heap::add_extent(Bytes size, Bytes alignment, int block_shift) {
  size = round_up(size, mapping_unit);
  Mapping memory = Mapping::reserve(size, alignment);  // first, since it refuses what malloc would
  SharedRange range(host_, size);
  memory.share(host_->file(), range.offset());
  Ref<Region> region = fabric_ ? fabric_->register_memory(memory.bytes(), Endpoint::Access::remote) : nullptr;

  Extent& extent = extents_[memory.bytes().data()];
  extent.range = std::move(range);
  extent.memory = std::move(memory);
  extent.region = std::move(region);
  extent.block_shift = block_shift;
  extent.blocks.resize(std::max<Bytes>(size >> block_shift, 1));
  for (auto index = extent.blocks.size(); index > 0; --index) extent.vacant.push_back(index - 1);
  return extent;
}

Ref<Block> Heap::find(const void* address) const {
  if (last_used_ == nullptr || !last_used_->holds(address)) {
    const auto after = extents_.upper_bound(address);
    if (after == extents_.begin() || !std::prev(after)->second.holds(address)) return nullptr;
    last_used_ = &std::prev(after)->second;
  }
  const Bytes offset = static_cast<const std::byte*>(address) - last_used_->memory.bytes().data();
  Block* block = last_used_->blocks[offset >> last_used_->block_shift];
  return block != nullptr ? Ref(*block) : nullptr;
}

// Each size keeps one extent even when it is empty, so that a loop of allocate and free makes no system call.
void Heap::vacate(Extent& extent, std::uint32_t index) {
  extent.blocks[index] = nullptr;
  extent.vacant.push_back(index);
  if (extent.block_shift > largest_pooled_shift) {
    remove(extent);
    return;
  }
  auto& others = with_room_[extent.block_shift];
  if (!extent.linked()) others.push(extent);
  if (extent.vacant.size() == extent.blocks.size() && others.first() != others.last()) remove(extent);
}

void Heap::remove(Extent& extent) {
  last_used_ = nullptr;
  extents_.erase(extent.memory.bytes().data());
}

}  // namespace belay::core
