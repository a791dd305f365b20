// mpiexec's command line.
#pragma once
#include <getopt.h>
#include <sched.h>
#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <string_view>
#include "system.hpp"

namespace belay::launcher {

struct Options {
  int ranks = 0;
  int timeout_seconds = 0;
  std::map<std::string, std::string> environment;  // added to every rank's
  char** command = nullptr;                        // ends with a null pointer
};

inline constexpr const char* usage = R"(Usage: mpiexec [OPTION]... PROGRAM [ARGUMENT]...
Runs PROGRAM as the ranks of one MPI job on this host.

  -n N, -np N          start N ranks (default: one for each available core)
  --transport auto     use shared memory inside a host (the default)
  --transport fabric   send everything through libfabric
  --check              turn on the checks that cost time
  --timeout SECONDS    end the job after this long, with exit code 124
  --help               show this text
  --version            show the version

--oversubscribe and --allow-run-as-root are accepted, and never needed.
Rank 0 reads standard input. The exit code is that of the first rank to fail.
)";

inline int positive_number(const std::string& option, std::string_view text) {
  int value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc{} || end != text.end() || value < 1) {
    throw Failure(exit_usage,
                  option + " takes a whole number from 1 to 2147483647, not '" + std::string(text) + "'.");
  }
  return value;
}

inline std::string transport_named(const std::string& name) {
  if (name == "auto" || name == "fabric") return name;
  throw Failure(exit_usage, "--transport takes auto or fabric, not '" + name + "'.");
}

inline int available_cores() {
  cpu_set_t cores;
  checked(sched_getaffinity(0, sizeof cores, &cores), "count the cores, so give -n");
  return CPU_COUNT(&cores);
}

inline Options parse_options(int argc, char** argv) {
  enum Code { ranks = 1, transport, check, timeout, help, version, needless };
  static constexpr option known[] = {
      {"n", required_argument, nullptr, ranks},
      {"np", required_argument, nullptr, ranks},
      {"transport", required_argument, nullptr, transport},
      {"check", no_argument, nullptr, check},
      {"timeout", required_argument, nullptr, timeout},
      {"help", no_argument, nullptr, help},
      {"version", no_argument, nullptr, version},
      {"oversubscribe", no_argument, nullptr, needless},
      {"allow-run-as-root", no_argument, nullptr, needless},
      {},
  };
  Options options;
  // "+" stops at the program, so that its own options reach it.
  for (int code = 0; (code = getopt_long_only(argc, argv, "+", known, nullptr)) != -1;) {
    switch (code) {
      case ranks: options.ranks = positive_number("-n", optarg); break;
      case transport: options.environment["BELAY_TRANSPORT"] = transport_named(optarg); break;
      case check: options.environment["BELAY_CHECK"] = "1"; break;
      case timeout: options.timeout_seconds = positive_number("--timeout", optarg); break;
      case help: std::fputs(usage, stdout); std::exit(0);
      case version: std::puts("mpiexec (Belay) " BELAY_VERSION); std::exit(0);
      case needless: break;
      default: std::fputs(usage, stderr); std::exit(exit_usage);  // getopt has named the option
    }
  }
  if (optind == argc)
    throw Failure(exit_usage, "no program to run. Try `mpiexec -n 4 ./program`, or --help.");
  options.command = argv + optind;
  if (options.ranks == 0) options.ranks = available_cores();
  return options;
}

}  // namespace belay::launcher
