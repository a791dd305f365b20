// mistakes NAME wrong|right: on two ranks, makes one mistake, or runs its correct twin. mistakes.py finds the
// lines that a report must give by the labels in their comments.
#include <mpi.h>
#include <pthread.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE

static int rank, other, wrong;
static int numbers[16], more[16];

static void send_or_receive(void* buffer, int count, MPI_Datatype type) {
  if (rank == 0) MPI_Send(buffer, count, type, 1, 0, WORLD);
  if (rank == 1) MPI_Recv(buffer, count, type, 0, 0, WORLD, IGNORE);
}

static MPI_Datatype committed_struct(MPI_Aint second_place, MPI_Datatype first, MPI_Datatype second) {
  MPI_Datatype type;
  MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, second_place}, (MPI_Datatype[]){first, second},
                         &type);
  MPI_Type_commit(&type);
  return type;
}

// Types and variables

static void exact_type(void) {
  unsigned naturals[4] = {0};
  if (rank == 0 && wrong) return send_or_receive(naturals, 4, MPI_UNSIGNED);
  send_or_receive(numbers, rank == 0 ? 4 * (int)sizeof(int) : 4, rank == 0 ? MPI_BYTE : MPI_INT);
}

static void exact_name(void) {
  long number = 0;
  send_or_receive(&number, 1, rank == 0 ? MPI_LONG : wrong ? MPI_LONG_LONG : MPI_INT64_T);
}

static void exact_struct(void) {
  char bytes[8] = {0};
  MPI_Datatype type = committed_struct(4, rank == 0 && wrong ? MPI_UNSIGNED : MPI_INT, MPI_FLOAT);
  send_or_receive(bytes, 1, type);
  MPI_Type_free(&type);
}

static void local_overrun(void) {
  int few[3] = {0};
  send_or_receive(few + 1, wrong ? 3 : 2, MPI_INT);
}

static void static_overrun(void) {
  MPI_Allgather(MPI_IN_PLACE, 0, MPI_INT, numbers, 8 + wrong, MPI_INT, WORLD);
}

static void variable_type(void) {
  float reals[2] = {0};
  send_or_receive(reals, 2, wrong ? MPI_INT : MPI_FLOAT);
}

static void struct_layout(void) {
  struct Item {
    char letter;
    double weight;
  }* item = calloc(1, sizeof *item);
  MPI_Datatype type = committed_struct(wrong ? 1 : offsetof(struct Item, weight), MPI_CHAR, MPI_DOUBLE);
  send_or_receive(item, 1, type);
  MPI_Type_free(&type);
  free(item);
}

static void unmapped_buffer(void) {
  enum { size = 1 << 20 };
  char* memory = mmap(NULL, 3 * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  send_or_receive(memory, 2 * size, MPI_BYTE);  // Belay maps what it needs now, and not in the hole.
  if (wrong) munmap(memory + size, 1);
  send_or_receive(memory, 2 * size, MPI_BYTE);
}

// Buffers in flight

static void changed_in_flight(void) {
  MPI_Request request;
  if (rank == 1) return send_or_receive(numbers, 4, MPI_INT);
  MPI_Isend(numbers, 4, MPI_INT, 1, 0, WORLD, &request);  // isend
  numbers[wrong ? 3 : 4] = 1;
  MPI_Wait(&request, IGNORE);  // wait
}

static void changed_when_restarted(void) {
  MPI_Request request;
  MPI_Bcast_init(numbers, 4, MPI_INT, 0, WORLD, MPI_INFO_NULL, &request);
  for (int round = 0; round < 3; ++round) {
    ++numbers[0];
    MPI_Start(&request);
    if (wrong && round == 2 && rank == 0) ++numbers[0];
    MPI_Wait(&request, IGNORE);
  }
  MPI_Request_free(&request);
}

static void overlapping_receives(void) {
  MPI_Request requests[2];
  MPI_Datatype every_other;
  MPI_Type_vector(4, 1, 2, MPI_INT, &every_other);
  MPI_Type_commit(&every_other);
  MPI_Irecv(numbers, 1, every_other, other, 0, WORLD, &requests[0]);  // irecv
  MPI_Irecv(numbers + (wrong ? 6 : 1), 1, every_other, other, 0, WORLD, &requests[1]);
  for (int message = 0; message < 2; ++message) MPI_Send(more, 4, MPI_INT, other, 0, WORLD);
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  MPI_Type_free(&every_other);
}

static void overlapping_halves(void) {
  MPI_Sendrecv(numbers, 4, MPI_INT, other, 0, numbers + 4 - wrong, 4, MPI_INT, other, 0, WORLD, IGNORE);
  MPI_Sendrecv_replace(numbers, 4, MPI_INT, other, 0, other, 0, WORLD, IGNORE);
}

static void overlapping_collectives(void) {
  MPI_Request request;
  MPI_Iallreduce(numbers, more, 4, MPI_INT, MPI_SUM, WORLD, &request);
  MPI_Allreduce(numbers, more + 4 - wrong, 4, MPI_INT, MPI_MAX, WORLD);
  MPI_Wait(&request, IGNORE);
}

__attribute__((noinline)) static void send_local(MPI_Request* request) {
  int local[64] = {0};
  MPI_Isend(local, 4, MPI_INT, 1, 0, WORLD, request);
  if (!wrong) MPI_Wait(request, IGNORE);
}

static void returned_buffer(void) {
  MPI_Request request;
  if (rank == 1) return send_or_receive(numbers, 4, MPI_INT);
  send_local(&request);
  MPI_Wait(&request, IGNORE);
}

static void freed_receive(void) {
  MPI_Request request;
  if (rank == 0) MPI_Isend(numbers, 1, MPI_INT, 1, 0, WORLD, &request);
  if (rank == 1) MPI_Irecv(numbers, 1, MPI_INT, 0, 0, WORLD, &request);
  rank == 0 || wrong ? MPI_Request_free(&request) : MPI_Wait(&request, IGNORE);
}

// Buffering and ready sends

static void both_send_first(void) {
  if (rank == 1 && !wrong) MPI_Recv(more, 1, MPI_INT, 0, 0, WORLD, IGNORE);
  MPI_Send(numbers, 1, MPI_INT, other, 0, WORLD);  // send first
  if (rank == 0 || wrong) MPI_Recv(more, 1, MPI_INT, other, 0, WORLD, IGNORE);
}

static void broadcast_that_must_not_wait(void) {
  if (rank == 1 && wrong) send_or_receive(more, 1, MPI_INT);
  MPI_Bcast(numbers, 1, MPI_INT, 0, WORLD);
  if (rank == 0 || !wrong) send_or_receive(more, 1, MPI_INT);
}

// It is wrong, but against a rank that polls there is no proof. The job must still end.
static void buffering_without_proof(void) {
  for (int tag = 0; tag < 2 && rank == 0; ++tag) MPI_Send(numbers, 1, MPI_INT, 1, tag, WORLD);
  for (int found = rank == 0; !found; usleep(1000)) MPI_Iprobe(0, 1, WORLD, &found, IGNORE);
  for (int tag = 0; tag < 2 && rank == 1; ++tag) MPI_Recv(numbers, 1, MPI_INT, 0, tag, WORLD, IGNORE);
}

static void early_ready_send(void) {
  MPI_Request request;
  if (rank == 1 && !wrong) MPI_Irecv(numbers, 1, MPI_INT, 0, 5, WORLD, &request);
  MPI_Barrier(WORLD);
  if (rank == 0) MPI_Rsend(numbers, 1, MPI_INT, 1, 5, WORLD);
  MPI_Barrier(WORLD);
  if (rank == 1 && wrong) MPI_Irecv(numbers, 1, MPI_INT, 0, 5, WORLD, &request);
  if (rank == 1) MPI_Wait(&request, IGNORE);
}

// Long messages wait for their receives. One overhead serves for all, as it does when they leave at once.
static void no_room_for_overhead(void) {
  enum { length = 1 << 17 };
  static char message[length], room[2 * length + MPI_BSEND_OVERHEAD];
  const int messages = wrong ? 1 : 2;
  MPI_Buffer_attach(room, wrong ? length + MPI_BSEND_OVERHEAD - 1 : (int)sizeof room);
  for (int tag = 0; rank == 0 && tag < messages; ++tag) MPI_Bsend(message, length, MPI_CHAR, 1, tag, WORLD);
  MPI_Barrier(WORLD);
  for (int tag = 0; rank == 1 && tag < messages; ++tag)
    MPI_Recv(message, length, MPI_CHAR, 0, tag, WORLD, IGNORE);
  MPI_Buffer_detach(&(void*){NULL}, &(int){0});
}

// Windows

static MPI_Win window;

static void put(int at) { MPI_Put(numbers, 2, MPI_INT, 0, at, 2, MPI_INT, window); }  // put
static void get(int at) { MPI_Get(more, 2, MPI_INT, 0, at, 2, MPI_INT, window); }     // get

static void two_origins(void) {
  MPI_Win_fence(0, window);
  rank == 0 ? put(0) : get(2 - wrong);
  MPI_Accumulate(numbers, 1, MPI_INT, 0, 8, 1, MPI_INT, MPI_SUM, window);
  MPI_Win_fence(0, window);
}

static void two_origins_started(void) {
  MPI_Group all, first;
  MPI_Win_get_group(window, &all);
  MPI_Group_incl(all, 1, (int[]){0}, &first);
  if (rank == 0) MPI_Win_post(all, 0, window);
  MPI_Win_start(first, 0, window);
  put(rank * (2 - wrong));
  MPI_Win_complete(window);
  if (rank == 0) MPI_Win_wait(window);
  MPI_Group_free(&all);
  MPI_Group_free(&first);
}

static void one_origin(void) {
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
  put(0);
  wrong ? MPI_Win_flush_local(0, window) : MPI_Win_flush(0, window);
  numbers[0] = 1;
  get(0);
  MPI_Win_unlock(0, window);
}

static void changed_origin(void) {
  MPI_Win_fence(0, window);
  get(0);
  more[2 - wrong] = 42;
  MPI_Win_fence(0, window);
}

static void missing_fence(void) {
  MPI_Win_fence(0, window);
  get(0);
  if (!wrong) MPI_Win_fence(0, window);
}

static void false_noprecede(void) {
  MPI_Win_fence(MPI_MODE_NOPRECEDE, window);
  get(0);
  MPI_Win_fence(wrong ? MPI_MODE_NOPRECEDE : MPI_MODE_NOSUCCEED, window);
}

static void false_noput(void) {
  MPI_Win_fence(MPI_MODE_NOPUT, window);
  wrong ? put(2 * rank) : get(0);
  MPI_Win_fence(0, window);
}

static void lone_assertion(void) { MPI_Win_fence(rank == 0 || !wrong ? MPI_MODE_NOSUCCEED : 0, window); }

static void freed_under_window(void) {
  void* memory;
  MPI_Win own;
  MPI_Alloc_mem(64, MPI_INFO_NULL, &memory);
  MPI_Win_create(memory, 64, 1, MPI_INFO_NULL, WORLD, &own);  // create
  if (!wrong) MPI_Win_free(&own);
  MPI_Free_mem(memory);
}

__attribute__((noinline)) static void expose_local(MPI_Win* own) {
  int local[64];
  MPI_Win_create(local, sizeof local, 1, MPI_INFO_NULL, WORLD, own);
  if (!wrong) MPI_Win_free(own);
}

static void returned_under_window(void) {
  MPI_Win own;
  expose_local(&own);
  if (wrong) MPI_Win_free(&own);
}

// Threads

static void* call_from_thread(void* unused) {
  int main_thread = 0;
  MPI_Is_thread_main(&main_thread);
  if (wrong) MPI_Barrier(MPI_COMM_SELF);
  return unused;
}

static void funneled(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, call_from_thread, NULL);
  pthread_join(thread, NULL);
}

static void* exchange_with_self(void* unused) {
  if (wrong) MPI_Recv(more, 1, MPI_INT, 0, 0, MPI_COMM_SELF, IGNORE);
  MPI_Barrier(MPI_COMM_SELF);
  return unused;
}

static void serialized(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, exchange_with_self, NULL);
  if (!wrong) pthread_join(thread, NULL);
  exchange_with_self(NULL);
}

// Handles, and what is left at the end

static void stale_handle(void) {
  MPI_Comm twin;
  MPI_Comm_dup(WORLD, &twin);
  const MPI_Comm copy = twin;
  MPI_Comm_free(&twin);               // free
  MPI_Barrier(wrong ? copy : WORLD);  // stale
}

static int free_comm(MPI_Comm self, int key, void* comm, void* unused) {
  (void)self, (void)key, (void)unused;
  return MPI_Comm_free(comm);
}

static void leftovers(void) {
  static MPI_Comm twin;
  void* memory;
  int key;
  MPI_Comm_dup(WORLD, &twin);                // dup
  MPI_Alloc_mem(8, MPI_INFO_NULL, &memory);  // alloc
  if (wrong) return;
  MPI_Free_mem(memory);
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, free_comm, &key, NULL);
  MPI_Comm_set_attr(MPI_COMM_SELF, key, &twin);
}

static void unreceived(void) {
  if (rank == 0 || !wrong) send_or_receive(numbers, 3, MPI_INT);
}

// These need no --check.

static void skipped_collective(void) {
  if (rank == 0 || !wrong) MPI_Allreduce(numbers, more, 1, MPI_INT, MPI_MAX, WORLD);
}

static void refused_collective(void) {
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
  const int refused = MPI_Bcast(numbers, rank == 0 ? -1 : 1, MPI_INT, 0, WORLD);
  if (refused && !wrong) MPI_Bcast(numbers, 1, MPI_INT, 0, WORLD);
  MPI_Sendrecv_replace(numbers, 1, MPI_INT, other, 0, other, 0, WORLD, IGNORE);
}

#define CASE(name) {#name, name, 0}
#define WINDOW_CASE(name) {#name, name, 1}
static const struct Case {
  const char* name;
  void (*run)(void);
  int uses_window;
} cases[] = {CASE(exact_type),
             CASE(exact_name),
             CASE(exact_struct),
             CASE(local_overrun),
             CASE(static_overrun),
             CASE(variable_type),
             CASE(struct_layout),
             CASE(unmapped_buffer),
             CASE(changed_in_flight),
             CASE(changed_when_restarted),
             CASE(overlapping_receives),
             CASE(overlapping_halves),
             CASE(overlapping_collectives),
             CASE(returned_buffer),
             CASE(freed_receive),
             CASE(both_send_first),
             CASE(broadcast_that_must_not_wait),
             CASE(buffering_without_proof),
             CASE(early_ready_send),
             CASE(no_room_for_overhead),
             WINDOW_CASE(two_origins),
             WINDOW_CASE(two_origins_started),
             WINDOW_CASE(one_origin),
             WINDOW_CASE(changed_origin),
             WINDOW_CASE(missing_fence),
             WINDOW_CASE(false_noprecede),
             WINDOW_CASE(false_noput),
             WINDOW_CASE(lone_assertion),
             CASE(freed_under_window),
             CASE(returned_under_window),
             CASE(funneled),
             CASE(serialized),
             CASE(stale_handle),
             CASE(leftovers),
             CASE(unreceived),
             CASE(skipped_collective),
             CASE(refused_collective),
             {NULL, NULL, 0}};

int main(int argc, char** argv) {
  const struct Case* chosen = cases;
  while (chosen->name != NULL && strcmp(chosen->name, argv[1]) != 0) ++chosen;
  if (chosen->name == NULL) return 2;
  wrong = strcmp(argv[2], "wrong") == 0;
  int level = chosen->run == serialized ? MPI_THREAD_SERIALIZED : MPI_THREAD_FUNNELED;
  MPI_Init_thread(&argc, &argv, level, &level);
  MPI_Comm_rank(WORLD, &rank);
  other = 1 - rank;
  static int exposed[16];
  if (chosen->uses_window)
    MPI_Win_create(exposed, sizeof exposed, sizeof(int), MPI_INFO_NULL, WORLD, &window);
  chosen->run();
  if (chosen->uses_window) MPI_Win_free(&window);
  return MPI_Finalize();
}
