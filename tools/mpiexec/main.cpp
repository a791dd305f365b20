// mpiexec: starts the ranks of a job on this host, or hands a job for several hosts to another launcher.
//
// It runs as two processes, so that even SIGKILL leaves nothing behind. The one that the user started
// only passes signals on to its child, which runs the job. If either dies, the other ends every rank
// and all that they started.
#include <cstdio>
#include <new>
#include "command_line.hpp"
#include "handover.hpp"
#include "job.hpp"

namespace belay::launcher {
namespace {

// Were one of these closed, a rank's pipe would take its number.
void open_standard_descriptors() {
  for (int number : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(number, F_GETFD) < 0) checked(open("/dev/null", O_RDWR), "open /dev/null");
  }
}

int default_ranks(const Options& options) {
  if (options.ranks_per_host > 0) return options.ranks_per_host;
  const cpu_set_t cores = available_cores();
  return CPU_COUNT(&cores);
}

int run_job(const Options& options, const Signals& signals, pid_t guard) {
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  if (getppid() != guard) return exit_failure;
  adopt_orphans();
  return Job(options, signals).run();
}

int guard_job(pid_t runner, const Signals& signals) {
  int status = 0;
  while (waitpid(runner, &status, WNOHANG) == 0) {
    const int signal = sigwaitinfo(&signals.all, nullptr);
    if (signal > 0 && signal != SIGCHLD) kill(runner, signal);
  }
  if (WIFEXITED(status)) return WEXITSTATUS(status);
  end_descendants();
  return exit_by_signal(WTERMSIG(status));
}

int launch(int argc, char** argv) {
  open_standard_descriptors();
  Options options = parse_command_line(argc, argv);
  for (const auto& [name, value] : options.environment) setenv(name.c_str(), value.c_str(), 1);
  if (needs_another_launcher(options)) hand_over(options);
  if (options.ranks() == 0) options.programs[0].ranks = default_ranks(options);
  const Signals signals;
  adopt_orphans();
  const pid_t guard = getpid();
  const pid_t runner = checked(fork(), "start the job");
  return runner == 0 ? run_job(options, signals, guard) : guard_job(runner, signals);
}

}  // namespace
}  // namespace belay::launcher

int main(int argc, char** argv) {
  try {
    return belay::launcher::launch(argc, argv);
  } catch (const belay::launcher::Failure& failure) {
    std::fprintf(stderr, "mpiexec: %s\n", failure.what());
    return failure.exit_code;
  } catch (const std::bad_alloc&) {
    std::fputs("mpiexec: there is too little memory. See `ulimit -v`.\n", stderr);
    return belay::launcher::exit_failure;
  }
}
