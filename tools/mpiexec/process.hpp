// Starting ranks, and making sure that nothing they started outlives the job.
#pragma once
#include <dirent.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <map>
#include <memory>
#include <string>
#include <vector>
#include "system.hpp"

namespace belay::launcher {

// The signals that mpiexec takes. All are blocked, and are read when it suits.
struct Signals {
  sigset_t stopping;  // end the job; SIGALRM is the time-out
  sigset_t routine;   // SIGCHLD, and those that are passed on to the ranks
  sigset_t all;
  sigset_t original_mask;

  Signals() {
    for (sigset_t* set : {&stopping, &routine}) sigemptyset(set);
    for (int signal : {SIGINT, SIGTERM, SIGQUIT, SIGALRM}) sigaddset(&stopping, signal);
    struct sigaction hangup{};
    sigaction(SIGHUP, nullptr, &hangup);
    if (hangup.sa_handler != SIG_IGN) sigaddset(&stopping, SIGHUP);  // nohup ignores it
    for (int signal : {SIGCHLD, SIGUSR1, SIGUSR2, SIGURG}) sigaddset(&routine, signal);
    std::signal(SIGCHLD, SIG_DFL);  // were it ignored, exit codes would be thrown away
    sigorset(&all, &stopping, &routine);
    sigaddset(&all, SIGPIPE);
    sigprocmask(SIG_BLOCK, &all, &original_mask);
  }
};

// The ranks inherit the limit, as they too hold a few descriptors for each peer.
inline void allow_descriptors_for(int ranks, int for_each) {
  const rlim_t needed = for_each * static_cast<rlim_t>(ranks) + 16;
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  if (needed > limit.rlim_max) {
    throw Failure(exit_failure, std::to_string(ranks) + " ranks need " + std::to_string(needed) +
                                    " descriptors, but the hard limit is " + std::to_string(limit.rlim_max) +
                                    ". Raise it with `ulimit -Hn`, or start fewer ranks.");
  }
  limit.rlim_cur = std::clamp(2 * needed, limit.rlim_cur, limit.rlim_max);
  checked(setrlimit(RLIMIT_NOFILE, &limit), "raise the limit on descriptors");
}

inline Failure cannot_run(const std::string& program, int error) {
  return {error == ENOENT ? exit_not_found : exit_cannot_run,
          "could not run '" + program + "': " + strerror(error) + "."};
}

// What a rank starts with.
struct Start {
  const Words& command;
  Words environment;  // each is NAME=VALUE
  int input, output, error, pmi;
  int folder;              // negative for mpiexec's own
  const cpu_set_t* cores;  // null for all of mpiexec's
};

// mpiexec's own environment, with some changes.
inline Words environment_with(const std::map<std::string, std::string>& changes) {
  Words environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!changes.contains({*entry, std::strcspn(*entry, "=")})) environment.emplace_back(*entry);
  }
  for (const auto& [name, value] : changes) environment.emplace_back(name).append("=").append(value);
  return environment;
}

// Ranks stay in mpiexec's process group, so that rank 0 can read the terminal and Ctrl-Z stops them all.
// posix_spawn cannot tie a child's life to ours; vfork is as quick, and lets the child leave its errno.
inline pid_t start_process(const Start& start, const sigset_t& signal_mask) {
  const std::vector<char*> command = pointers_to(start.command), environment = pointers_to(start.environment);
  volatile int exec_error = 0;
  const pid_t process = vfork();  // NOLINT(bugprone-unsafe-functions)
  if (process == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(start.input, STDIN_FILENO);
    dup2(start.output, STDOUT_FILENO);
    dup2(start.error, STDERR_FILENO);
    fcntl(start.pmi, F_SETFD, 0);
    sigprocmask(SIG_SETMASK, &signal_mask, nullptr);
    if ((start.folder < 0 || fchdir(start.folder) == 0) &&
        (start.cores == nullptr || sched_setaffinity(0, sizeof *start.cores, start.cores) == 0)) {
      execvpe(command[0], command.data(), environment.data());
      // Other launchers also look in the current folder.
      if (errno == ENOENT) execve(command[0], command.data(), environment.data());
    }
    exec_error = errno;
    _exit(exit_cannot_run);
  }
  checked(process, "start a rank");
  if (exec_error != 0) throw cannot_run(start.command[0], exec_error);
  return process;
}

// Whether the kernel has begun to take a process down, which is before anyone sees its connections close.
inline bool is_ending(pid_t process) {
  constexpr unsigned long exiting_flag = 4;
  std::string status;
  Descriptor(open(("/proc/" + std::to_string(process) + "/stat").c_str(), O_RDONLY | O_CLOEXEC))
      .read_into(status);
  const Words fields = split(status.substr(status.rfind(')') + 1), " ");
  return fields.size() > 6 && (std::strtoul(fields[6].c_str(), nullptr, 10) & exiting_flag) != 0;
}

// Makes orphaned descendants our children, so that end_descendants finds them.
inline void adopt_orphans() { checked(prctl(PR_SET_CHILD_SUBREAPER, 1), "adopt the ranks' children"); }

// Says whether there was any child to kill.
inline bool kill_children() {
  const std::unique_ptr<DIR, int (*)(DIR*)> processes(opendir("/proc"), closedir);
  bool killed = false;
  while (const dirent* entry = processes ? readdir(processes.get()) : nullptr) {
    const pid_t process = std::atoi(entry->d_name);
    siginfo_t unused;
    const bool child = process > 0 && waitid(P_PID, process, &unused, WEXITED | WNOHANG | WNOWAIT) == 0;
    if (child && kill(process, SIGKILL) == 0) killed = true;
  }
  return killed;
}

// Each child that dies hands us its own, so this works down through the generations.
inline void end_descendants() {
  for (pid_t ended = 0; (ended = waitpid(-1, nullptr, WNOHANG)) >= 0;) {
    if (ended > 0) continue;
    if (!kill_children()) return;
    wait(nullptr);
  }
}

}  // namespace belay::launcher
