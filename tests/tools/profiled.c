// Calls whose counts and bytes profiling.py knows, on three ranks. The argument names a file to write.
#include <mpi.h>
#include <pthread.h>
#include <unistd.h>

static int rank;
static int numbers[100000];

static void messages(MPI_Comm comm) {
  if (rank == 0) {
    MPI_Send(numbers, 10, MPI_INT, 1, 7, comm);
    MPI_Send(numbers, 100000, MPI_INT, 1, 7, comm);
    MPI_Send(numbers, 3, MPI_INT, 1, 8, comm);
    MPI_Send(numbers, 5, MPI_INT, MPI_PROC_NULL, 7, comm);
  } else if (rank == 1) {
    MPI_Request request;
    MPI_Message message;
    MPI_Recv(numbers, 100, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, MPI_STATUS_IGNORE);
    MPI_Irecv(numbers, 100000, MPI_INT, 0, 7, comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Mprobe(0, 8, comm, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(numbers, 100, MPI_INT, &message, MPI_STATUS_IGNORE);
  }
}

static void collectives(MPI_Comm comm) {
  const int counts[] = {1, 2, 3}, places[] = {0, 1, 3};
  MPI_Request request;
  MPI_Allreduce(MPI_IN_PLACE, numbers, 2, MPI_INT, MPI_SUM, comm);
  MPI_Gatherv(numbers, rank + 1, MPI_INT, numbers + 10, counts, places, MPI_INT, 0, comm);
  MPI_Reduce_scatter(numbers, numbers + 10, counts, MPI_INT, MPI_SUM, comm);
  MPI_Ibcast(numbers, 5, MPI_INT, 2, comm, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void window_and_file(const char* name) {
  int* memory = NULL;
  MPI_Win window;
  MPI_File file;
  MPI_Win_allocate(64, sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
  MPI_Win_fence(0, window);
  MPI_Put(numbers, 6, MPI_INT, (rank + 1) % 3, 0, 6, MPI_INT, window);
  MPI_Win_fence(0, window);
  MPI_Win_free(&window);
  MPI_File_open(MPI_COMM_WORLD, name, MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
  MPI_File_write_at_all(file, 28L * rank, numbers, 7, MPI_INT, MPI_STATUS_IGNORE);
  MPI_File_close(&file);
}

static void* poll_often(void* nothing) {
  MPI_Request none = MPI_REQUEST_NULL;
  for (int flag = 0, call = 0; call < 20000; ++call) MPI_Test(&none, &flag, MPI_STATUS_IGNORE);
  return nothing;
}

int main(int argc, char** argv) {
  int level = 0;
  MPI_Comm reversed;
  pthread_t other;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &reversed);
  MPI_Comm_set_name(reversed, "a \"b\" \\ %s {} <i>\n\033 \xc3\xa9 \xc3");
  collectives(MPI_COMM_WORLD);
  window_and_file(argv[1]);
  pthread_create(&other, NULL, poll_often, NULL);
  pthread_join(other, NULL);
  // Enough events to need several pieces on their way to rank 0.
  for (int call = 0; call < 3000; ++call) MPI_Barrier(MPI_COMM_SELF);
  MPI_Comm_rank(reversed, &rank);
  messages(reversed);
  if (rank == 1) usleep(300000);
  return MPI_Finalize();
}
