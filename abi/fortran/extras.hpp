// The procedures that only Fortran has. The generator gives them their names, as it does the table's.
#pragma once
#include "arguments.hpp"

namespace belay::fortran {
extern "C" {

void null_copy_fn(int* /*owner*/, int* /*key*/, void* /*state*/, void* /*in*/, void* /*out*/, int* flag,
                  int* ierror) {
  *flag = 0;
  *ierror = MPI_SUCCESS;
}

void dup_fn(int* /*owner*/, int* /*key*/, void* /*state*/, const MPI_Aint* in, MPI_Aint* out, int* flag,
            int* ierror) {
  *out = *in;
  *flag = 1;
  *ierror = MPI_SUCCESS;
}

void old_dup_fn(int* /*owner*/, int* /*key*/, void* /*state*/, const int* in, int* out, int* flag,
                int* ierror) {
  *out = *in;
  *flag = 1;
  *ierror = MPI_SUCCESS;
}

void null_delete_fn(int* /*owner*/, int* /*key*/, void* /*value*/, void* /*state*/, int* ierror) {
  *ierror = MPI_SUCCESS;
}

// For MPI_CONVERSION_FN_NULL, which is only a name, and MPI_F_sync_reg, which works by being out of sight.
void nothing() {}

void size_of(const Descriptor* x, int* size, int* ierror) {
  *size = static_cast<int>(x->element_size);
  report(ierror, MPI_SUCCESS);
}

// A status is the same eight integers in all three forms.
void copy_status(const MPI_Status* from, MPI_Status* to, int* ierror) {
  *to = *from;
  report(ierror, MPI_SUCCESS);
}
}
}  // namespace belay::fortran
