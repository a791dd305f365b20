// Telling every rank which processes share a host. The first process of each host lists them, and the first
// that no list has named so far must have made the next. So a rank reads a list for each host, and never
// needs a value of each rank.
module;
#include <algorithm>
#include <cstddef>
#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <vector>
module belay.job.job;
import belay.base.fail;

namespace belay::core {
namespace {

// A list is cut into values of this many processes.
constexpr std::size_t per_value = Job::longest_value / sizeof(Process);
constexpr Process end_of_list{-1};

std::string key_at(std::size_t first) { return text("members-{}", first / per_value); }

void put_list(Job& job, std::span<const Process> members) {
  std::vector<Process> list(members.begin(), members.end());
  list.push_back(end_of_list);
  for (std::size_t first = 0; first < list.size(); first += per_value) {
    const std::size_t count = std::min(per_value, list.size() - first);
    job.put(key_at(first), {reinterpret_cast<const char*>(&list[first]), count * sizeof(Process)});
  }
}

[[noreturn]] void fail_for_list_of(Process owner) {
  fail(ErrorClass::other, "The launcher garbled the list of the ranks on the host of rank {}.",
       world_rank(owner));
}

std::vector<Process> get_list(Job& job, Process owner) {
  std::vector<Process> list;
  while (list.empty() || list.back() != end_of_list) {
    const std::size_t first = list.size();
    const std::string value = job.get(owner, key_at(first));
    if (first % per_value != 0 || value.empty() || value.size() % sizeof(Process) != 0)
      fail_for_list_of(owner);
    list.resize(first + value.size() / sizeof(Process));
    std::memcpy(&list[first], value.data(), value.size());
  }
  list.pop_back();
  return list;
}

}  // namespace

void Job::learn_hosts(std::span<const Process> on_this_host) {
  if (on_this_host.front() == place_.self) put_list(*this, on_this_host);
  barrier();
  hosts_.assign(place_.size, undefined);
  for (int first = 0; first < place_.size; ++first) {
    if (hosts_[first] != undefined) continue;
    hosts_[first] = first;
    for (const Process member : get_list(*this, Process{first})) {
      if (index_of(member) >= hosts_.size()) fail_for_list_of(Process{first});
      hosts_[index_of(member)] = first;
    }
  }
  place_.hosts = hosts_;
}

}  // namespace belay::core
