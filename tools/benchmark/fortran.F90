! Nanoseconds a call from Fortran and from C, the best of rounds that alternate. One rank talks to itself, so
! that no waiting hides the difference, and its handles are not predefined, so that each must be looked up.
program fortran
  use, intrinsic :: iso_c_binding
#ifdef F08
  use mpi_f08
#define HANDLE(kind) type(kind)
  implicit none
  character(*), parameter :: title = 'use mpi_f08'
  type(MPI_Status) :: status
#else
  use mpi
#define HANDLE(kind) integer
  implicit none
  character(*), parameter :: title = 'use mpi'
  integer :: status(MPI_STATUS_SIZE)
#endif
  interface
    integer(c_int) function loop_in_c(which, repeats, comm, win) bind(C)
      import
      integer(c_int), value :: which, repeats, comm, win
    end function
  end interface
  character(24), parameter :: names(5) = [character(24) :: 'Comm_size', 'Send, Recv', 'Irecv, Isend, Waitall', &
                                          'Allreduce', 'Put, Get, Win_flush']
  integer, parameter :: calls(5) = [1, 2, 3, 1, 3], rounds = 25, repeats = 10000
  HANDLE(MPI_Comm) :: comm
  HANDLE(MPI_Win) :: win
  type(c_ptr) :: memory
  integer, pointer :: exposed(:)
  integer :: which, round, ierror
  double precision :: times(3), best(2)

  call MPI_Init(ierror)
  call MPI_Comm_dup(MPI_COMM_SELF, comm, ierror)
  call MPI_Win_allocate(16_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, comm, memory, win, ierror)
  call c_f_pointer(memory, exposed, [4])
  exposed = 1
  call MPI_Win_lock_all(0, win, ierror)
  print '(a, t25, 3a10)', title, 'C', 'Fortran', 'more'
  do which = 1, size(names)
    best = huge(best)
    do round = 1, rounds
      times(1) = MPI_Wtime()
      if (loop_in_c(which, repeats, transfer(comm, 0), transfer(win, 0)) /= 1) error stop 'C got a wrong result'
      times(2) = MPI_Wtime()
      if (loop_in_fortran() /= 1) error stop 'Fortran got a wrong result'
      times(3) = MPI_Wtime()
      best = min(best, (times(2:) - times(:2)) * 1d9 / (repeats * calls(which)))
    end do
    print '(a, 3f10.1)', names(which), best, best(2) - best(1)
  end do
  call MPI_Win_unlock_all(win, ierror)
  call MPI_Win_free(win, ierror)
  call MPI_Finalize(ierror)

contains

  integer function loop_in_fortran()
    HANDLE(MPI_Request) :: requests(2)
    integer, asynchronous :: sent(2), got(2)
    integer :: repeat
    sent = 1
    got = 0
    do repeat = 1, repeats
      select case (which)
      case (1)
        call MPI_Comm_size(comm, got(1), ierror)
      case (2)
        call MPI_Send(sent, 2, MPI_INTEGER, 0, 0, comm, ierror)
        call MPI_Recv(got, 2, MPI_INTEGER, 0, 0, comm, status, ierror)
      case (3)
        call MPI_Irecv(got, 2, MPI_INTEGER, 0, 0, comm, requests(1), ierror)
        call MPI_Isend(sent, 2, MPI_INTEGER, 0, 0, comm, requests(2), ierror)
        call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, ierror)
      case (4)
        call MPI_Allreduce(sent, got, 2, MPI_INTEGER, MPI_SUM, comm, ierror)
      case default
        call MPI_Put(sent, 2, MPI_INTEGER, 0, 0_MPI_ADDRESS_KIND, 2, MPI_INTEGER, win, ierror)
        call MPI_Get(got, 2, MPI_INTEGER, 0, 2_MPI_ADDRESS_KIND, 2, MPI_INTEGER, win, ierror)
        call MPI_Win_flush(0, win, ierror)
      end select
    end do
    loop_in_fortran = got(1)
  end function
end program
