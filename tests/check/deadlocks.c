// deadlocks NAME: jobs of three ranks that can never end, and twins that only look so for a while.
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { large = 100000, pause_us = 100000 };
static int numbers[large];
static int rank;

static void receive_from(int source, int tag, int count) {
  MPI_Recv(numbers, count, MPI_INT, source, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void* send_late(void* unused) {
  usleep(pause_us);
  MPI_Send(&rank, 1, MPI_INT, rank, 0, MPI_COMM_WORLD);
  return unused;
}

static void* receive_own_tag(void* tag) {
  int number = 0;
  MPI_Recv(&number, 1, MPI_INT, rank, *(int*)tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  return NULL;
}

// Each rank locks its own part, and then the next one's. In the twin, rank 0 lets go after a while.
static void lock_in_a_ring(int next, int for_good) {
  void* base = NULL;
  MPI_Win window;
  MPI_Win_allocate(8, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &window);
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, window);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank != 0 || for_good) {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next, 0, window);
    MPI_Win_unlock(next, window);
  }
  usleep(pause_us);
  MPI_Win_unlock(rank, window);
  MPI_Win_free(&window);
}

static void wait_for_no_origin(void) {
  MPI_Win window;
  MPI_Group all;
  MPI_Win_create(numbers, 8, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  MPI_Win_get_group(window, &all);
  if (rank == 0) MPI_Win_post(all, 0, window);
  if (rank == 0) MPI_Win_wait(window);
  MPI_Win_fence(0, window);
}

int main(int argc, char** argv) {
  int level = 0;
  if (strcmp(argv[1], "same_early_error") == 0) MPI_Barrier(MPI_COMM_WORLD);
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const int next = (rank + 1) % 3;
  const int previous = (rank + 2) % 3;
  const char* name = argv[1];
  if (strcmp(name, "wrong_tag") == 0) {
    if (rank == 0) MPI_Send(numbers, 1, MPI_INT, 1, 1, MPI_COMM_WORLD);
    if (rank == 1) receive_from(0, 2, 1);
  } else if (strcmp(name, "all_send_first") == 0) {
    MPI_Send(numbers, large, MPI_INT, next, 0, MPI_COMM_WORLD);
    receive_from(previous, 0, large);
  } else if (strcmp(name, "missing_barrier") == 0) {
    MPI_Comm twin;
    MPI_Comm_dup(MPI_COMM_WORLD, &twin);
    if (rank != 2) MPI_Barrier(twin);
  } else if (strcmp(name, "slow_rank") == 0) {
    if (rank == 2) usleep(pause_us);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) usleep(pause_us);
  } else if (strcmp(name, "sleepy_ring") == 0) {
    for (int lap = 0; lap < 30; ++lap) {
      if (rank != 0) receive_from(previous, 0, 1);
      usleep(3000);
      MPI_Send(numbers, 1, MPI_INT, next, 0, MPI_COMM_WORLD);
      if (rank == 0) receive_from(previous, 0, 1);
    }
  } else if (strcmp(name, "other_thread") == 0) {
    pthread_t sender;
    pthread_create(&sender, NULL, send_late, NULL);
    receive_from(rank, 0, 1);
    pthread_join(sender, NULL);
  } else if (strcmp(name, "all_threads") == 0) {
    pthread_t receiver;
    pthread_create(&receiver, NULL, receive_own_tag, &rank);
    receive_from(rank, 9, 1);
  } else if (strcmp(name, "locks") == 0 || strcmp(name, "slow_locks") == 0) {
    lock_in_a_ring(next, name[0] == 'l');
  } else if (strcmp(name, "epochs") == 0) {
    wait_for_no_origin();
  } else if (strcmp(name, "stall") == 0) {
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) fputs("stalled\n", stderr);
    while (rank == 0) pause();
    receive_from(0, 3, 1);
  } else if (strcmp(name, "same_error") == 0) {
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_NULL);
  } else {
    return 2;
  }
  return MPI_Finalize();
}
