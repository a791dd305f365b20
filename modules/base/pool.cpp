// Recycling of the small blocks that every message needs: requests, envelopes and coroutine frames.
module;
#include <array>
#include <cstddef>
#include <new>
export module belay.base.pool;

namespace belay::core {

constexpr std::size_t step = 64;
constexpr std::size_t largest_block = 2048;
// AddressSanitizer must see every release to catch a use after it.
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
export inline constexpr bool recycling = false;
#else
export inline constexpr bool recycling = true;
#endif
// Enough for the deepest usual burst of requests; past it, memory goes back to the allocator.
constexpr std::size_t bytes_kept_per_size = recycling ? std::size_t{2} << 20 : 0;

struct Spare {
  Spare* next;
};

struct Shelf {
  Spare* top = nullptr;
  std::size_t bytes = 0;
};

// Shared by all engines of a process, under the lock that every call holds.
[[gnu::visibility("hidden")]] constinit std::array<Shelf, largest_block / step + 1> shelves;

constexpr std::size_t steps_for(std::size_t size) { return (size + step - 1) / step; }

export void* take_block(std::size_t size) {
  if (size > largest_block) return ::operator new(size);
  Shelf& shelf = shelves[steps_for(size)];
  Spare* spare = shelf.top;
  if (spare == nullptr) [[unlikely]]
    return ::operator new(steps_for(size) * step);
  shelf.top = spare->next;
  shelf.bytes -= steps_for(size) * step;
  return spare;
}

export void return_block(void* block, std::size_t size) noexcept {
  if (size > largest_block || shelves[steps_for(size)].bytes >= bytes_kept_per_size) [[unlikely]] {
    ::operator delete(block);
    return;
  }
  Shelf& shelf = shelves[steps_for(size)];
  shelf.top = new (block) Spare{shelf.top};
  shelf.bytes += steps_for(size) * step;
}

// A base class whose descendants are allocated from the pool.
export struct Pooled {
  static void* operator new(std::size_t size) { return take_block(size); }
  static void operator delete(void* block, std::size_t size) noexcept { return_block(block, size); }
};

}  // namespace belay::core
