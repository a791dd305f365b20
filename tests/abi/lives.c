/* lives NAME: one whole life of an MPI process, for what cannot be tested between one MPI_Init and its
   MPI_Finalize. library.py checks how each ends. */
#define _POSIX_C_SOURCE 200809L
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define EXPECT(condition) expect(condition, #condition, __LINE__)

static void expect(int holds, const char* condition, int line) {
  if (holds) return;
  fprintf(stderr, "lives.c:%d: expected %s\n", line, condition);
  _Exit(99);
}

static int rank_in(MPI_Comm comm) {
  int rank = -1;
  MPI_Comm_rank(comm, &rank);
  return rank;
}

static int stage(void) {
  int initialized = 0, finalized = 0;
  MPI_Initialized(&initialized);
  MPI_Finalized(&finalized);
  return initialized + finalized;
}

static void expect_working(MPI_Comm comm) {
  int size = 0, one = 1, sum = 0;
  MPI_Comm_size(comm, &size);
  MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, comm);
  EXPECT(sum == size);
}

static MPI_Session open_session(void) {
  MPI_Session session;
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
  return session;
}

static MPI_Comm everyone_in(MPI_Session session) {
  MPI_Group group;
  MPI_Comm comm;
  MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
  MPI_Comm_create_from_group(group, "lives", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
  MPI_Group_free(&group);
  return comm;
}

static int use_a_session(void) {
  MPI_Session session = open_session();
  MPI_Comm comm = everyone_in(session);
  const int rank = rank_in(comm);
  expect_working(comm);
  MPI_Comm_disconnect(&comm);
  MPI_Session_finalize(&session);
  return rank;
}

static void stages(void) {
  MPI_Info info;
  MPI_Comm parent = MPI_COMM_WORLD;
  int level = -1, keys = 0;
  EXPECT(stage() == 0);
  MPI_Info_create(&info);
  MPI_Info_set(info, "made", "early");
  MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &level);
  MPI_Comm_get_parent(&parent);
  EXPECT(stage() == 1 && level == MPI_THREAD_FUNNELED && parent == MPI_COMM_NULL);
  MPI_Finalize();
  MPI_Info_get_nkeys(info, &keys);
  EXPECT(stage() == 2 && keys == 1);
  MPI_Info_free(&info);
}

static int announce(MPI_Comm comm, int key, void* name, void* state) {
  (void)comm, (void)key, (void)state;
  EXPECT(stage() == 1);
  expect_working(MPI_COMM_WORLD);
  if (rank_in(MPI_COMM_WORLD) == 0) puts(name);
  return MPI_SUCCESS;
}

static void deletion_order(void) {
  int keys[2];
  MPI_Init(NULL, NULL);
  for (int i = 0; i < 2; ++i) MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, announce, &keys[i], NULL);
  MPI_Comm_set_attr(MPI_COMM_SELF, keys[0], "second");
  MPI_Comm_set_attr(MPI_COMM_SELF, keys[1], "first");
  MPI_Comm_set_attr(MPI_COMM_WORLD, keys[0], "third");
  MPI_Finalize();
}

static void finalize(void) { MPI_Finalize(); }

static void finalize_at_exit(void) {
  atexit(finalize);
  MPI_Init(NULL, NULL);
}

/* The handler that the first session installs runs before the program's own. */
static void finalize_at_exit_with_session(void) {
  finalize_at_exit();
  use_a_session();
}

static void session_after_finalize(void) {
  MPI_Init(NULL, NULL);
  expect_working(MPI_COMM_WORLD);
  MPI_Finalize();
  use_a_session();
  use_a_session();
}

static void session_outlives_world(void) {
  MPI_Session session = open_session();
  MPI_Comm comm = everyone_in(session);
  EXPECT(stage() == 0);
  MPI_Init(NULL, NULL);
  MPI_Finalize();
  expect_working(comm);
  MPI_Session_finalize(&session);
}

static void uneven_sessions(void) {
  for (int extra = use_a_session(); extra > 0; --extra) {
    MPI_Session session = open_session();
    MPI_Session_finalize(&session);
  }
  use_a_session();
}

static void fork_after_session(void) {
  int status = -1;
  use_a_session();
  if (fork() == 0) exit(0);
  wait(&status);
  EXPECT(status == 0);
  use_a_session();
}

static void older_default_handler(void) {
  MPI_Init(NULL, NULL);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  EXPECT(MPI_Barrier(MPI_COMM_NULL) == MPI_ERR_COMM);
  MPI_Finalize();
}

static void too_early(void) { rank_in(MPI_COMM_WORLD); }

static void too_late(void) {
  stages();
  MPI_Barrier(MPI_COMM_WORLD);
}

static void init_again(void) {
  stages();
  MPI_Init(NULL, NULL);
}

static void world_in_session(void) {
  open_session();
  rank_in(MPI_COMM_WORLD);
}

static void fatal(void) {
  MPI_Init(NULL, NULL);
  if (rank_in(MPI_COMM_WORLD) == 1) MPI_Send(NULL, 0, MPI_INT, 7, 0, MPI_COMM_WORLD);
  MPI_Finalize();
}

static void abort_job(void) {
  MPI_Init(NULL, NULL);
  if (rank_in(MPI_COMM_WORLD) == 1) {
    printf("last words");
    MPI_Abort(MPI_COMM_WORLD, 42);
  }
  MPI_Barrier(MPI_COMM_WORLD);
}

/* A profiling layer, which replaces a weak name with its own. */
static int intercepted;

int MPI_Comm_size(MPI_Comm comm, int* size) {
  ++intercepted;
  return PMPI_Comm_size(comm, size);
}

int MPI_Barrier(MPI_Comm comm) {
  ++intercepted;
  return PMPI_Barrier(comm);
}

static void profiled(void) {
  MPI_Comm copy;
  MPI_Init(NULL, NULL);
  MPI_Comm_dup(MPI_COMM_WORLD, &copy);
  expect_working(copy);
  MPI_Barrier(copy);
  MPI_Comm_disconnect(&copy);
  MPI_Finalize();
  EXPECT(intercepted == 2);
}

static void set_by_tool(void) {
  int provided = 0, index = 0, room = 0;
  char value[MPI_MAX_INFO_VAL];
  MPI_T_cvar_handle handle;
  MPI_T_init_thread(MPI_THREAD_SINGLE, &provided);
  MPI_T_cvar_get_index("BELAY_UNEXPECTED_MIB", &index);
  MPI_T_cvar_handle_alloc(index, NULL, &handle, &room);
  EXPECT(MPI_T_cvar_write(handle, "many") == MPI_T_ERR_INVALID);
  EXPECT(MPI_T_cvar_write(handle, "7") == MPI_SUCCESS);
  MPI_Init(NULL, NULL);
  EXPECT(MPI_T_cvar_read(handle, value) == MPI_SUCCESS && strcmp(value, "7") == 0);
  MPI_Finalize();
  EXPECT(MPI_T_finalize() == MPI_SUCCESS);
}

static void file_left_open(void) {
  MPI_File file;
  MPI_Init(NULL, NULL);
  EXPECT(MPI_File_open(MPI_COMM_WORLD, "left_open", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL,
                       &file) == MPI_SUCCESS);
  const int rank = rank_in(MPI_COMM_WORLD);
  if (rank == 0) EXPECT(MPI_File_delete("left_open", MPI_INFO_NULL) == MPI_SUCCESS);
  /* Rank 0 has let go of the file by now, or soon will, and must still keep the shared pointer. */
  for (int turn = 0; turn < 100 * rank; ++turn)
    EXPECT(MPI_File_write_shared(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE) == MPI_SUCCESS);
  MPI_Finalize();
}

#define LIFE(name) {#name, name}
static const struct {
  const char* name;
  void (*run)(void);
} lives[] = {LIFE(stages),
             LIFE(deletion_order),
             LIFE(finalize_at_exit),
             LIFE(finalize_at_exit_with_session),
             LIFE(session_after_finalize),
             LIFE(session_outlives_world),
             LIFE(uneven_sessions),
             LIFE(fork_after_session),
             LIFE(older_default_handler),
             LIFE(too_early),
             LIFE(too_late),
             LIFE(init_again),
             LIFE(world_in_session),
             LIFE(fatal),
             LIFE(abort_job),
             LIFE(set_by_tool),
             LIFE(file_left_open),
             LIFE(profiled)};

int main(int argc, char** argv) {
  for (size_t i = 0; argc == 2 && i < sizeof lives / sizeof *lives; ++i) {
    if (strcmp(argv[1], lives[i].name) != 0) continue;
    lives[i].run();
    return 0;
  }
  fputs("lives: no such life\n", stderr);
  return 98;
}
