// Asking the operating system about this process.
module;
#include <sys/utsname.h>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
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

void set_if_it_fits(Info& info, std::string_view key, std::string_view value) {
  if (value.size() <= Info::longest_value) info.set(key, value);
}

Ref<Info> place_info() {
  auto info = make<Info>();
  if (const char* ranks = std::getenv("PMI_SIZE")) set_if_it_fits(*info, "maxprocs", ranks);
  info->set("host", host_name());
  info->set("arch", system_names().machine);
  std::error_code unknown;
  const std::string folder = std::filesystem::current_path(unknown);
  if (!unknown) set_if_it_fits(*info, "wdir", folder);
  info->set("mpi_initial_errhandler", "mpi_errors_are_fatal");
  info->set("mpi_memory_alloc_kinds", memory_kinds);
  return info;
}

}  // namespace

std::string host_name() { return system_names().nodename; }

std::vector<std::string> own_command_line() {
  std::vector<std::string> words;
  std::ifstream file("/proc/self/cmdline");
  for (std::string word; std::getline(file, word, '\0');) words.push_back(word);
  return words;
}

Ref<Info> launch_info(std::span<const std::string> command_line) {
  auto info = make<Info>();
  if (!command_line.empty()) {
    set_if_it_fits(*info, "command", command_line.front());
    std::string arguments;
    for (const std::string& word : command_line.subspan(1)) arguments += " " + word;
    if (!arguments.empty()) set_if_it_fits(*info, "argv", arguments.substr(1));
  }
  static const Info* const rest = place_info().detach();
  info->merge(*rest);
  return info;
}

}  // namespace belay::core
