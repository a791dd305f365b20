// The part of mixed.f90 that is in C++.
#include <mpi.h>
#include <source_location>
import belay;

extern "C" MPI_Comm through_cpp(MPI_Comm c_comm, MPI_Win c_win) {
  const auto comm = belay::Comm::borrow(c_comm);
  const auto window = belay::Window<int>::borrow(c_win);
  {
    const auto epoch = window.lock_all();
    for (int target = 0; target < comm.size(); ++target) epoch.accumulate(1, belay::sum, {.rank = target});
  }
  return comm.duplicate().release();
}
