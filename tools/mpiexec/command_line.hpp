// Reads mpiexec's command line: for each program its options and then its words, with ":" between programs.
#pragma once
#include <getopt.h>
#include <algorithm>
#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>
#include "options.hpp"

namespace belay::launcher {

// The table of options in the form that getopt takes.
class OptionReader {
 public:
  OptionReader() {
    for (const Option& option : option_table) {
      for (const std::string& name : split(option.names, " ")) {
        names_.push_back(name);
        options_.push_back(&option);
      }
    }
    for (size_t index = 0; index < names_.size(); ++index) {
      known_.push_back({&undashed(names_[index]).front(),  // the end of a terminated string
                        options_[index]->argument.empty() ? no_argument : required_argument});
    }
    known_.emplace_back();
  }

  // Applies the options that follow words[0], and gives the index of the first other word.
  int read(Options& options, int count, char** words) const {
    optind = 0;  // starts getopt afresh
    while (true) {
      const char* word = words[std::max(optind, 1)];
      int index = -1;
      // "+" stops at the program, so that its own options reach it. ":" leaves the messages to us.
      const int code = getopt_long_only(count, words, "+:", known_.data(), &index);
      if (code == -1) return optind;
      Given given{split(word, "=")[0], optarg != nullptr ? optarg : ""};
      if (code == ':') throw Failure(exit_usage, given.name + " needs a value. See --help.");
      // getopt takes abbreviations, but another launcher's -v does not mean --version.
      if (code != 0 || undashed(given.name) != known_[index].name) {
        throw Failure(exit_usage,
                      excerpt(word) + " is not an option. The options are " + joined(names_, ", ") + ".");
      }
      const Option& option = *options_[index];
      if (split(option.argument, " ").size() == 2 && given.value.find('=') == std::string::npos) {
        if (optind == count) throw Failure(exit_usage, given.name + " needs a name and a value.");
        given.value.append("=").append(words[optind++]);
      }
      option.apply(options, given);
    }
  }

 private:
  static std::string_view undashed(std::string_view name) {
    return name.substr(name.starts_with("--") ? 2 : 1);
  }

  // All three have an entry for each name.
  Words names_;
  std::vector<const Option*> options_;
  std::vector<option> known_;
};

inline void choose_missing_counts(Options& options) {
  int slots = 0;
  for (Host& host : options.hosts) {
    if (options.ranks_per_host > 0) host.slots = options.ranks_per_host;
    slots = sum_of_ranks(slots, host.slots);
  }
  for (Program& program : options.programs) {
    if (program.ranks == 0) program.ranks = options.programs.size() == 1 ? slots : 1;
  }
}

inline Options parse_command_line(int count, char** words) {
  Options options;
  // Open MPI and MPICH both read this.
  if (const char* limit = std::getenv("MPIEXEC_TIMEOUT"); limit != nullptr && *limit != '\0') {
    options.timeout_seconds = positive_number("MPIEXEC_TIMEOUT", limit);
  }
  const OptionReader reader;
  for (char** const end = words + count; words != end;) {
    options.programs.emplace_back();
    char** const command = words + reader.read(options, static_cast<int>(end - words), words);
    words = std::find(command, end, std::string_view(":"));
    if (command == words) {
      throw Failure(exit_usage, options.programs.size() == 1
                                    ? "no program to run. Try `mpiexec -n 4 ./program`, or --help."
                                    : "no program follows ':', which separates the programs of a job.");
    }
    options.programs.back().command.assign(command, words);
  }
  choose_missing_counts(options);
  return options;
}

}  // namespace belay::launcher
