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
  if (predefined(handle)) return static_cast<std::int32_t>(handle);
  Slot& slot = slots_[static_cast<std::uint64_t>(handle) & slot_mask_];
  if (slot.handle != handle || slot.kind == Kind::none) [[unlikely]] {
    Revival* revival = revival_of(handle);
    if (revival == nullptr) return -1;
    if (revival->integer_ == 0) revival->integer_ = fresh_integer();
    return revival->integer_;
  }
  if (slot.integer != 0) return slot.integer;
  const std::int32_t integer = fresh_integer();
  integer_cells_[cell_of(integer)] = slot_of(handle);
  ++integers_live_;
  return slot.integer = integer;
}

Handle Registry::from_integer(std::int32_t integer) const {
  const Handle same{static_cast<std::uint32_t>(integer)};
  if (predefined(same) || integer_cells_.empty()) return same;
  const Slot& slot = slots_[integer_cells_[cell_of(integer)]];
  if (slot.integer == integer) [[likely]]
    return slot.handle;
  const auto revived = std::ranges::find(revivals_, integer, &Revival::integer_);
  return revived == revivals_.end() ? same : (*revived)->handle_;  // `same` has no kind, so it is never live
}

std::size_t Registry::cell_of(std::int32_t integer) const {
  return static_cast<std::size_t>(integer) & (integer_cells_.size() - 1);
}

[[clang::always_inline]] std::int32_t Registry::fresh_integer() {
  if (integers_live_ * 2 >= integer_cells_.size()) [[unlikely]]
    grow_integers();
  std::int32_t integer = last_integer_;
  do {
    integer = integer == std::numeric_limits<std::int32_t>::max() ? reserved : integer + 1;
  } while (integer_cells_[cell_of(integer)] != 0);
  return last_integer_ = integer;
}

// Integers that differ in their low bits still do with one bit more, so none collide.
[[gnu::noinline]] void Registry::grow_integers() {
  const std::size_t size = std::max<std::size_t>(256, integer_cells_.size() * 2);
  for (const std::uint32_t slot : std::exchange(integer_cells_, std::vector<std::uint32_t>(size))) {
    if (slot != 0) integer_cells_[cell_of(slots_[slot].integer)] = slot;
  }
}

}  // namespace belay::core
