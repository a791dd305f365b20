! Fortran procedures that MPI calls.
module called
  use, intrinsic :: iso_c_binding
  use mpi_f08
  implicit none
  type(MPI_Comm) :: seen_comm
  integer :: seen_code = 0
  integer(MPI_ADDRESS_KIND) :: deleted = 0

contains

  subroutine add(invec, inoutvec, len, datatype)
    type(c_ptr), value :: invec, inoutvec
    integer :: len
    type(MPI_Datatype) :: datatype
    call add_many(invec, inoutvec, int(len, MPI_COUNT_KIND), datatype)
  end subroutine

  subroutine add_many(invec, inoutvec, len, datatype)
    type(c_ptr), value :: invec, inoutvec
    integer(MPI_COUNT_KIND) :: len
    type(MPI_Datatype) :: datatype
    integer, pointer :: left(:), right(:)
    integer :: bytes
    call MPI_Type_size(datatype, bytes)
    call c_f_pointer(invec, left, [len * bytes / 4])
    call c_f_pointer(inoutvec, right, [len * bytes / 4])
    right = left + right
  end subroutine

  subroutine note_error(comm, error_code)
    type(MPI_Comm) :: comm
    integer :: error_code
    seen_comm = comm
    seen_code = error_code
  end subroutine

  subroutine copy_adding(oldcomm, key, extra_state, value_in, value_out, flag, ierror)
    type(MPI_Comm) :: oldcomm
    integer :: key, ierror
    integer(MPI_ADDRESS_KIND) :: extra_state, value_in, value_out
    logical :: flag
    value_out = value_in + extra_state
    flag = oldcomm == MPI_COMM_WORLD .and. key /= MPI_KEYVAL_INVALID
    ierror = MPI_SUCCESS
  end subroutine

  subroutine note_deletion(comm, key, value, extra_state, ierror)
    type(MPI_Comm) :: comm
    integer :: key, ierror
    integer(MPI_ADDRESS_KIND) :: value, extra_state
    seen_comm = comm
    deleted = value
    ierror = MPI_SUCCESS
  end subroutine

  subroutine query(extra_state, status, ierror)
    integer(MPI_ADDRESS_KIND) :: extra_state
    type(MPI_Status) :: status
    integer :: ierror
    status%MPI_TAG = int(extra_state)
    ierror = MPI_SUCCESS
  end subroutine

  subroutine clear(extra_state, ierror)
    integer(MPI_ADDRESS_KIND) :: extra_state
    integer :: ierror
    extra_state = 0
    ierror = MPI_SUCCESS
  end subroutine

  subroutine cancel(extra_state, complete, ierror)
    integer(MPI_ADDRESS_KIND) :: extra_state
    logical :: complete
    integer :: ierror
    if (.not. complete) extra_state = extra_state + 1
    ierror = MPI_SUCCESS
  end subroutine
end module

program callbacks
  use called
  implicit none
  integer(MPI_ADDRESS_KIND), parameter :: wide = 2_MPI_ADDRESS_KIND**40
  integer(MPI_ADDRESS_KIND) :: value
  type(MPI_Op) :: ops(2)
  type(MPI_Datatype) :: pair
  type(MPI_Comm) :: comm, was
  type(MPI_Errhandler) :: handler
  type(MPI_Request) :: request
  type(MPI_Status) :: status
  integer :: ranks, totals(2), key, code, i
  logical :: found

  call MPI_Init
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  call MPI_Op_create(add, .true., ops(1))
  call MPI_Op_create_c(add_many, .true., ops(2))
  call MPI_Type_contiguous(2, MPI_INTEGER, pair)
  call MPI_Type_commit(pair)
  do i = 1, 2
    call MPI_Allreduce([1, 2], totals, 1, pair, ops(i), MPI_COMM_WORLD)
    call expect(all(totals == [1, 2] * ranks), 'an operation')
  end do

  call MPI_Comm_create_keyval(copy_adding, note_deletion, key, wide)
  call MPI_Comm_set_attr(MPI_COMM_WORLD, key, 1_MPI_ADDRESS_KIND)
  call MPI_Comm_dup(MPI_COMM_WORLD, comm)
  call MPI_Comm_get_attr(comm, key, value, found)
  call expect(found .and. value == wide + 1, 'a copy callback')
  call MPI_Comm_get_attr(comm, MPI_TAG_UB, value, found)
  call expect(found .and. value == huge(0), 'a predefined attribute is a value')

  call MPI_Comm_create_errhandler(note_error, handler)
  call MPI_Comm_set_errhandler(comm, handler)
  call MPI_Send(ranks, 1, MPI_INTEGER, ranks, 0, comm, code)
  call expect(seen_comm == comm .and. seen_code == MPI_ERR_RANK .and. code == seen_code, 'an error handler')

  was = comm
  seen_comm = MPI_COMM_NULL
  call MPI_Comm_free(comm)
  call expect(seen_comm == was .and. deleted == wide + 1 .and. comm == MPI_COMM_NULL, 'a delete callback')

  value = 41
  call MPI_Grequest_start(query, clear, cancel, value, request)
  call MPI_Cancel(request)
  call MPI_Grequest_complete(request)
  call MPI_Wait(request, status)
  call expect(status%MPI_TAG == 42 .and. value == 0, 'a generalised request')
  call MPI_Finalize
end program
