// The constants that Fortran passes by address. The modules have a variable for each, and mpif.h has one
// common block, since it can declare nothing else that is global.
#pragma once
#include <mpi.h>

namespace belay::fortran {

// In the order of mpif.h.in.
struct Common {
  int bottom, in_place, buffer_automatic, unweighted, weights_empty, errcodes_ignore;
  MPI_Status status_ignore, statuses_ignore;
  char argv_null, argvs_null;
};

extern "C" {
// The block with and without gfortran's underscore. Being initialised, it wins over the copy in each of the
// user's shared libraries when they are linked, so that even those loaded with RTLD_LOCAL share it.
// gfortran aligns a common block for the widest vectors.
alignas(64) Common belaympi_{.bottom = 1};
alignas(64) Common belaympi{.bottom = 1};

extern int belay_bottom, belay_in_place, belay_buffer_automatic, belay_unweighted, belay_weights_empty,
    belay_errcodes_ignore;
extern MPI_Status belay_status_ignore, belay_statuses_ignore, belay_f08_status_ignore,
    belay_f08_statuses_ignore;
}

template <class T>
bool is(const void* address, const T& variable, T Common::* member) {
  return address == &variable || address == &(belaympi_.*member) || address == &(belaympi.*member);
}

[[gnu::noinline]] inline void* address_of(void* address) {
  if (is(address, belay_in_place, &Common::in_place)) return MPI_IN_PLACE;
  if (is(address, belay_bottom, &Common::bottom)) return MPI_BOTTOM;
  if (is(address, belay_buffer_automatic, &Common::buffer_automatic)) return MPI_BUFFER_AUTOMATIC;
  return address;
}

// Programs mix up the singular and the plural, which is harmless.
[[gnu::noinline]] inline MPI_Status* statuses(MPI_Status* address) {
  const bool ignored = address == &belay_f08_status_ignore || address == &belay_f08_statuses_ignore ||
                       is(address, belay_status_ignore, &Common::status_ignore) ||
                       is(address, belay_statuses_ignore, &Common::statuses_ignore);
  return ignored ? MPI_STATUS_IGNORE : address;
}

// An array of integers whose length no argument gives.
[[gnu::noinline]] inline int* integers(int* address) {
  if (is(address, belay_unweighted, &Common::unweighted)) return MPI_UNWEIGHTED;
  if (is(address, belay_weights_empty, &Common::weights_empty)) return MPI_WEIGHTS_EMPTY;
  if (is(address, belay_errcodes_ignore, &Common::errcodes_ignore)) return MPI_ERRCODES_IGNORE;
  return address;
}

}  // namespace belay::fortran
