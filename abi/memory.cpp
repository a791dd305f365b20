// Registered memory.
module;
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
export module belay.abi.memory;
import belay.abi;
import belay.base.number;

export namespace belay::abi {
using namespace core;

// That which `hints` asks of new memory.
Bytes alignment_in(const Info& hints) {
  const auto value = hints.size() > 0 ? hints.get("mpi_minimum_memory_alignment") : std::nullopt;
  if (!value) return cache_line;
  const Bytes alignment = whole_number<Bytes>(*value).value_or(0);
  if (alignment < 1 || !std::has_single_bit(static_cast<std::uint64_t>(alignment))) {
    fail(ErrorClass::info_value, "mpi_minimum_memory_alignment is \"{}\", but it must be a power of two.",
         *value);
  }
  return alignment;
}

void* alloc_mem(Bytes size, const Info& hints) {
  Ref<Block> block = engine().heap().allocate(kind::natural::in("size", size), alignment_in(hints));
  void* base = block->bytes().data();
  registry().add(std::move(block));
  return base;
}

void free_mem(void* base) {
  if (base == nullptr) return;
  const Ref<Block> block = engine().heap().holder_of(base);
  if (!block || registry().find<Block>(block->handle()) == nullptr) {
    fail(ErrorClass::base, "The memory is not from MPI_Alloc_mem, or has already been freed.");
  }
  if (block->bytes().data() != base) {
    fail(ErrorClass::base,
         "The address is {} bytes into a block from MPI_Alloc_mem. Pass the start of the block.",
         static_cast<std::byte*>(base) - block->bytes().data());
  }
  registry().remove(block->handle());
}

}  // namespace belay::abi
