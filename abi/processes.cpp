// The two calls about dynamic processes that mean something in a job that can have none.
module;
#include <mpi.h>
export module belay.abi.processes;
export import belay.abi;
import belay.abi.communicators;
import belay.collective.collective;

export namespace belay::abi {
using namespace core;

Handle comm_get_parent() { return handle_of(MPI_COMM_NULL); }

// Each rank has completed its own operations, as the standard asks, so after the barrier all are complete.
void comm_disconnect(Held<Communicator> comm) {
  run_collective(engine(), comm.freeable(), Collective::barrier());
  comm_free(comm);
}

}  // namespace belay::abi
