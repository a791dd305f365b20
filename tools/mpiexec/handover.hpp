// A job in a Slurm allocation or on other hosts goes to the launcher that the site has. mpiexec puts the
// command line in that launcher's terms, and becomes it.
#pragma once
#include <sys/mman.h>
#include <unistd.h>
#include <algorithm>
#include <cstdlib>
#include <map>
#include <string>
#include <string_view>
#include "options.hpp"
#include "process.hpp"

namespace belay::launcher {

inline void append(Words& words, const Words& more) { words.insert(words.end(), more.begin(), more.end()); }

inline bool in_path(const std::string& program) {
  const char* path = std::getenv("PATH");
  return std::ranges::any_of(split(path != nullptr ? path : "", ":"), [&](const std::string& folder) {
    return access((folder + "/" + program).c_str(), X_OK) == 0;
  });
}

// A task of a running step holds the resources that another srun would wait for, so it starts its own ranks.
// The shell that salloc may open is a step too, with one of the highest numbers, and holds nothing.
inline bool in_slurm_allocation() {
  constexpr unsigned long first_special_step = 0xfffffff0;
  const char* step = std::getenv("SLURM_STEP_ID");
  return std::getenv("SLURM_JOB_ID") != nullptr &&
         (step == nullptr || std::strtoul(step, nullptr, 10) >= first_special_step);
}

inline bool needs_another_launcher(const Options& options) {
  return in_slurm_allocation() || !std::ranges::all_of(options.hosts, is_this_host);
}

// env(1) gives a program its folder and variables in the same way under every launcher.
inline Words command_of(const Program& program) {
  Words words;
  if (!program.folder.empty()) words = {"-C", program.folder};
  for (const auto& [name, value] : program.environment) words.emplace_back(name).append("=").append(value);
  if (!words.empty()) words.insert(words.begin(), "env");
  const std::string& name = program.command[0];
  const std::string here = (program.folder.empty() ? "." : program.folder) + "/" + name;
  const bool only_here =
      name.find('/') == std::string::npos && !in_path(name) && access(here.c_str(), X_OK) == 0;
  words.push_back(only_here ? "./" + name : name);
  words.insert(words.end(), program.command.begin() + 1, program.command.end());
  return words;
}

inline std::string hosts_with_slots(const Hosts& hosts) {
  Words entries;
  for (const Host& host : hosts) entries.push_back(host.name + ":" + std::to_string(host.slots));
  return joined(entries, ",");
}

// Each host that gets ranks, once, with a slot for each of them.
inline Hosts hosts_in_use(const Options& options) {
  Hosts used;
  std::map<std::string, size_t> places;
  for (int turn = 0, unplaced = options.ranks(); unplaced > 0; ++turn) {
    const Host& host = options.hosts[turn % options.hosts.size()];
    const auto [place, first] = places.try_emplace(host.name, used.size());
    if (first) used.push_back({host.name, 0});
    used[place->second].slots += std::min(host.slots, unplaced);
    unplaced -= host.slots;
  }
  return used;
}

// The standard's form, which Hydra and PRRTE share.
inline void append_programs(Words& words, const Options& options, const Words& before_each = {}) {
  for (const Program& program : options.programs) {
    if (&program != options.programs.data()) words.emplace_back(":");
    append(words, before_each);
    append(words, {"-n", std::to_string(program.ranks)});
    append(words, command_of(program));
  }
}

inline Words for_hydra(const Options& options) {
  Words words{"mpiexec.hydra", "-hosts", hosts_with_slots(options.hosts)};
  if (options.binding != nullptr) append(words, {"-bind-to", options.binding->name});
  if (options.tag_output) words.emplace_back("-prepend-rank");
  append_programs(words, options);
  return words;
}

// PRRTE passes on only the variables that it is told to, and by default binds ranks. If it may
// oversubscribe, it starts every program at the first host, so it is given enough slots instead.
inline Words for_prrte(const Options& options) {
  Words words{
      "prterun",
      "--allow-run-as-root",
      "--host",
      hosts_with_slots(hosts_in_use(options)),
      "--bind-to",
      options.binding != nullptr ? std::string(options.binding->in_prrte) + ":overload-allowed" : "none"};
  if (options.tag_output) append(words, {"--output", "tag"});
  Words before_each;
  for (const std::string& assignment : environment_with({})) {
    const std::string name = assignment.substr(0, assignment.find('='));
    if (name.starts_with("BELAY_") || name.starts_with("FI_") || name == "LD_LIBRARY_PATH" ||
        options.environment.contains(name)) {
      append(before_each, {"-x", name});
    }
  }
  append_programs(words, options, before_each);
  return words;
}

// srun takes several programs from a file, in which single quotes keep all but a line's end as it is.
inline std::string program_file(const Options& options) {
  std::string text;
  int first = 0;
  for (const Program& program : options.programs) {
    text += std::to_string(first) + "-" + std::to_string(first + program.ranks - 1);
    first += program.ranks;
    for (const std::string& word : command_of(program)) {
      if (word.find('\n') != std::string::npos) {
        throw Failure(exit_usage,
                      "srun cannot give one of several programs an argument with a line break in it.");
      }
      text += " '";
      for (const char letter : word) text += letter == '\'' ? "'\\''" : std::string(1, letter);
      text += "'";
    }
    text += "\n";
  }
  const int file = checked(memfd_create("programs", 0), "list the programs for srun");
  checked(write(file, text.data(), text.size()), "list the programs for srun");
  return "/dev/fd/" + std::to_string(file);
}

// Every Slurm has the pmi2 plug-in, which also serves PMI-1. SLURM_MPI_TYPE chooses another.
inline Words for_slurm(const Options& options) {
  Words words{"srun", "--kill-on-bad-exit=1", "--export=ALL", "--input=0"};
  if (std::getenv("SLURM_MPI_TYPE") == nullptr) words.emplace_back("--mpi=pmi2");
  if (options.ranks() > 0) words.push_back("--ntasks=" + std::to_string(options.ranks()));
  // Slurm places the ranks itself: --distribution=arbitrary crashed the controller of version 22.05.
  if (!options.hosts.empty()) {
    Words names;
    for (const Host& host : hosts_in_use(options)) names.push_back(host.name);
    words.push_back("--nodelist=" + joined(names, ","));
  }
  if (options.ranks_per_host > 0)
    words.push_back("--ntasks-per-node=" + std::to_string(options.ranks_per_host));
  if (const Binding* binding = options.binding) {
    if (binding->in_slurm == nullptr) {
      throw Failure(exit_usage, std::string("Slurm cannot bind to ") + binding->name +
                                    ". Use hwthread, core, numa or socket.");
    }
    words.push_back(std::string("--cpu-bind=") + binding->in_slurm);
  }
  if (options.tag_output) words.emplace_back("--label");
  append(words, options.programs.size() == 1 ? command_of(options.programs[0])
                                             : Words{"--multi-prog", program_file(options)});
  return words;
}

inline Words for_installed_launcher(const Options& options) {
  if (in_slurm_allocation()) {
    if (in_path("srun")) return for_slurm(options);
    throw Failure(
        exit_not_found,
        "SLURM_JOB_ID is set, but srun is not in PATH. Install it (slurm-client on Debian), or unset "
        "the variable to run on this host alone.");
  }
  if (in_path("mpiexec.hydra")) return for_hydra(options);
  if (in_path("prterun")) return for_prrte(options);
  throw Failure(
      exit_not_found,
      "ranks on other hosts are started by MPICH's mpiexec.hydra or PRRTE's prterun, and neither is in "
      "PATH. Install one on every host (on Debian: apt-get install mpich).");
}

[[noreturn]] inline void hand_over(const Options& options) {
  Words words;
  if (options.timeout_seconds > 0) {
    words = {"timeout", "--foreground", "--kill-after=10", std::to_string(options.timeout_seconds)};
    unsetenv("MPIEXEC_TIMEOUT");  // or the two would race, with different exit codes
  }
  append(words, for_installed_launcher(options));
  execvp(words[0].c_str(), pointers_to(words).data());
  throw cannot_run(words[0], errno);
}

}  // namespace belay::launcher
