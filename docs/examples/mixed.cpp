// Communicators pass between C and C++ in both directions. Here MPI_Init starts the job, and
// belay::run would do as well.
//
//   mpicc -O2 -c mixed.c -o library.o && mpicxx -O2 mixed.cpp library.o -o mixed && mpiexec -n 4 ./mixed
#include <mpi.h>
#include <cstdio>
#include <vector>
import belay;

extern "C" {
double dot(const double* a, const double* b, int length, MPI_Comm comm);
MPI_Comm reversed(MPI_Comm comm);
}

int main() {
  MPI_Init(nullptr, nullptr);
  const auto world = belay::Comm::borrow(MPI_COMM_WORLD);

  const belay::Comm half = world.split(world.rank() % 2);
  const std::vector<double> twos(10, 2.0);
  const double product = dot(twos.data(), twos.data(), 10, half.handle());

  const auto backwards = belay::Comm::adopt(reversed(world.handle()));  // and frees it in the end
  const int last = backwards.broadcast(world.rank());

  const bool right = world.allreduce(product == 40 * half.size() && last == world.size() - 1, belay::bit_and);
  if (world.rank() == 0) std::printf("C and C++ agree: %s.\n", right ? "correct" : "WRONG");
  MPI_Finalize();
  return right ? 0 : 1;
}
