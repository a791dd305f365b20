// The constants that Fortran passes by address. The modules have a variable for each, and mpif.h has one
// common block, since it can declare nothing else that is global.
#pragma once
#include <mpi.h>
#include <array>
#include <cstddef>
#include <cstdint>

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

struct Sentinel {
  const void* address;
  void* meaning;  // in C
};

const Sentinel sentinels[] = {
    {&belay_in_place, MPI_IN_PLACE},
    {&belaympi_.in_place, MPI_IN_PLACE},
    {&belaympi.in_place, MPI_IN_PLACE},
    {&belay_bottom, MPI_BOTTOM},
    {&belaympi_.bottom, MPI_BOTTOM},
    {&belaympi.bottom, MPI_BOTTOM},
    {&belay_buffer_automatic, MPI_BUFFER_AUTOMATIC},
    {&belaympi_.buffer_automatic, MPI_BUFFER_AUTOMATIC},
    {&belaympi.buffer_automatic, MPI_BUFFER_AUTOMATIC},
    {&belay_unweighted, MPI_UNWEIGHTED},
    {&belaympi_.unweighted, MPI_UNWEIGHTED},
    {&belaympi.unweighted, MPI_UNWEIGHTED},
    {&belay_weights_empty, MPI_WEIGHTS_EMPTY},
    {&belaympi_.weights_empty, MPI_WEIGHTS_EMPTY},
    {&belaympi.weights_empty, MPI_WEIGHTS_EMPTY},
    {&belay_errcodes_ignore, MPI_ERRCODES_IGNORE},
    {&belaympi_.errcodes_ignore, MPI_ERRCODES_IGNORE},
    {&belaympi.errcodes_ignore, MPI_ERRCODES_IGNORE},
    {&belay_status_ignore, MPI_STATUS_IGNORE},
    {&belaympi_.status_ignore, MPI_STATUS_IGNORE},
    {&belaympi.status_ignore, MPI_STATUS_IGNORE},
    {&belay_statuses_ignore, MPI_STATUSES_IGNORE},
    {&belaympi_.statuses_ignore, MPI_STATUSES_IGNORE},
    {&belaympi.statuses_ignore, MPI_STATUSES_IGNORE},
    {&belay_f08_status_ignore, MPI_STATUS_IGNORE},
    {&belay_f08_statuses_ignore, MPI_STATUSES_IGNORE},
};

// A table by the low bits of their addresses, so that one load tells nearly any other address from them.
class Sentinels {
 public:
  Sentinels() {
    for (const Sentinel& each : sentinels) {
      std::size_t place = place_of(each.address);
      while (places_[place] != 0) place = (place + 1) % places_.size();
      places_[place] = 1 + (&each - sentinels);
    }
  }

  void* translate(void* address) const {
    if (places_[place_of(address)] == 0) [[likely]]
      return address;
    return search(address);
  }

 private:
  std::size_t place_of(const void* address) const {
    return reinterpret_cast<std::uintptr_t>(address) / sizeof(int) % places_.size();
  }

  [[gnu::noinline, clang::preserve_most]] void* search(void* address) const noexcept {
    for (std::size_t place = place_of(address); places_[place] != 0; place = (place + 1) % places_.size()) {
      const Sentinel& each = sentinels[places_[place] - 1];
      if (each.address == address) return each.meaning;
    }
    return address;
  }

  std::array<std::uint8_t, 4096> places_{};  // 0, or 1 more than an index of `sentinels`
};
const Sentinels sentinel_table;

// What C is given for a buffer, a status or an array that may be a sentinel.
template <class T>
T* address_of(T* address) {
  return static_cast<T*>(sentinel_table.translate(address));
}

}  // namespace belay::fortran
