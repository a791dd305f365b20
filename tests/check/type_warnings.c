// Clang compiles this with -verify, which wants the warnings that the comments announce, and no others.
#include <mpi.h>

void buffers(int* integers, double* reals, void* anything, MPI_Datatype unknown, MPI_Win window) {
  MPI_Send(integers, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
  MPI_Send((const int*)integers, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
  MPI_Send("text", 4, MPI_CHAR, 0, 0, MPI_COMM_WORLD);
  MPI_Send(integers, 4, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
  MPI_Send(integers, 1, unknown, 0, 0, MPI_COMM_WORLD);
  MPI_Send(anything, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
  MPI_Allreduce(MPI_IN_PLACE, reals, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  MPI_Gatherv(integers, 1, MPI_INT, reals, integers, integers, MPI_DOUBLE, 0, MPI_COMM_WORLD);
  MPI_Pack(reals, 1, MPI_DOUBLE, integers, 8, integers, MPI_COMM_WORLD);

  // expected-warning@+1 {{type tag}}
  MPI_Send(integers, 1, MPI_UNSIGNED, 0, 0, MPI_COMM_WORLD);
  // expected-warning@+1 {{type tag}}
  MPI_Reduce(reals, integers, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
  // expected-warning@+1 {{type tag}}
  MPI_Allgatherv(reals, 1, MPI_DOUBLE, reals, 0, 0, MPI_FLOAT, MPI_COMM_WORLD);
  // expected-warning@+1 {{type tag}}
  MPI_Fetch_and_op(integers, reals, MPI_INT, 0, 0, MPI_SUM, window);
}
