// The C library that mixed.cpp uses. It knows nothing of C++.
#include <mpi.h>

double dot(const double* a, const double* b, int length, MPI_Comm comm) {
  double sum = 0;
  for (int i = 0; i < length; ++i) sum += a[i] * b[i];
  MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, comm);
  return sum;
}

// The caller frees the result.
MPI_Comm reversed(MPI_Comm comm) {
  int rank = 0;
  MPI_Comm result = MPI_COMM_NULL;
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_split(comm, 0, -rank, &result);
  return result;
}
