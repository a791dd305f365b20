// loader PLUGIN...: loads each build of plugin.F90 privately, as Python does, into a program with no Fortran.
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

int main(int argc, char** argv) {
  int size = 0, failures = 0;
  MPI_Init(NULL, NULL);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  for (int index = 1; index < argc; ++index) {
    void* plugin = dlopen(argv[index], RTLD_NOW | RTLD_LOCAL);
    int (*count_ranks)(void) = plugin ? (int (*)(void))dlsym(plugin, "count_ranks") : NULL;
    if (count_ranks && count_ranks() == size) continue;
    fprintf(stderr, "%s: %s\n", argv[index], count_ranks ? "a sentinel was taken for data" : dlerror());
    ++failures;
  }
  MPI_Finalize();
  return failures;
}
