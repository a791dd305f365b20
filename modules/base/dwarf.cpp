// The debug information of the program and its libraries, as elfutils' libdw reads it. libdw is loaded
// when it is first needed. Without it no file has any, and reports lack their lines.
module;
#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
export module belay.base.dwarf;
import belay.base.error;
import belay.base.library;

export namespace belay::core {

struct Libdw {
  Library library{"libdw.so.1", "libdw1"};

  template <class Function>
  Function* find(const char* name) const {
    Function* function = nullptr;
    library.find(function, name);
    return function;
  }
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member
#define BELAY_DWARF(name) decltype(::dwarf_##name)* name = find<decltype(::dwarf_##name)>("dwarf_" #name)
  BELAY_DWARF(aggregate_size);
  BELAY_DWARF(attr_integrate);
  BELAY_DWARF(begin);
  BELAY_DWARF(child);
  BELAY_DWARF(diename);
  BELAY_DWARF(filesrc);
  BELAY_DWARF(formaddr);
  BELAY_DWARF(formref_die);
  BELAY_DWARF(formudata);
  BELAY_DWARF(get_units);
  BELAY_DWARF(getlocation);
  BELAY_DWARF(getlocation_attr);
  BELAY_DWARF(getsrc_die);
  BELAY_DWARF(getsrcfiles);
  BELAY_DWARF(haspc);
  BELAY_DWARF(lineno);
  BELAY_DWARF(linesrc);
  BELAY_DWARF(peel_type);
  BELAY_DWARF(siblingof);
  BELAY_DWARF(tag);
#undef BELAY_DWARF
};

// Only for a caller that has been given a unit.
const Libdw& libdw() {
  static const Libdw& loaded = *new Libdw;
  return loaded;
}

// The compilation unit that holds the code at `offset` in `file`. A file stays open once it has been read.
std::optional<Dwarf_Die> unit_at(const std::string& file, std::uint64_t offset) {
  static auto& files = *new std::map<std::string, Dwarf*>;
  const auto [entry, fresh] = files.try_emplace(file);
  try {
    if (fresh) entry->second = libdw().begin(::open(file.c_str(), O_RDONLY | O_CLOEXEC), DWARF_C_READ);
  } catch (const Error&) {
    return std::nullopt;
  }
  if (entry->second == nullptr) return std::nullopt;
  // Clang writes no index of addresses.
  Dwarf_Die unit{};
  for (Dwarf_CU* next = nullptr;
       libdw().get_units(entry->second, next, &next, nullptr, nullptr, &unit, nullptr) == 0;) {
    if (libdw().haspc(&unit, offset) == 1) return unit;
  }
  return std::nullopt;
}

template <class Visit>
void for_each_child(Dwarf_Die parent, Visit visit) {
  Dwarf_Die child{};
  for (int last = libdw().child(&parent, &child); last == 0; last = libdw().siblingof(&child, &child))
    visit(child);
}

// The value of an attribute that is a constant.
std::optional<std::uint64_t> number_in(Dwarf_Die entry, unsigned name) {
  Dwarf_Attribute attribute{};
  Dwarf_Word value = 0;
  if (libdw().formudata(libdw().attr_integrate(&entry, name, &attribute), &value) != 0) return std::nullopt;
  return value;
}

}  // namespace belay::core
