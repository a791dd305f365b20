// Finding the job that this process belongs to.
module;
#include <cstdlib>
#include <initializer_list>
#include <memory>
#include <string_view>
export module belay.job.join;
export import belay.job.job;
import belay.base.fail;
import belay.job.alone;
import belay.job.pmi;
import belay.job.pmix;

namespace belay::core {

// Running as many jobs of one rank would give wrong answers without a word.
void refuse_other_launchers() {
  for (const char* variable : {"PMI_PORT", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS", "PALS_NRANKS"}) {
    const char* value = std::getenv(variable);
    if (value == nullptr || std::string_view(value) == "1") continue;
    fail(ErrorClass::other,
         "{} is set, so a launcher started this program, but it offers neither PMI-1 over PMI_FD nor PMIx.\n"
         "Under Slurm use `srun --mpi=pmix` or `--mpi=pmi2`. To run one rank alone, unset the variable.",
         variable);
  }
}

export std::unique_ptr<Job> join_job() {
  if (std::unique_ptr<Job> job = join_pmi_job()) return job;
  if (std::unique_ptr<Job> job = join_pmix_job()) return job;
  refuse_other_launchers();
  return std::make_unique<Alone>();
}

}  // namespace belay::core
