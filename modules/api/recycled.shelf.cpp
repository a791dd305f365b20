// Opening a thread's shelf, and clearing it when the thread ends.
module;
#include <new>
#include <utility>
module belay.api.recycled;
import belay.base.pool;

namespace belay::detail {
namespace {

struct Keeper {
  Keeper() { shelf.room = core::recycling ? 256 : 0; }
  Keeper(const Keeper&) = delete;
  Keeper& operator=(const Keeper&) = delete;
  ~Keeper() {
    while (shelf.top != nullptr) ::operator delete(std::exchange(shelf.top, shelf.top->next));
    shelf.room = 0;
  }
};

}  // namespace

constinit thread_local Shelf shelf;

void* new_spare() {
  thread_local const Keeper keeper;
  return ::operator new(Spare::size);
}

}  // namespace belay::detail
