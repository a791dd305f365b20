! Ends the job unless a condition holds. It is external, so that fixed-form code can call it too.
subroutine expect(condition, what)
  use mpi_f08, only: MPI_Abort, MPI_COMM_WORLD
  implicit none
  logical, intent(in) :: condition
  character(*), intent(in) :: what
  if (condition) return
  print '(2a)', 'failed: ', what
  call MPI_Abort(MPI_COMM_WORLD, 1)
end subroutine
