// Finding the variables of the functions on this thread's stack. Only those that have one place in memory for
// their whole life are found, which those whose address is taken usually have.
module;
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <utility>
#include <vector>
export module belay.check.scopes;
export import belay.base.dwarf;
import belay.base.site;

namespace belay::core {

export struct Variable {
  const char* name;
  Dwarf_Die type;
  std::uintptr_t address;  // from its anchor, until it is placed
};

// Without typedefs and qualifiers. Nothing for void.
export std::optional<Dwarf_Die> type_of(Dwarf_Die entry) {
  Dwarf_Attribute attribute{};
  Dwarf_Die type{};
  if (libdw().formref_die(libdw().attr_integrate(&entry, DW_AT_type, &attribute), &type) == nullptr ||
      libdw().peel_type(&type, &type) != 0)
    return std::nullopt;
  return type;
}

enum class Anchor { unknown, binary, frame_start, frame_pointer, stack_pointer };

struct Anchored {
  Anchor anchor;
  Variable variable;
};

Anchor register_anchor(int number) {
  if (number == frame_register) return Anchor::frame_pointer;
  return number == stack_register ? Anchor::stack_pointer : Anchor::unknown;
}

// Null unless the attribute is a single operation.
const Dwarf_Op* operation_in(Dwarf_Die entry, unsigned name, Dwarf_Attribute& attribute) {
  Dwarf_Op* operations = nullptr;
  std::size_t count = 0;
  const bool found = libdw().attr_integrate(&entry, name, &attribute) != nullptr &&
                     libdw().getlocation(&attribute, &operations, &count) == 0;
  return found && count == 1 ? operations : nullptr;
}

// The variables of one compilation unit, which is read once.
class Unit {
 public:
  explicit Unit(Dwarf_Die unit) { read(unit, Anchor::unknown); }

  std::vector<Anchored> locals_at(std::uint64_t offset) {
    std::vector<Anchored> found;
    for (auto& [scope, variables] : scopes_) {
      if (libdw().haspc(&scope, offset) == 1) found.insert(found.end(), variables.begin(), variables.end());
    }
    return found;
  }

  std::vector<Anchored> statics;

 private:
  // A common block is passed over, since programs send several of its variables as one.
  void read(Dwarf_Die scope, Anchor frame_base) {
    std::vector<Anchored> locals;
    for_each_child(scope, [&](Dwarf_Die entry) {
      switch (libdw().tag(&entry)) {
        case DW_TAG_subprogram: return read(entry, frame_base_of(entry));
        case DW_TAG_lexical_block:
        case DW_TAG_inlined_subroutine:
        case DW_TAG_namespace:
        case DW_TAG_module: return read(entry, frame_base);
        case DW_TAG_variable:
        case DW_TAG_formal_parameter:
          if (const Anchored found = locate(entry, frame_base); found.anchor != Anchor::unknown)
            (found.anchor == Anchor::binary ? statics : locals).push_back(found);
          break;
        default: break;
      }
    });
    if (!locals.empty()) scopes_.emplace_back(scope, std::move(locals));
  }

  static Anchor frame_base_of(Dwarf_Die function) {
    Dwarf_Attribute attribute{};
    const Dwarf_Op* base = operation_in(function, DW_AT_frame_base, attribute);
    if (base == nullptr) return Anchor::unknown;
    return base->atom == DW_OP_call_frame_cfa ? Anchor::frame_start
                                              : register_anchor(base->atom - DW_OP_reg0);
  }

  static Anchored locate(Dwarf_Die entry, Anchor frame_base) {
    Dwarf_Attribute attribute{};
    const Dwarf_Op* place = operation_in(entry, DW_AT_location, attribute);
    const std::optional<Dwarf_Die> type = type_of(entry);
    const char* name = libdw().diename(&entry);
    if (place == nullptr || !type || name == nullptr) return {};
    Dwarf_Attribute indexed{};
    Dwarf_Addr address = place->number;
    if (place->atom == DW_OP_addr ||
        (place->atom == DW_OP_addrx && libdw().getlocation_attr(&attribute, place, &indexed) == 0 &&
         libdw().formaddr(&indexed, &address) == 0)) {
      // The linker leaves 0 for a variable that it has dropped.
      return {address != 0 ? Anchor::binary : Anchor::unknown, {name, *type, address}};
    }
    return {place->atom == DW_OP_fbreg ? frame_base : register_anchor(place->atom - DW_OP_breg0),
            {name, *type, address}};
  }

  std::vector<std::pair<Dwarf_Die, std::vector<Anchored>>> scopes_;
};

struct Visible {
  std::uintptr_t bias = 0;
  const Unit* unit = nullptr;
  std::vector<Anchored> locals;
};

const Visible& visible_at(std::uintptr_t code) {
  static auto& units = *new std::map<const void*, Unit>;
  static auto& known = *new std::map<std::uintptr_t, Visible>;
  const auto [entry, fresh] = known.try_emplace(code);
  if (!fresh) return entry->second;
  const Binary binary = binary_at(code);
  if (const std::optional<Dwarf_Die> found = unit_at(binary.file, code - binary.bias)) {
    Unit& unit = units.try_emplace(found->addr, *found).first->second;
    entry->second = {binary.bias, &unit, unit.locals_at(code - binary.bias)};
  }
  return entry->second;
}

// The locals of the callers, and the static variables of their source files. Callers hold the lock.
export std::vector<Variable> variables_in_scope() {
  constexpr std::size_t most_frames = 32;
  std::vector<Variable> found;
  const Unit* last = nullptr;
  for (const StackFrame& frame : user_frames(most_frames)) {
    const Visible& visible = visible_at(frame.code);
    if (visible.unit == nullptr || frame.start == 0) continue;
    const auto place = [&](std::span<const Anchored> variables) {
      for (auto [anchor, variable] : variables) {
        variable.address += anchor == Anchor::binary          ? visible.bias
                            : anchor == Anchor::frame_start   ? frame.start
                            : anchor == Anchor::frame_pointer ? frame.frame_pointer
                                                              : frame.stack_pointer;
        found.push_back(variable);
      }
    };
    place(visible.locals);
    if (std::exchange(last, visible.unit) != visible.unit) place(visible.unit->statics);
  }
  return found;
}

}  // namespace belay::core
