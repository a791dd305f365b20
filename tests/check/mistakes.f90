! mistakes.c, in part, to show that Fortran gets the same checks and lines.
program mistakes
  use mpi_f08
  implicit none
  character(32) :: name, way
  integer :: rank, more
  integer, asynchronous :: numbers(4)
  type(MPI_Request) :: request

  call get_command_argument(1, name)
  call get_command_argument(2, way)
  more = merge(1, 0, way == 'wrong')
  numbers = 0
  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  if (name == 'local_overrun') then
    call MPI_Bcast(numbers, 4 + more, MPI_INTEGER, 0, MPI_COMM_WORLD)  ! bcast
  else if (rank == 0) then
    call MPI_Isend(numbers(1:3:2), 2, MPI_INTEGER, 1, 0, MPI_COMM_WORLD, request)  ! isend
    numbers(2 + more) = 1
    call MPI_Wait(request, MPI_STATUS_IGNORE)  ! wait
  else
    call MPI_Recv(numbers, 2, MPI_INTEGER, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
  end if
  call MPI_Finalize()
end program
