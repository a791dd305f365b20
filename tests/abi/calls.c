/* Makes the MPI calls that its input spells, one to a line, and prints the code of each. After the
   name, a word is a number, &N for the address of a number, or one of the words in argument(). */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { most_arguments = 14 };
typedef intptr_t Word;
/* Every argument of MPI travels as one word, and a procedure ignores those that it does not have. */
typedef int Procedure(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word);

static MPI_Session session;
static MPI_Win window;
static MPI_File file;
static Word memory[most_arguments][MPI_MAX_LIBRARY_VERSION_STRING / sizeof(Word)];

static int callback(void) { return MPI_SUCCESS; }

static Word argument(const char* word, int place) {
  if (word[0] == '&') {
    memset(memory[place], 0, sizeof memory[place]);
    memory[place][0] = strtol(word + 1, NULL, 0);
    return (Word)memory[place];
  }
  if (strcmp(word, "text") == 0) return (Word)strcpy((char*)memory[place], "mpi://SELF");
  if (strcmp(word, "callback") == 0) return (Word)callback;
  if (strcmp(word, "session") == 0) return (Word)session;
  if (strcmp(word, "file") == 0) return (Word)file;
  if (strcmp(word, "window") == 0) {
    MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
    MPI_Win_lock_all(0, window); /* an earlier call may have ended the epoch */
    return (Word)window;
  }
  return strtol(word, NULL, 0);
}

// Every procedure is called through one type of pointer.
__attribute__((no_sanitize("function"))) int main(void) {
  char line[512];
  MPI_Init(NULL, NULL);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session);
  void* base = NULL;
  MPI_Win_allocate(sizeof(int), 1, MPI_INFO_NULL, MPI_COMM_SELF, &base, &window);
  MPI_File_open(MPI_COMM_SELF, "calls.scratch", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE,
                MPI_INFO_NULL, &file);
  while (fgets(line, sizeof line, stdin) != NULL) {
    Procedure* procedure = (Procedure*)dlsym(RTLD_DEFAULT, strtok(line, " \n"));
    Word a[most_arguments] = {0};
    const char* word = NULL;
    for (int place = 0; (word = strtok(NULL, " \n")) != NULL; ++place) a[place] = argument(word, place);
    printf("%d\n",
           procedure(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11], a[12], a[13]));
    fflush(stdout);
  }
  MPI_File_close(&file);
  MPI_Win_free(&window);
  MPI_Session_finalize(&session);
  MPI_Finalize();
  return 0;
}
