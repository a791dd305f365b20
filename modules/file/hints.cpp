// The hints that Belay takes for a file. Any other key, and any value that makes no sense, is dropped.
module;
#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
export module belay.file.hints;
export import belay.base.quantities;
export import belay.comm.info;
import belay.base.fail;
import belay.base.number;
import belay.comm.surroundings;

export namespace belay::core {

struct FileHints {
  // With its marks it stays in the second-level cache, and it dwarfs the cost of a round's messages.
  Bytes section = 512 * kib;
  // A rank may have a section's worth of data in flight to each, so this bounds its memory.
  Bytes aggregators = 32;
  Bytes permissions = 0666;
  bool merging = true;

  void take(const Info& given);
  [[nodiscard]] Ref<Info> in_use(std::string_view name) const;
};

}  // namespace belay::core

namespace belay::core {

void FileHints::take(const Info& given) {
  const auto number = [&](std::string_view key, Bytes& hint, Bytes least, Bytes most, int base = 10) {
    const auto value = whole_number<Bytes>(given.get(key).value_or(""), base);
    if (value && *value >= least) hint = std::min(*value, most);
  };
  number("cb_buffer_size", section, 1, 1024 * mib);
  number("cb_nodes", aggregators, 1, mib);
  number("file_perm", permissions, 0, 07777, 8);
  if (const auto value = given.get("collective_buffering"); value == "true" || value == "false")
    merging = value == "true";
}

Ref<Info> FileHints::in_use(std::string_view name) const {
  auto hints = make<Info>();
  hints->set("cb_buffer_size", text("{}", section));
  hints->set("cb_nodes", text("{}", aggregators));
  hints->set("collective_buffering", merging ? "true" : "false");
  hints->set("file_perm", text("{:04o}", permissions));
  hints->set("mpi_memory_alloc_kinds", memory_kinds);
  if (name.size() <= Info::longest_value) hints->set("filename", name);
  return hints;
}

}  // namespace belay::core
