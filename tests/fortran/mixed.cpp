// The part of mixed.f90 that is in C++.
#include <mpi.h>

extern "C" MPI_Comm through_cpp(MPI_Comm comm, MPI_Win win) {
  static const int one = 1;
  int size = 0;
  MPI_Comm_size(comm, &size);
  for (int target = 0; target < size; ++target) {
    MPI_Accumulate(&one, 1, MPI_INTEGER, target, 0, 1, MPI_INTEGER, MPI_SUM, win);
  }
  MPI_Comm duplicate = MPI_COMM_NULL;
  MPI_Comm_dup(comm, &duplicate);
  return duplicate;
}
