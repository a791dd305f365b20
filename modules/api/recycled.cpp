// Memory for the states of requests. Each thread keeps some that it has freed, which is quicker than malloc
// and than the engine's lock.
module;
#include <cstddef>
#include <new>
#include <utility>
export module belay.api.recycled;

export namespace belay::detail {

struct Spare {
  static constexpr std::size_t size = 128;
  Spare* next;
};

struct Shelf {
  Spare* top = nullptr;
  int room = 0;  // none before the thread's first request, nor once the thread is ending
};
extern constinit thread_local Shelf shelf;

void* new_spare();

struct Recycled {
  static inline void* operator new(std::size_t size) {
    if (size > Spare::size) return ::operator new(size);
    if (shelf.top == nullptr) return new_spare();
    ++shelf.room;
    return std::exchange(shelf.top, shelf.top->next);
  }
  static inline void operator delete(void* block, std::size_t size) noexcept {
    if (size > Spare::size || shelf.room == 0) return ::operator delete(block);
    --shelf.room;
    shelf.top = ::new (block) Spare{shelf.top};
  }
  static inline void* operator new(std::size_t size, std::align_val_t alignment) {
    return ::operator new(size, alignment);
  }
  static inline void operator delete(void* block, std::align_val_t alignment) noexcept {
    ::operator delete(block, alignment);
  }
};

}  // namespace belay::detail
