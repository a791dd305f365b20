! The module mpi: each way that the shim converts an argument.
program integers
  use, intrinsic :: iso_c_binding
  use mpi
  implicit none
  integer :: ierror, rank, ranks

  call MPI_Init(ierror)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierror)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, ierror)
  call strings
  call indices
  call arrays_of_types
  call topologies
  call addresses
  call kinds
  call MPI_Finalize(ierror)

contains

  subroutine strings
    character(MPI_MAX_OBJECT_NAME) :: name
    character(8) :: value
    integer :: info, length
    logical :: found
    call MPI_Comm_set_name(MPI_COMM_SELF, ' mine   ', ierror)
    call MPI_Comm_get_name(MPI_COMM_SELF, name, length, ierror)
    call expect(name == ' mine' .and. length == 5, 'a name keeps its leading blanks')
    call MPI_Comm_set_name(MPI_COMM_SELF, repeat('x', len(name)), ierror)
    call MPI_Comm_get_name(MPI_COMM_SELF, name, length, ierror)
    call expect(name == repeat('x', len(name)), 'the longest name is kept whole')

    call MPI_Info_create(info, ierror)
    call MPI_Info_set(info, ' key ', '  abcdef ', ierror)
    value = 'before'
    length = 0
    call MPI_Info_get_string(info, 'key', length, value, found, ierror)
    call expect(found .and. length == 6 .and. value == 'before', 'asking for a length')
    length = 4
    call MPI_Info_get_string(info, 'key', length, value, found, ierror)
    call expect(length == 6 .and. value == 'abcd', 'a value is cut to its room')
    call MPI_Info_get_string(info, 'other', length, value, found, ierror)
    call expect(.not. found .and. length == 6 .and. value == 'abcd', 'a missing key changes nothing')
    call MPI_Info_get(info, 'key', 100, value(1:2), found, ierror)
    call expect(value == 'abcd', 'nothing is written past a variable')
    call MPI_Info_free(info, ierror)
  end subroutine

  ! More requests than fit on the shim's stack.
  subroutine indices
    integer :: requests(300), done(300), statuses(MPI_STATUS_SIZE, 300), got(300), i, count
    do i = 1, size(requests)
      call MPI_Irecv(got(i), 1, MPI_INTEGER, 0, i, MPI_COMM_SELF, requests(i), ierror)
    end do
    call MPI_Send(1, 1, MPI_INTEGER, 0, 1, MPI_COMM_SELF, ierror)
    call MPI_Waitany(size(requests), requests, i, MPI_STATUS_IGNORE, ierror)
    call expect(i == 1 .and. requests(1) == MPI_REQUEST_NULL, 'an index starts at 1')
    call MPI_Send(300, 1, MPI_INTEGER, 0, 300, MPI_COMM_SELF, ierror)
    done = -7
    call MPI_Waitsome(size(requests), requests, count, done, statuses, ierror)
    call expect(count == 1 .and. all(done(1:2) == [300, -7]), 'so does each of several')
    call expect(statuses(MPI_TAG, 1) == 300, 'an array of statuses')
    do i = 2, size(requests) - 1
      call MPI_Send(i, 1, MPI_INTEGER, 0, i, MPI_COMM_SELF, ierror)
    end do
    call MPI_Waitall(size(requests), requests, MPI_STATUSES_IGNORE, ierror)
    call expect(all(got == [(i, i=1, size(got))]) .and. all(requests == MPI_REQUEST_NULL), 'MPI_Waitall')
    call MPI_Waitany(size(requests), requests, i, MPI_STATUS_IGNORE, ierror)
    call expect(i == MPI_UNDEFINED, 'an undefined index stays so')
  end subroutine

  ! The converted arrays are gone by the time that the collective runs.
  subroutine arrays_of_types
    integer :: sent(ranks), got(ranks), types(ranks), ones(ranks), places(ranks), request, i
    call MPI_Type_contiguous(1, MPI_INTEGER, i, ierror)
    call MPI_Type_commit(i, ierror)
    types = i
    ones = 1
    places = [(4 * i, i=0, ranks - 1)]
    sent = rank
    call MPI_Alltoallw_init(sent, ones, places, types, got, ones, places, types, MPI_COMM_WORLD, &
                            MPI_INFO_NULL, request, ierror)
    call MPI_Type_free(types(1), ierror)
    call indices
    call MPI_Start(request, ierror)
    call MPI_Wait(request, MPI_STATUS_IGNORE, ierror)
    call expect(all(got == [(i, i=0, ranks - 1)]), 'MPI_Alltoallw_init')
    call MPI_Request_free(request, ierror)
  end subroutine

  subroutine topologies
    integer :: comm, dims(2), coords(2), sources, destinations, none(1)
    logical :: periods(2), weighted
    call MPI_Cart_create(MPI_COMM_WORLD, 2, [ranks, 1], [.false., .true.], .false., comm, ierror)
    call MPI_Cart_get(comm, 2, dims, periods, coords, ierror)
    call expect(all(periods .eqv. [.false., .true.]), 'an array of logicals')
    call MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 1, [rank], MPI_UNWEIGHTED, 1, [rank], MPI_UNWEIGHTED, &
                                        MPI_INFO_NULL, .false., comm, ierror)
    call MPI_Dist_graph_neighbors_count(comm, sources, destinations, weighted, ierror)
    call expect(.not. weighted, 'MPI_UNWEIGHTED')
    call MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 0, none, MPI_WEIGHTS_EMPTY, 0, none, MPI_WEIGHTS_EMPTY, &
                                        MPI_INFO_NULL, .false., comm, ierror)
    call MPI_Dist_graph_neighbors_count(comm, sources, destinations, weighted, ierror)
    call expect(weighted, 'MPI_WEIGHTS_EMPTY')
  end subroutine

  subroutine addresses
    type(c_ptr) :: memory
    real, pointer :: reals(:)
    real :: got(2)
    integer(MPI_ADDRESS_KIND) :: address
    integer :: absolute, bytes
    call MPI_Alloc_mem(size=8_MPI_ADDRESS_KIND, info=MPI_INFO_NULL, baseptr=memory, ierror=ierror)
    call c_f_pointer(memory, reals, [2])
    reals = [1, 2]
    call MPI_Get_address(reals, address, ierror)
    call MPI_Type_create_struct(1, [2], [address], [MPI_REAL], absolute, ierror)
    call MPI_Type_commit(absolute, ierror)
    call MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0, ierror)
    call MPI_Bsend(MPI_BOTTOM, 1, absolute, 0, 0, MPI_COMM_SELF, ierror)
    call MPI_Recv(got, 2, MPI_REAL, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE, ierror)
    call MPI_Buffer_detach(got, bytes, ierror)
    call expect(all(nint(got) == [1, 2]), 'MPI_BOTTOM, and detaching leaves its argument alone')
    call MPI_Free_mem(reals, ierror)
  end subroutine

  subroutine kinds
    real(selected_real_kind(10)) :: x(2)
    integer :: datatype, expected, bytes, status(MPI_STATUS_SIZE)
    type(MPI_Status) :: typed
    logical :: yes, no, known
    call MPI_Sizeof(x, expected, ierror)
    call MPI_Type_create_f90_real(10, MPI_UNDEFINED, datatype, ierror)
    call MPI_Type_size(datatype, bytes, ierror)
    call expect(bytes == expected .and. bytes == storage_size(x) / 8, 'MPI_Type_create_f90_real')
    call MPI_Abi_get_fortran_booleans(storage_size(yes) / 8, yes, no, known, ierror)
    call expect(known .and. transfer(yes, 0) == transfer(.true., 0) .and. .not. no, 'the values of logicals')
    typed%MPI_TAG = 9
    call MPI_Status_f082f(typed, status, ierror)
    call expect(status(MPI_TAG) == 9, 'MPI_Status_f082f')
  end subroutine
end program
