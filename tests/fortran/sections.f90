! mpi_f08's array sections. Each result is compared with what Fortran's own assignment gives.
program sections
  use mpi_f08
  implicit none
  integer, asynchronous :: a(20, 6), b(20, 6)
  integer :: wanted(20, 6), rank, ranks, next, previous
  type(MPI_Request) :: requests(2)

  call MPI_Init
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  next = modulo(rank + 1, ranks)
  previous = modulo(rank - 1, ranks)
  call every_count
  call derived_types
  call collectives
  call windows
  call refusals
  call large_counts
  call MPI_Finalize

contains

  function values_of(owner)
    integer :: values_of(20, 6), owner, i
    values_of = reshape([(1000 * owner + i, i=1, 120)], [20, 6])
  end function

  subroutine reset
    a = values_of(rank)
    b = -1
    wanted = -1
  end subroutine

  ! Counts that end inside a row, between two shapes of which one runs backwards.
  subroutine every_count
    integer :: count, flat(60), theirs(20, 6)
    theirs = values_of(previous)
    do count = 0, 60
      call reset
      call MPI_Irecv(b(3:17, 5:2:-1), count, MPI_INTEGER, previous, 0, MPI_COMM_WORLD, requests(1))
      call MPI_Isend(a(1:20:2, :), count, MPI_INTEGER, next, 0, MPI_COMM_WORLD, requests(2))
      call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
      flat = reshape(theirs(1:20:2, :), [60])
      wanted(3:17, 5:2:-1) = reshape(flat(:count), [15, 4], pad=[-1])
      call expect(all(b == wanted), 'messages between sections')
    end do
  end subroutine

  ! A datatype applies to the section as if that were contiguous.
  subroutine derived_types
    type(MPI_Datatype) :: thirds
    integer :: flat(60)
    call reset
    call MPI_Type_vector(10, 2, 3, MPI_INTEGER, thirds)
    call MPI_Type_commit(thirds)
    call MPI_Sendrecv(a(1:20:2, :), 1, thirds, 0, 0, b(2, :), 3, MPI_2INTEGER, MPI_PROC_NULL, 0, MPI_COMM_SELF, &
                      MPI_STATUS_IGNORE)
    call MPI_Recv(b(1:4, 1:5), 20, MPI_INTEGER, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE)
    flat = reshape(a(1:20:2, :), [60])
    wanted(1:4, 1:5) = reshape(pack(flat(:30), reshape([.true., .true., .false.], [30], [.true., .true., .false.])), &
                               [4, 5])
    call MPI_Sendrecv(a(7, :), 3, MPI_2INTEGER, 0, 0, b(9, :), 3, MPI_2INTEGER, 0, 0, MPI_COMM_SELF, &
                      MPI_STATUS_IGNORE)
    wanted(9, :) = a(7, :)
    call expect(all(b == wanted), 'datatypes that straddle gaps')
    call MPI_Type_free(thirds)
  end subroutine

  subroutine collectives
    integer :: total(20, 6), round, owner
    total = 0
    do owner = 0, ranks - 1
      total = total + values_of(owner)
    end do
    call reset
    call MPI_Allreduce(MPI_IN_PLACE, a(1:20:2, :), 60, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD)
    wanted = values_of(rank)
    wanted(1:20:2, :) = total(1:20:2, :)
    call expect(all(a == wanted), 'a reduction in place')

    call reset
    call MPI_Iallreduce(a(1:20:2, :), b(2:20:2, :), 50, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, requests(1))
    b(:, 6) = 7
    call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
    wanted(2:20:2, 1:5) = total(1:20:2, 1:5)
    wanted(:, 6) = 7
    call expect(all(b == wanted), 'a nonblocking reduction leaves the rest of its section alone')

    call reset
    call MPI_Bcast_init(b(4, :), 6, MPI_INTEGER, 0, MPI_COMM_WORLD, MPI_INFO_NULL, requests(1))
    do round = 1, 3
      b(4, :) = merge(round, -1, rank == 0)
      call MPI_Start(requests(1))
      call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
      wanted(4, :) = round
      call expect(all(b == wanted), 'each round of a persistent broadcast')
    end do
    call MPI_Request_free(requests(1))
  end subroutine

  subroutine windows
    integer, asynchronous :: exposed(60)
    type(MPI_Win) :: win
    integer(MPI_ADDRESS_KIND), parameter :: start = 0, bytes = 240
    call reset
    call MPI_Win_create(exposed, bytes, 4, MPI_INFO_NULL, MPI_COMM_WORLD, win)
    call MPI_Win_fence(0, win)
    call MPI_Put(a(1:20:2, :), 60, MPI_INTEGER, next, start, 60, MPI_INTEGER, win)
    call MPI_Win_fence(0, win)
    call MPI_Accumulate(a(2:20:2, :), 60, MPI_INTEGER, next, start, 60, MPI_INTEGER, MPI_SUM, win)
    call MPI_Win_fence(0, win)
    call MPI_Get(b(20:1:-2, :), 60, MPI_INTEGER, next, start, 60, MPI_INTEGER, win)
    call MPI_Win_fence(0, win)
    wanted(20:1:-2, :) = a(1:20:2, :) + a(2:20:2, :)
    call expect(all(b == wanted), 'put, accumulate and get')
    call MPI_Win_free(win)
  end subroutine

  subroutine refusals
    type(MPI_Comm) :: comm
    type(MPI_Win) :: win
    integer :: code
    call MPI_Comm_dup(MPI_COMM_SELF, comm)
    call MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN)
    call MPI_Send(a(1, :), 7, MPI_INTEGER, 0, 0, comm, code)
    call expect(code == MPI_ERR_BUFFER, 'a count beyond the section')
    call MPI_Send(a(1, :), -1, MPI_INTEGER, 0, 0, comm, code)
    call expect(code == MPI_ERR_COUNT, 'a negative count')
    call MPI_Ibcast(a(1, :), 6, MPI_INTEGER, 5, comm, requests(1), code)
    call expect(code == MPI_ERR_ROOT, 'a collective that fails after its section is copied')
    call MPI_Win_create(a(1, :), 24_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, comm, win, code)
    call expect(code == MPI_ERR_BUFFER, 'a window over a section')
    call MPI_Comm_free(comm)
  end subroutine

  subroutine large_counts
    integer(MPI_COUNT_KIND), parameter :: many = 2_MPI_COUNT_KIND**33
    integer(MPI_COUNT_KIND) :: bytes
    type(MPI_Datatype) :: long
    call MPI_Type_contiguous(many, MPI_INTEGER, long)
    call MPI_Type_size(long, bytes)
    call expect(bytes == 4 * many, 'a count beyond 32 bits')
    call MPI_Type_free(long)
    call reset
    call MPI_Sendrecv_replace(a(1, :), 6_MPI_COUNT_KIND, MPI_INTEGER, next, 0, previous, 0, MPI_COMM_WORLD, &
                              MPI_STATUS_IGNORE)
    wanted = values_of(previous)
    call expect(all(a(1, :) == wanted(1, :)), 'a section in the large form of a call')
  end subroutine
end program
