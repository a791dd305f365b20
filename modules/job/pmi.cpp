// Jobs of launchers that speak PMI-1: our own mpiexec, Hydra, Flux and Slurm.
module;
#include <memory>
export module belay.job.pmi;
export import belay.job.job;

export namespace belay::core {

// Speaks the PMI-1 wire protocol over the socket that PMI_FD names. Null if there is none.
std::unique_ptr<Job> join_pmi_job();
// The same over a given socket, which it does not close.
std::unique_ptr<Job> join_pmi_job(int socket, int rank, int size);

}  // namespace belay::core
