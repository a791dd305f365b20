// MPI_Alloc_mem and MPI_Free_mem, and messages from and to their memory.
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <numeric>
#include <span>
#include <vector>
#include "ranks.hpp"

namespace {

std::span<int> allocate(int length, MPI_Info hints = MPI_INFO_NULL) {
  int* base = nullptr;
  OK(MPI_Alloc_mem(length * MPI_Aint{sizeof(int)}, hints, &base));
  return {base, static_cast<std::size_t>(length)};
}

bool counts_from(std::span<const int> numbers, int first) {
  for (std::size_t index = 0; index < numbers.size(); ++index) {
    if (numbers[index] != first + static_cast<int>(index)) return false;
  }
  return true;
}

}  // namespace

TEST_CASE("only the start of a live block can be freed") {
  OK(MPI_Free_mem(nullptr));
  int foreign = 0;
  FAILS(MPI_ERR_BASE, MPI_Free_mem(&foreign));
  for (const int length : {0, 5, 70000, 1000000}) {
    int* base = allocate(length).data();
    FAILS(MPI_ERR_BASE, MPI_Free_mem(base + 1));
    OK(MPI_Free_mem(base));
    FAILS(MPI_ERR_BASE, MPI_Free_mem(base));
  }
}

TEST_CASE("a request that cannot be met is refused") {
  void* base = nullptr;
  FAILS(MPI_ERR_ARG, MPI_Alloc_mem(-1, MPI_INFO_NULL, &base));
  FAILS(MPI_ERR_ARG, MPI_Alloc_mem(1, MPI_INFO_NULL, nullptr));
  for (const MPI_Aint size : {MPI_Aint{1} << 50, INT64_MAX})
    FAILS(MPI_ERR_NO_MEM, MPI_Alloc_mem(size, MPI_INFO_NULL, &base));
}

TEST_CASE("blocks are aligned as asked, and do not overlap") {
  MPI_Info hints;
  OK(MPI_Info_create(&hints));
  std::vector<std::span<int>> blocks;
  for (const char* alignment : {"8", "4096", "131072", "2097152"}) {
    OK(MPI_Info_set(hints, "mpi_minimum_memory_alignment", alignment));
    for (int length = 1; length < 200000; length = length * 4 + 1) {
      const std::span<int> block = blocks.emplace_back(allocate(length, hints));
      CHECK(reinterpret_cast<std::uintptr_t>(block.data()) % std::strtoul(alignment, nullptr, 10) == 0);
      std::iota(block.begin(), block.end(), length);
    }
  }
  for (const std::span<int> block : blocks) {
    CHECK(counts_from(block, block.size()));
    OK(MPI_Free_mem(block.data()));
  }
  void* base = nullptr;
  OK(MPI_Info_set(hints, "mpi_minimum_memory_alignment", "48"));
  FAILS(MPI_ERR_INFO_VALUE, MPI_Alloc_mem(8, hints, &base));
  OK(MPI_Info_free(&hints));
}

TEST_CASE("freed memory goes back to the system") {
  std::vector<int*> bases(200);
  for (int*& base : bases) base = allocate(16384).data();
  for (int* base : bases) OK(MPI_Free_mem(base));
  CHECK(std::ranges::count_if(bases, [](int* base) { return ::msync(base, 1, MS_ASYNC) == 0; }) <= 4);
}

TEST_CASE("messages go between any two kinds of memory, even one freed in flight") {
  const int next = (rank_in() + 1) % size_of();
  const int previous = (rank_in() + size_of() - 1) % size_of();
  for (const int length : {16382, 70002}) {
    for (int kinds = 0; kinds < 16; ++kinds) {
      CAPTURE(kinds);
      std::vector<int> plain_out(length), plain_in(length);
      const std::span<int> out = (kinds & 1) != 0 ? allocate(length) : plain_out;
      const std::span<int> in = (kinds & 2) != 0 ? allocate(length) : plain_in;
      const bool sparse_out = (kinds & 4) != 0, sparse_in = (kinds & 8) != 0;
      MPI_Datatype sparse;
      OK(MPI_Type_vector(length / 2, 1, 2, MPI_INT, &sparse));
      OK(MPI_Type_commit(&sparse));
      for (int index = 0; index < length / 2; ++index)
        out[sparse_out ? 2 * index : index] = index + rank_in();
      MPI_Request requests[2];
      OK(MPI_Isend(out.data(), sparse_out ? 1 : length / 2, sparse_out ? sparse : MPI_INT, next, 0,
                   MPI_COMM_WORLD, &requests[0]));
      if ((kinds & 1) != 0) OK(MPI_Free_mem(out.data()));
      OK(MPI_Irecv(in.data(), sparse_in ? 1 : length / 2, sparse_in ? sparse : MPI_INT, previous, 0,
                   MPI_COMM_WORLD, &requests[1]));
      OK(MPI_Type_free(&sparse));
      OK(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
      for (int index = 0; index < length / 2 && sparse_in; ++index) in[index] = in[2 * index];
      CHECK(counts_from(in.first(length / 2), previous));
      if ((kinds & 2) != 0) OK(MPI_Free_mem(in.data()));
    }
  }
}

TEST_CASE("a forked child can neither change nor free its parent's memory") {
  const std::span<int> block = allocate(100000);
  std::iota(block.begin(), block.end(), 3);
  const pid_t child = ::fork();
  if (child == 0) {
    const bool mapped = ::msync(block.data(), 1, MS_ASYNC) == 0;
    MPI_Free_mem(block.data());
    ::_exit(mapped ? 1 : 0);
  }
  int status = -1;
  ::waitpid(child, &status, 0);
  CHECK(status == 0);
  CHECK(counts_from(block, 3));
  OK(MPI_Barrier(MPI_COMM_WORLD));
  OK(MPI_Free_mem(block.data()));
}
