! Passes a communicator and a window from Fortran through C to C++, under a profiling layer in Fortran.
module profile
  implicit none
  integer :: fences = 0, frees = 0
end module

subroutine MPI_Win_fence_f08(assert, win, ierror)
  use mpi_f08, only: MPI_Win, PMPI_Win_fence
  use profile
  implicit none
  integer, intent(in) :: assert
  type(MPI_Win), intent(in) :: win
  integer, optional, intent(out) :: ierror
  fences = fences + 1
  call PMPI_Win_fence(assert, win, ierror)
end subroutine

subroutine MPI_Win_free(win, ierror)
  use mpi, only: PMPI_Win_free
  use profile
  implicit none
  integer :: win, ierror
  frees = frees + 1
  call PMPI_Win_free(win, ierror)
end subroutine

subroutine free_with_integers(win)
  use mpi
  implicit none
  integer :: win, ierror
  call MPI_Win_free(win, ierror)
end subroutine

program mixed
  use, intrinsic :: iso_c_binding
  use mpi_f08
  use profile
  implicit none
  interface
    ! Gives a duplicate of `comm` that C++ has made.
    integer(c_int) function through_c(comm, win, key) bind(C)
      import
      integer(c_int), value :: comm, win, key
    end function
    integer(c_int) function calls_seen_by_c() bind(C)
      import
    end function
  end interface
  type(MPI_Comm) :: reversed, duplicate
  type(MPI_Win) :: win
  type(c_ptr) :: memory
  integer, pointer :: cell
  integer :: rank, ranks, key, likeness
  integer(MPI_ADDRESS_KIND) :: value
  logical :: found

  call MPI_Init
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  call MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, reversed)
  call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, key, 0_MPI_ADDRESS_KIND)
  call MPI_Comm_set_attr(reversed, key, 100_MPI_ADDRESS_KIND)
  call MPI_Win_allocate(4_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, reversed, memory, win)
  call c_f_pointer(memory, cell)
  cell = 0

  call MPI_Win_fence(0, win)
  duplicate%MPI_VAL = through_c(reversed%MPI_VAL, win%MPI_VAL, key)
  call MPI_Win_fence(0, win)
  call expect(cell == 100 + ranks, 'C has added the attribute, and C++ the size')
  call MPI_Comm_compare(reversed, duplicate, likeness)
  call expect(likeness == MPI_CONGRUENT, 'a communicator from C++')
  call MPI_Comm_get_attr(duplicate, key, value, found)
  call expect(found .and. value == transfer(memory, value), 'an attribute from C is an address')

  call free_with_integers(win%MPI_VAL)
  call expect(win == MPI_WIN_NULL, 'both modules share their handles')
  call expect(fences == 2 .and. frees == 1, 'the Fortran layer sees each call from Fortran once')
  call expect(calls_seen_by_c() == 1, 'a layer in C sees only the call from C')
  call MPI_Finalize
end program
