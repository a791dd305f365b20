// Jobs of launchers that speak PMIx: Open MPI's mpiexec, and `srun --mpi=pmix`.
module;
#include <memory>
export module belay.job.pmix;
export import belay.job.job;

export namespace belay::core {

// Loads libpmix if such a launcher started this process. Null if none did.
std::unique_ptr<Job> join_pmix_job();

}  // namespace belay::core
