// A payload past 2 GiB whose count fits an int.
#include <cstdint>
#include <cstdlib>
#include <memory>
#include "ranks.hpp"

TEST_CASE("more than 2 GiB arrive whole") {
  if (size_of() != 2) return;
  constexpr int length = (1 << 28) + 1025;
  constexpr int stride = 1 << 20;
  // Pages that the sender never writes cost it no memory.
  const std::unique_ptr<std::int64_t[], void (*)(void*)> numbers(
      static_cast<std::int64_t*>(std::calloc(length, sizeof(std::int64_t))), std::free);
  REQUIRE(numbers != nullptr);
  if (rank_in() == 0) {
    for (int index = length - 1; index >= 0; index -= stride) numbers[index] = index;
    OK(MPI_Send(numbers.get(), length, MPI_INT64_T, 1, 0, MPI_COMM_WORLD));
    return;
  }
  MPI_Status status;
  OK(MPI_Recv(numbers.get(), length, MPI_INT64_T, 0, 0, MPI_COMM_WORLD, &status));
  int count = 0;
  MPI_Count bytes = 0;
  OK(MPI_Get_count(&status, MPI_BYTE, &count));
  OK(MPI_Get_count_c(&status, MPI_BYTE, &bytes));
  CHECK(count == MPI_UNDEFINED);
  CHECK(bytes == MPI_Count{8} * length);
  for (int index = length - 1; index >= 0; index -= stride) CHECK(numbers[index] == index);
}
