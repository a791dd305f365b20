// The 32-bit form of handles.
module;
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <utility>
#include <vector>
module belay.registry.registry;

namespace belay::core {

[[clang::always_inline]] std::int32_t Registry::to_integer(Handle handle) {
  Slot& slot = slots_[static_cast<std::uint64_t>(handle) & slot_mask_];
  if (predefined(handle) || slot.handle != handle || slot.kind == Kind::none) [[unlikely]]
    return integer_without_slot(handle);
  if (slot.integer != 0) [[unlikely]]
    return slot.integer;
  if (next_integer_ == std::numeric_limits<std::int32_t>::max() || taken(cell_of(next_integer_))) [[unlikely]]
    pass_taken_integers();
  const std::int32_t integer = next_integer_++;
  cell_of(integer) = {integer, slot_of(handle)};
  return slot.integer = integer;
}

std::int32_t Registry::integer_without_slot(Handle handle) noexcept {
  if (predefined(handle)) return static_cast<std::int32_t>(handle);
  Revival* revival = revival_of(handle);
  if (revival == nullptr) return -1;
  if (revival->integer_ == 0) {
    pass_taken_integers();
    revival->integer_ = next_integer_++;
  }
  return revival->integer_;
}

Handle Registry::from_integer(std::int32_t integer) const {
  const Handle same{static_cast<std::uint32_t>(integer)};
  if (predefined(same)) return same;
  const Slot& slot = slots_[cells_[integer & cell_mask_].slot];
  if (slot.integer == integer) [[likely]]
    return slot.handle;
  const auto revived = std::ranges::find(revivals_, integer, &Revival::integer_);
  return revived == revivals_.end() ? same : (*revived)->handle_;  // `same` has no kind, so it is never live
}

// The table doubles if one lap of it finds half of the cells taken.
void Registry::pass_taken_integers() noexcept {
  for (;; ++next_integer_) {
    if (next_integer_ == std::numeric_limits<std::int32_t>::max()) next_integer_ = lap_start_ = reserved;
    if (!taken(cell_of(next_integer_))) return;
    if (next_integer_ - lap_start_ > cell_mask_) lap_start_ = next_integer_, passed_ = 0;
    if (++passed_ > cell_mask_ / 2) grow_cells();
  }
}

// Integers that differ in their low bits still do with one bit more, so none collide.
void Registry::grow_cells() {
  cell_mask_ = 2 * cell_mask_ + 1;
  passed_ = 0;
  for (const Cell& cell : std::exchange(cells_, std::vector<Cell>(cell_mask_ + 1))) {
    if (taken(cell)) cell_of(cell.integer) = cell;
  }
}

}  // namespace belay::core
