// Registered memory under --check.
module;
#include <span>
export module belay.abi.checked.memory;
import belay.abi;
import belay.abi.memory;
import belay.check.checker;

export namespace belay::abi::checked {

void* alloc_mem(Bytes size, const Info& hints) {
  void* base = abi::alloc_mem(size, hints);
  if (const Ref<Block> block = engine().heap().holder_of(base))
    note_made("MPI_Alloc_mem", block->handle(), needs_freeing<Block>);
  return base;
}

void free_mem(void* base) {
  if (const Ref<Block> block = engine().heap().holder_of(base)) checker().require_unused(block->bytes());
  abi::free_mem(base);
}

}  // namespace belay::abi::checked
