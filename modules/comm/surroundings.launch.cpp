// Asking the operating system about this process.
module;
#include <sys/utsname.h>
#include <unistd.h>
#include <array>
#include <climits>
#include <fstream>
#include <span>
#include <string>
#include <string_view>
#include <vector>
module belay.comm.surroundings;
import belay.base.fail;

namespace belay::core {
namespace {

utsname system_names() {
  utsname names{};
  checked(::uname(&names), "get the name of this host");
  return names;
}

}  // namespace

std::string host_name() { return system_names().nodename; }

std::vector<std::string> own_command_line() {
  std::vector<std::string> words;
  std::ifstream file("/proc/self/cmdline");
  for (std::string word; std::getline(file, word, '\0');) words.push_back(word);
  return words;
}

Ref<Info> launch_info(std::span<const std::string> command_line, const Engine* engine) {
  auto info = make<Info>();
  const auto set = [&](std::string_view key, std::string_view value) {
    if (!value.empty() && value.size() <= Info::longest_value) info->set(key, value);
  };
  if (!command_line.empty()) {
    set("command", command_line.front());
    std::string arguments;
    for (const std::string& word : command_line.subspan(1))
      arguments += (arguments.empty() ? "" : " ") + word;
    set("argv", arguments);
  }
  set("host", host_name());
  set("arch", system_names().machine);
  std::array<char, PATH_MAX> directory{};
  if (::getcwd(directory.data(), directory.size()) != nullptr) set("wdir", directory.data());
  set("mpi_initial_errhandler", "mpi_errors_are_fatal");
  set("mpi_memory_alloc_kinds", memory_kinds);
  if (engine != nullptr) set("maxprocs", text("{}", engine->place().size));
  return info;
}

}  // namespace belay::core
