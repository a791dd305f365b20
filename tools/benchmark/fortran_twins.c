// The loops of fortran.F90, in C.
#include <mpi.h>

int loop_in_c(int which, int repeats, MPI_Fint fortran_comm, MPI_Fint fortran_win) {
  MPI_Comm comm = MPI_Comm_f2c(fortran_comm);
  MPI_Win win = MPI_Win_f2c(fortran_win);
  MPI_Request requests[2];
  MPI_Status status;
  const int sent[2] = {1, 1};
  int got[2] = {0, 0};
  for (int repeat = 0; repeat < repeats; ++repeat) {
    switch (which) {
      case 1: MPI_Comm_size(comm, got); break;
      case 2:
        MPI_Send(sent, 2, MPI_INTEGER, 0, 0, comm);
        MPI_Recv(got, 2, MPI_INTEGER, 0, 0, comm, &status);
        break;
      case 3:
        MPI_Irecv(got, 2, MPI_INTEGER, 0, 0, comm, &requests[0]);
        MPI_Isend(sent, 2, MPI_INTEGER, 0, 0, comm, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        break;
      case 4: MPI_Allreduce(sent, got, 2, MPI_INTEGER, MPI_SUM, comm); break;
      default:
        MPI_Put(sent, 2, MPI_INTEGER, 0, 0, 2, MPI_INTEGER, win);
        MPI_Get(got, 2, MPI_INTEGER, 0, 2, 2, MPI_INTEGER, win);
        MPI_Win_flush(0, win);
    }
  }
  return got[0];
}
