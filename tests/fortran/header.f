! mpif.h, from a source that is compiled in both fixed and free form.
      program header
      implicit none
      include 'mpif.h'
      integer ierror, ranks, total(1), win, stale, bytes, rank, got(1)
      integer status(MPI_STATUS_SIZE), key, value, copy
      integer(MPI_ADDRESS_KIND) wide
      double precision grid(2, 2)
      logical found
      call MPI_Init(ierror)
      call MPI_Comm_size(MPI_COMM_WORLD, ranks, ierror)
      call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierror)
      call MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN,    &
     &                             ierror)

      total = 1
      call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER, MPI_SUM,  &
     &                   MPI_COMM_WORLD, ierror)
      call expect(total(1) == ranks, 'MPI_IN_PLACE')
      call MPI_Sendrecv(total, 1, MPI_INTEGER, rank, 7, got, 1,         &
     &     MPI_INTEGER, rank, 7, MPI_COMM_WORLD, status, ierror)
      call expect(status(MPI_SOURCE) == rank, 'MPI_SOURCE')
      call expect(status(MPI_TAG) == 7, 'MPI_TAG')
      call MPI_Sendrecv(total, 1, MPI_INTEGER, rank, 7, got, 1,         &
     &     MPI_INTEGER, rank, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE,     &
     &     ierror)
      call expect(all(MPI_STATUS_IGNORE == 0), 'MPI_STATUS_IGNORE')
      call MPI_Sizeof(grid, bytes, ierror)
      call expect(bytes == 8, 'MPI_Sizeof')
      call expect(MPI_Wtick() > 0, 'MPI_Wtick')

      call MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, win,   &
     &                            ierror)
      stale = win
      call MPI_Win_free(win, ierror)
      call expect(ierror == 0 .and. win == MPI_WIN_NULL, 'freeing')
      win = stale
      call MPI_Win_free(win, ierror)
      call expect(ierror == MPI_ERR_WIN, 'a stale handle is refused')
      call expect(win == stale, 'and is left as it was')

      call MPI_Keyval_create(MPI_DUP_FN, MPI_NULL_DELETE_FN, key, 0,    &
     &                       ierror)
      call MPI_Attr_put(MPI_COMM_WORLD, key, -5, ierror)
      call MPI_Comm_dup(MPI_COMM_WORLD, copy, ierror)
      call MPI_Attr_get(copy, key, value, found, ierror)
      call expect(found .and. value == -5, 'a narrow attribute')
      call MPI_Comm_get_attr(copy, key, wide, found, ierror)
      call expect(found .and. wide == -5, 'keeps its sign when widened')
      call MPI_Finalize(ierror)
      end
