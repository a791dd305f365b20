// From an address to a file and line.
module;
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>
module belay.base.site;
import belay.base.dwarf;
import belay.base.fail;

namespace belay::core {
namespace {

struct Line {
  const char* file;
  std::uint64_t number;
};

// Adds the lines from which the code at `offset` was inlined, innermost first.
void add_inlined_calls(Dwarf_Die scope, std::uint64_t offset, Dwarf_Files* files, std::vector<Line>& lines) {
  for_each_child(scope, [&](Dwarf_Die inner) {
    const int tag = libdw().tag(&inner);
    if (tag != DW_TAG_namespace && libdw().haspc(&inner, offset) != 1) return;
    add_inlined_calls(inner, offset, files, lines);
    if (tag != DW_TAG_inlined_subroutine) return;
    lines.push_back({libdw().filesrc(files, number_in(inner, DW_AT_call_file).value_or(0), nullptr, nullptr),
                     number_in(inner, DW_AT_call_line).value_or(0)});
  });
}

std::vector<Line> lines_at(Dwarf_Die unit, std::uint64_t offset) {
  Dwarf_Line* row = libdw().getsrc_die(&unit, offset);
  int number = 0;
  Dwarf_Files* files = nullptr;
  if (libdw().lineno(row, &number) != 0 || libdw().getsrcfiles(&unit, &files, nullptr) != 0) return {};
  std::vector<Line> lines{{libdw().linesrc(row, nullptr, nullptr), static_cast<std::uint64_t>(number)}};
  add_inlined_calls(unit, offset, files, lines);
  return lines;
}

bool by_user(std::string_view file) {
  return file.find("modules/api/") == std::string_view::npos &&
         file.find("/include/c++/") == std::string_view::npos;
}

}  // namespace

std::string Site::where() const {
  for (const std::uint64_t offset : offsets) {
    const std::optional<Dwarf_Die> unit = offset != 0 ? unit_at(file.data(), offset) : std::nullopt;
    if (!unit) break;
    for (const Line& line : lines_at(*unit, offset)) {
      if (line.file == nullptr || line.number == 0 || !by_user(line.file)) continue;
      const std::string_view path = line.file;
      return text(" at {}:{}", path.substr(path.rfind('/') + 1), line.number);
    }
  }
  return "";
}

}  // namespace belay::core
