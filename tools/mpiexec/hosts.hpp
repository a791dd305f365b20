// Host lists and host files, in the forms that Open MPI, MPICH and batch systems use.
#pragma once
#include <fcntl.h>
#include <strings.h>
#include <sys/utsname.h>
#include <algorithm>
#include <cctype>
#include <climits>
#include <string>
#include <string_view>
#include <vector>
#include "system.hpp"

namespace belay::launcher {

struct Host {
  std::string name;
  int slots = 1;

  bool operator==(const Host&) const = default;
};

// Ranks fill the slots in this order, and start again at the first host when all are taken.
using Hosts = std::vector<Host>;

inline int sum_of_ranks(int some, int more) {
  if (more > INT_MAX - some) throw Failure(exit_usage, "a job can have at most 2147483647 ranks.");
  return some + more;
}

// Another launcher will put it on ssh's command line, so it must not look like an option or hold shell
// syntax.
inline bool is_host_name(std::string_view name) {
  const auto allowed = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || std::string_view("-._@").find(letter) != std::string_view::npos;
  };
  return std::ranges::all_of(name, allowed) &&
         name.find_first_not_of("0123456789") != std::string_view::npos && std::isalnum(name[0]) != 0;
}

// `entry` is "a", "a:4", "a 4" or "a slots=4 max_slots=8". `origin` tells the user where it is.
inline void add_host(Hosts& hosts, std::string_view entry, const std::string& origin) {
  const Words words = split(entry, " \t:=");
  const auto refuse = [&] {
    throw Failure(exit_usage,
                  origin + ": " + excerpt(entry) + " is not one host. Write name, name:4 or name slots=4.");
  };
  if (words.empty() || !is_host_name(words[0]) || entry.find("::") != std::string_view::npos) refuse();
  int slots = 0, most = 0;
  for (size_t at = 1; at < words.size(); ++at) {
    const auto is = [&](const char* key) {
      return at + 1 < words.size() && strcasecmp(words[at].c_str(), key) == 0;
    };
    const bool limit = is("max_slots") || is("max-slots");
    if (limit || is("slots") || is("cpu")) {
      ++at;
    } else if (at > 1 || std::isalpha(static_cast<unsigned char>(words[at][0])) != 0) {
      refuse();
    }
    int& count = limit ? most : slots;
    if (count != 0) refuse();
    count = positive_number(origin + ": a count of slots", words[at]);
  }
  if (slots == 0) slots = std::max(most, 1);
  // Batch systems write a line for each slot.
  if (hosts.empty() || hosts.back().name != words[0]) hosts.push_back({words[0], 0});
  hosts.back().slots = sum_of_ranks(hosts.back().slots, slots);
}

inline void add_host_list(Hosts& hosts, std::string_view list) {
  const Words entries = split(list, ",");
  if (entries.empty()) throw Failure(exit_usage, "--hosts names no host.");
  for (const std::string& entry : entries) add_host(hosts, entry, "--hosts");
}

inline void add_host_lines(Hosts& hosts, std::string_view text, const std::string& file) {
  if (text.find('\0') != std::string_view::npos) {
    throw Failure(exit_usage, file + " is not plain text. If it is UTF-16, save it as UTF-8.");
  }
  if (constexpr std::string_view mark = "\xEF\xBB\xBF"; text.starts_with(mark))
    text.remove_prefix(mark.size());
  bool any = false;
  for (int number = 1; !text.empty(); ++number) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    text.remove_prefix(line.size());
    if (!text.empty()) text.remove_prefix(text.starts_with("\r\n") ? 2 : 1);
    const std::string_view entry = line.substr(0, line.find('#'));
    if (entry.find_first_not_of(" \t") == std::string_view::npos) continue;
    add_host(hosts, entry, file + ", line " + std::to_string(number));
    any = true;
  }
  if (!any) throw Failure(exit_usage, file + " names no host.");
}

inline void add_host_file(Hosts& hosts, const std::string& path) {
  const std::string action = "read the host file '" + path + "'";
  const Descriptor file(checked(open(path.c_str(), O_RDONLY | O_CLOEXEC), action));
  std::string text;
  char block[4096];
  // A null byte settles that it is no host file, however long it is.
  while (const ssize_t size = checked(read(file.number(), block, sizeof block), action)) {
    text.append(block, size);
    if (std::count(block, block + size, '\0') > 0) break;
  }
  add_host_lines(hosts, text, path);
}

// By name alone: asking a name server could stall the job.
inline bool is_this_host(const Host& host) {
  utsname names{};
  uname(&names);
  const std::string own = names.nodename;
  return std::ranges::any_of(
      Words{"localhost", "127.0.0.1", own, own.substr(0, own.find('.'))},
      [&](const std::string& name) { return strcasecmp(name.c_str(), host.name.c_str()) == 0; });
}

}  // namespace belay::launcher
