// The part of mixed.f90 that is in C.
#include <mpi.h>

MPI_Comm through_cpp(MPI_Comm comm, MPI_Win win);

static int fences;

int MPI_Win_fence(int assertion, MPI_Win win) {
  ++fences;
  return PMPI_Win_fence(assertion, win);
}

int calls_seen_by_c(void) { return fences; }

MPI_Fint through_c(MPI_Fint fortran_comm, MPI_Fint fortran_win, int key) {
  MPI_Comm comm = MPI_Comm_f2c(fortran_comm);
  MPI_Win win = MPI_Win_f2c(fortran_win);
  MPI_Aint* attribute = NULL;
  void* base = NULL;
  int rank = 0, size = 0, found = 0;
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &size);
  MPI_Comm_get_attr(comm, key, &attribute, &found);
  const int value = (int)*attribute;
  MPI_Accumulate(&value, 1, MPI_INTEGER, (rank + 1) % size, 0, 1, MPI_INTEGER, MPI_SUM, win);
  MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
  MPI_Win_get_attr(win, MPI_WIN_BASE, &base, &found);
  MPI_Comm_set_attr(comm, key, base);
  return MPI_Comm_c2f(through_cpp(comm, win));
}
