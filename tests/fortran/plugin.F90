! A shared library that uses sentinels. It gives the number of ranks if they were recognised.
integer(c_int) function count_ranks() bind(C)
  use, intrinsic :: iso_c_binding
#ifdef MODULE
  use MODULE
  implicit none
#else
  implicit none
  include 'mpif.h'
#endif
  integer :: total, ierror
  total = 1
  call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, ierror)
  call MPI_Recv(total, 0, MPI_INTEGER, MPI_PROC_NULL, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, ierror)
  count_ranks = merge(total, -1, transfer(MPI_STATUS_IGNORE, 0) == 0)
end function
