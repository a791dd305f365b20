// faults MODE [ARGUMENT]: the ranks of the jobs in faults.py and slurm.py.
#define _GNU_SOURCE
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <mpi.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static int rank, size;

static void require(int holds, const char* what) {
  if (holds) return;
  fprintf(stderr, "faults: %s\n", what);
  exit(99);
}

static int all_are(const int* values, int count, int value) {
  while (count > 0 && values[count - 1] == value) --count;
  return count == 0;
}

// Uses every way that data can take between ranks, with more memory than a small /dev/shm has.
static void work(void) {
  enum { count = 1 << 19, bytes = count * sizeof(int) };
  static int plain[2 * count];
  const int next = (rank + 1) % size, previous = (rank + size - 1) % size;
  int* shared = NULL;
  MPI_Alloc_mem(sizeof plain, MPI_INFO_NULL, &shared);
  int* const buffers[] = {plain, shared};
  for (int kind = 0; kind < 2; ++kind) {
    int *out = buffers[kind], *in = out + count;
    for (int index = 0; index < count; ++index) out[index] = rank + 1;
    MPI_Sendrecv(out, count, MPI_INT, next, 0, in, count, MPI_INT, previous, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    require(all_are(in, count, previous + 1), "a message is wrong");

    MPI_Win window;
    MPI_Win_create(in, bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_fence(0, window);
    MPI_Put(out, count, MPI_INT, previous, 0, count, MPI_INT, window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
    require(all_are(in, count, next + 1), "a window is wrong");

    MPI_Allreduce(out, in, count, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    require(all_are(in, count, size * (size + 1) / 2), "a sum is wrong");
  }
  MPI_Free_mem(shared);
  printf("%d of %d worked\n", rank, size);
}

// Rank 1 fails while rank 0 waits for it and the others compute. Nobody flushes.
static void fail(const char* how) {
  struct timespec now;
  printf("last words of %d\n", rank);
  if (rank > 1) signal(SIGTERM, SIG_IGN);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) MPI_Recv(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  while (rank != 1) sched_yield();
  clock_gettime(CLOCK_MONOTONIC, &now);
  printf("%ld.%09ld\n", now.tv_sec, now.tv_nsec);
  signal(SIGSEGV, SIG_DFL);  // a sanitizer has a handler
  if (strcmp(how, "kill") == 0) raise(SIGKILL);
  if (strcmp(how, "crash") == 0) raise(SIGSEGV);
  if (strcmp(how, "abort") == 0) abort();
  if (strcmp(how, "MPI_Abort") == 0) MPI_Abort(MPI_COMM_WORLD, 42);
  _exit(7);
}

// The others wait in MPI until rank 0 has read all of its input.
static void hold(void) {
  MPI_Barrier(MPI_COMM_WORLD);
  printf("%d %d\n", rank, getpid());
  while (rank == 0 && getchar() != EOF) {
  }
  MPI_Barrier(MPI_COMM_WORLD);
}

static void show_place(void) {
  cpu_set_t cores;
  sched_getaffinity(0, sizeof cores, &cores);
  MPI_Comm host;
  int neighbours = 0;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
  MPI_Comm_size(host, &neighbours);
  MPI_Comm_free(&host);
  int *application = NULL, known = 0;
  MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &application, &known);
  printf("rank=%d size=%d host=%d program=%d cores=%d\n", rank, size, neighbours, known ? *application : -1,
         CPU_COUNT(&cores));
}

// As a container's filter does.
static void refuse_copies_between_processes(void) {
  struct sock_filter filter[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 2, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_writev, 1, 0),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM)};
  const struct sock_fprog program = {sizeof filter / sizeof *filter, filter};
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
  require(syscall(SYS_process_vm_readv, getpid(), NULL, 0, NULL, 0, 0) < 0 && errno == EPERM, "no filter");
}

int main(int count, char** words) {
  const char* mode = words[1];
  if (strcmp(mode, "filtered") == 0) refuse_copies_between_processes();
  MPI_Init(&count, &words);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (strcmp(mode, "system") == 0 && rank == 0) require(system(words[2]) == 0, "the command failed");
  if (strcmp(mode, "fail") == 0) {
    fail(words[2]);
  } else if (strcmp(mode, "hold") == 0) {
    hold();
  } else if (strcmp(mode, "place") == 0) {
    show_place();
  } else {
    work();
  }
  return MPI_Finalize();
}
