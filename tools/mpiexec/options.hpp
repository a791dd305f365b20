// What a user can ask of mpiexec. The table at the end defines each option, for the parser and for --help.
#pragma once
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>
#include "binding.hpp"
#include "hosts.hpp"
#include "system.hpp"

namespace belay::launcher {

using Variables = std::map<std::string, std::string>;

struct Program {
  int ranks = 0;  // 0 leaves it to the launcher, and only a job's single program can
  Words command;
  Variables environment;
  std::string folder;
};

struct Options {
  std::vector<Program> programs;  // while parsing, the last is the one that options apply to
  Variables environment;          // added to every rank's
  Hosts hosts;
  int ranks_per_host = 0;
  const Binding* binding = nullptr;
  bool tag_output = false;
  int timeout_seconds = 0;

  [[nodiscard]] int ranks() const {
    int total = 0;
    for (const Program& program : programs) total = sum_of_ranks(total, program.ranks);
    return total;
  }
};

// An option as the user gave it. One that takes two words has them joined by "=".
struct Given {
  std::string name;
  std::string value;

  [[nodiscard]] int number() const { return positive_number(name, value); }

  // A name alone needs no work, since ranks inherit the environment. It is kept for launchers that differ.
  void assign_in(Variables& variables) const {
    const size_t equals = value.find('=');
    if (value.empty() || equals == 0) throw Failure(exit_usage, name + " needs the name of a variable.");
    if (equals != std::string::npos) {
      variables[value.substr(0, equals)] = value.substr(equals + 1);
    } else if (const char* inherited = std::getenv(value.c_str())) {
      variables[value] = inherited;
    }
  }
};

struct Option {
  std::string_view names;     // with spaces between. Each can be written with one dash or two.
  std::string_view argument;  // what --help calls its words, of which there are at most two
  std::string_view purpose;
  void (*apply)(Options& options, const Given& given);
};

inline std::string help();

[[noreturn]] inline void print_and_exit(const std::string& text) {
  std::fputs(text.c_str(), stdout);
  std::exit(checked(std::fflush(stdout), "write to standard output"));
}

inline constexpr Option option_table[] = {
    {"-n -np -c", "N", "start N ranks (default: one a core, or one a slot)",
     [](Options& options, const Given& given) { options.programs.back().ranks = given.number(); }},
    {"-wdir -wd", "FOLDER", "start this program in FOLDER",
     [](Options& options, const Given& given) { options.programs.back().folder = given.value; }},
    {"-env", "NAME VALUE", "set a variable for this program",
     [](Options& options, const Given& given) { given.assign_in(options.programs.back().environment); }},
    {"-genv", "NAME VALUE", "set a variable for all programs",
     [](Options& options, const Given& given) { given.assign_in(options.environment); }},
    {"-x", "NAME[=VALUE]", "as -genv before the first program, and as -env before a later one",
     [](Options& options, const Given& given) {
       given.assign_in(options.programs.size() == 1 ? options.environment
                                                    : options.programs.back().environment);
     }},
    {"--hosts --host -H", "LIST", "run on these hosts, as in a,b or a:4,b:2",
     [](Options& options, const Given& given) { add_host_list(options.hosts, given.value); }},
    {"--hostfile --machinefile -f", "FILE", "run on the hosts in FILE: lines of a, a:4 or a slots=4",
     [](Options& options, const Given& given) { add_host_file(options.hosts, given.value); }},
    {"-ppn --npernode -N", "N", "give each host N slots",
     [](Options& options, const Given& given) { options.ranks_per_host = given.number(); }},
    {"--bind-to", "PART", "bind each rank to a hwthread, core, numa or socket",
     [](Options& options, const Given& given) { options.binding = binding_named(given.value); }},
    {"--tag-output --prepend-rank -l", "", "start each line of output with its rank",
     [](Options& options, const Given&) { options.tag_output = true; }},
    {"--timeout", "SECONDS", "end the job after this long, with exit code 124",
     [](Options& options, const Given& given) { options.timeout_seconds = given.number(); }},
    {"--transport", "auto|fabric", "use shared memory inside a host (auto), or only libfabric",
     [](Options& options, const Given& given) {
       if (given.value != "auto" && given.value != "fabric") {
         throw Failure(exit_usage, "--transport takes auto or fabric, not " + excerpt(given.value) + ".");
       }
       options.environment["BELAY_TRANSPORT"] = given.value;
     }},
    {"--provider", "NAME", "use this libfabric provider",
     [](Options& options, const Given& given) { options.environment["BELAY_PROVIDER"] = given.value; }},
    {"--interface", "NAME", "use this network interface",
     [](Options& options, const Given& given) { options.environment["BELAY_INTERFACE"] = given.value; }},
    {"--show-network", "", "say which provider and interface were chosen, and why",
     [](Options& options, const Given&) { options.environment["BELAY_SHOW_NETWORK"] = "1"; }},
    {"--check", "", "turn on the checks that cost time",
     [](Options& options, const Given&) { options.environment["BELAY_CHECK"] = "1"; }},
    {"--profile", "", "print time and bytes by call and rank when the job ends",
     [](Options& options, const Given&) { options.environment["BELAY_PROFILE"] = "1"; }},
    {"--trace", "FILE", "write a timeline of calls and messages, for Perfetto",
     [](Options& options, const Given& given) {
       if (given.value.empty()) throw Failure(exit_usage, "--trace needs the name of a file.");
       options.environment["BELAY_TRACE"] =
           std::filesystem::absolute(given.value);  // ranks may start elsewhere
     }},
    {"--oversubscribe --allow-run-as-root -genvall", "", "ignored, since they are never needed",
     [](Options&, const Given&) {}},
    {"--mca", "NAME VALUE", "ignored, since it tunes Open MPI", [](Options&, const Given&) {}},
    {"--help -h", "", "show this text", [](Options&, const Given&) { print_and_exit(help()); }},
    {"--version -V", "", "show the version",
     [](Options&, const Given&) { print_and_exit("mpiexec (Belay) " BELAY_VERSION "\n"); }},
};

inline std::string help() {
  constexpr size_t column = 28;
  std::string text =
      "Usage: mpiexec [OPTION]... PROGRAM [ARGUMENT]... [: [OPTION]... PROGRAM [ARGUMENT]...]...\n"
      "Runs the programs as the ranks of one MPI job.\n\n";
  for (const Option& option : option_table) {
    std::string form = "  " + joined(split(option.names, " "), ", ");
    if (!option.argument.empty()) form.append(" ").append(option.argument);
    form +=
        form.size() + 2 > column ? "\n" + std::string(column, ' ') : std::string(column - form.size(), ' ');
    text.append(form).append(option.purpose).append("\n");
  }
  return text +
         "\nRank 0 reads standard input. The exit code is that of the first rank to fail.\n"
         "Slurm's srun, MPICH's Hydra or PRRTE starts a job in an allocation or on other hosts.\n";
}

}  // namespace belay::launcher
