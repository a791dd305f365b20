// endure FOLDER [SECONDS]: passes data round all ranks, and checks it, until FOLDER has a file named stop.
// Once that has worked, each rank leaves its process id there. Then the last one is busy for SECONDS.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { length = 50000 };

static int rank, size;

static void pass_round(int round) {
  static int given[length], got[length];
  const int next = (rank + 1) % size, previous = (rank + size - 1) % size;
  for (int index = 0; index < length; ++index) given[index] = index + round + rank;
  MPI_Sendrecv(given, length, MPI_INT, next, 0, got, length, MPI_INT, previous, 0, MPI_COMM_WORLD,
               MPI_STATUS_IGNORE);
  for (int index = 0; index < length; ++index) {
    if (got[index] != index + round + previous) MPI_Abort(MPI_COMM_WORLD, 2);
  }
  MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  pass_round(0);

  char name[32];
  snprintf(name, sizeof name, "rank%d", rank);
  FILE* file = chdir(argv[1]) == 0 ? fopen(name, "w") : NULL;
  if (file == NULL || fprintf(file, "%d\n", getpid()) < 0 || fclose(file) != 0) MPI_Abort(MPI_COMM_WORLD, 3);
  if (argc > 2 && rank == size - 1) sleep(atoi(argv[2]));

  for (int round = 1, stop = 0; !stop; ++round) {
    pass_round(round);
    usleep(20000);
    stop = access("stop", F_OK) == 0;
    MPI_Bcast(&stop, 1, MPI_INT, 0, MPI_COMM_WORLD);
  }
  return MPI_Finalize();
}
