// Telling launchers apart by the variables that they set.
module;
#include <stdio_ext.h>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
module belay.job.join;
import belay.base.fail;
import belay.job.alone;
import belay.job.pmi;
import belay.job.pmix;

namespace belay::core {
namespace {

struct Sign {
  const char* variable;
  bool counts_ranks;
};

// Slurm, Open MPI, Hydra and Cray's PMI, MVAPICH, Flux, IBM's jsrun, and Cray's PALS and ALPS.
constexpr auto signs_of_a_launcher = std::to_array<Sign>({{"SLURM_STEP_NUM_TASKS", true},
                                                          {"OMPI_COMM_WORLD_SIZE", true},
                                                          {"PMI_SIZE", true},
                                                          {"PMI_PORT", false},
                                                          {"MV2_COMM_WORLD_SIZE", true},
                                                          {"FLUX_JOB_SIZE", true},
                                                          {"JSM_NAMESPACE_SIZE", true},
                                                          {"PALS_RANKID", false},
                                                          {"ALPS_APP_PE", false}});

std::string_view value_of(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr ? value : "";
}

// Running as many jobs of one rank would give wrong answers without a word.
void refuse_other_launchers() {
  for (const auto& [variable, counts_ranks] : signs_of_a_launcher) {
    if (value_of(variable).empty() || (counts_ranks && value_of(variable) == "1")) continue;
    fail(
        ErrorClass::other,
        "{} is set, so a launcher started this program, but it offers neither PMI-1 over PMI_FD nor PMIx.\n"
        "Use Belay's mpiexec, or under Slurm `srun --mpi=pmix` or `--mpi=pmi2`. To run one rank alone, unset "
        "the variable.",
        variable);
  }
}

// A program that a rank runs inherits the launcher's variables, but is no part of the job. So a rank notes
// them in one more. The note no longer fits once another launcher has come between.
constexpr const char* note = "_BELAY_PLACE_TAKEN";

std::string place_in_environment() {
  std::string place;
  for (const char* variable : {"PMI_RANK", "PMIX_NAMESPACE", "PMIX_RANK", "SLURM_JOB_ID", "SLURM_STEP_ID"}) {
    place.append(value_of(variable)).append(",");
  }
  for (const Sign& sign : signs_of_a_launcher) place.append(value_of(sign.variable)).append(",");
  return place;
}

// A launcher reads standard output through a pipe, for which the C library keeps whole blocks back. A rank
// that crashed or was ended would take them with it.
void buffer_output_by_lines() {
  const bool unbuffered = ::__fbufsize(stdout) == 1;
  std::fflush(stdout);
  if (!unbuffered) std::setvbuf(stdout, nullptr, _IOLBF, 0);
}

std::unique_ptr<Job> join_launcher() {
  static const bool run_by_a_rank = value_of(note) == place_in_environment();
  if (std::unique_ptr<Job> job = join_pmi_job()) return job;
  if (run_by_a_rank) return nullptr;
  if (std::unique_ptr<Job> job = join_pmix_job()) return job;
  refuse_other_launchers();
  return nullptr;
}

}  // namespace

std::unique_ptr<Job> join_job() {
  std::unique_ptr<Job> job = join_launcher();
  if (!job) return std::make_unique<Alone>();
  ::setenv(note, place_in_environment().c_str(), 1);
  buffer_output_by_lines();
  return job;
}

}  // namespace belay::core
