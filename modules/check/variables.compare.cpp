// Optimised code gives variables one place in turn, so several may hold an address. A buffer passes if it
// suits any of them, and whatever the debug information leaves open passes too.
module;
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>
module belay.check.variables;
import belay.base.fail;
import belay.check.scopes;
import belay.datatype.typemap;

namespace belay::core {
namespace {

struct Scalar {
  Bytes displacement;
  const TypeFacts* facts;
};

// A mistake in a type shows in its first few.
void list_scalars(const TypeMap& type, Bytes displacement, int depth, std::vector<Scalar>& scalars) {
  constexpr Count most = 64;
  if (type.scalar()) return scalars.push_back({displacement, &facts_of(type.basic())});
  if (type.size() == 0 || depth > most) return;
  const Composition& blocks = type.blocks();
  for (Count block = 0; block < blocks.count && block < most; ++block) {
    const TypeMap& inner = blocks.type_of(block);
    for (Count index = 0; index < blocks.length_of(block) && index < most && std::ssize(scalars) < most;
         ++index)
      list_scalars(inner, displacement + blocks.displacement_of(block) + index * inner.extent(), depth + 1,
                   scalars);
  }
}

// Displacements in bytes may be the distances between separate variables.
bool within_one_variable(const TypeMap* type) {
  using enum Combiner;
  for (; type->combiner != named; type = type->blocks().old.get()) {
    const Combiner made_by = type->combiner;
    if (made_by != dup && made_by != contiguous && made_by != vector) return false;
  }
  return true;
}

// 0 if it is not fixed.
Bytes size_of(Dwarf_Die type) {
  Dwarf_Word size = 0;
  return libdw().aggregate_size(&type, &size) == 0 ? static_cast<Bytes>(size) : 0;
}

bool agree(std::uint64_t encoding, Bytes width, const TypeFacts& facts) {
  const bool real = facts.encoding == Encoding::ieee || facts.encoding == Encoding::extended;
  if (width != facts.width || real != (encoding == DW_ATE_float || encoding == DW_ATE_complex_float))
    return false;
  if (facts.family == Family::logical || facts.family == Family::text) return true;
  return encoding != (facts.encoding == Encoding::signed_integer ? DW_ATE_unsigned : DW_ATE_signed);
}

std::string clash_in(Dwarf_Die type, Bytes offset, const TypeFacts& facts);

std::string clash_in_members(Dwarf_Die type, Bytes offset, const TypeFacts& facts) {
  std::string clash = "padding";
  for_each_child(type, [&](Dwarf_Die member) {
    const int tag = libdw().tag(&member);
    if (tag != DW_TAG_member && tag != DW_TAG_inheritance) return;
    const std::optional<Dwarf_Die> inner = type_of(member);
    const std::optional<std::uint64_t> start = number_in(member, DW_AT_data_member_location);
    const Bytes size = inner && start ? size_of(*inner) : 0;
    const Bytes inside = offset - static_cast<Bytes>(start.value_or(0));
    if (size == 0) {
      if (clash == "padding") clash.clear();
    } else if (inside >= 0 && inside < size) {
      clash = size == 1 ? "a single byte" : clash_in(*inner, inside, facts);
    }
  });
  return clash;
}

// What `type` has at `offset`, unless that may be a number with these facts. Characters serve as raw storage.
std::string clash_in(Dwarf_Die type, Bytes offset, const TypeFacts& facts) {
  const int tag = libdw().tag(&type);
  if (tag == DW_TAG_structure_type || tag == DW_TAG_class_type) return clash_in_members(type, offset, facts);
  if (tag == DW_TAG_array_type) {
    const std::optional<Dwarf_Die> element = type_of(type);
    return element && size_of(*element) > 0 ? clash_in(*element, offset % size_of(*element), facts) : "";
  }
  if (tag != DW_TAG_base_type || size_of(type) <= 1) return "";
  const std::uint64_t encoding = number_in(type, DW_AT_encoding).value_or(0);
  const Bytes width = size_of(type) / (encoding == DW_ATE_complex_float ? 2 : 1);
  if (offset % width == 0 && agree(encoding, width, facts)) return "";
  const char* name = libdw().diename(&type);
  return text("{}{}", offset % width == 0 ? "" : "the middle of ", name != nullptr ? name : "another type");
}

// Memory of a known type, in which a buffer starts.
struct Holder {
  std::string name;
  Dwarf_Die type;
  Bytes offset;
  bool bounded;  // false behind a pointer, which may point into an array
};

std::string clash_with(const Holder& holder, const std::vector<Scalar>& scalars) {
  Dwarf_Die type = holder.type;
  const Bytes size = size_of(type);
  const bool repeats = !holder.bounded && libdw().tag(&type) == DW_TAG_base_type;
  for (const auto [displacement, facts] : scalars) {
    const Bytes offset = holder.offset + displacement;
    if (facts->width == 1 || offset < 0 || (offset >= size && !repeats)) continue;
    if (const std::string found = clash_in(type, offset % size, *facts); !found.empty()) {
      return text(
          "{} has {} at byte {}, but the datatype says {}.\n"
          "Give the datatype of the buffer's elements, or MPI_BYTE to copy raw bytes.",
          holder.name, found, offset, facts->name);
    }
  }
  return "";
}

[[gnu::no_sanitize_address]] std::uintptr_t pointer_in(const Variable& variable) {
  return *reinterpret_cast<const std::uintptr_t*>(variable.address);
}

std::vector<Holder> holders_of(std::uintptr_t address) {
  std::vector<Holder> holders;
  std::vector<Holder> pointers;
  for (Variable& variable : variables_in_scope()) {
    if (const auto offset = static_cast<Bytes>(address - variable.address);
        offset >= 0 && offset < size_of(variable.type)) {
      holders.push_back({text("The variable {}", variable.name), variable.type, offset, true});
    } else if (libdw().tag(&variable.type) == DW_TAG_pointer_type && pointer_in(variable) == address) {
      if (const std::optional<Dwarf_Die> target = type_of(variable.type); target && size_of(*target) > 0)
        pointers.push_back({text("The memory that {} points to", variable.name), *target, 0, false});
    }
  }
  return holders.empty() ? pointers : holders;
}

}  // namespace

std::string compare_with_variable(const Data& data) {
  const std::vector<Holder> holders = holders_of(reinterpret_cast<std::uintptr_t>(data.base));
  if (holders.empty()) return "";
  std::vector<Scalar> scalars;
  list_scalars(map_of(*data.type), 0, 0, scalars);
  const Footprint touched = footprint(*data.type, data.count);
  const Holder* overrun = nullptr;
  std::string clash;
  for (const Holder& holder : holders) {
    const Bytes first = holder.offset + touched.first;
    if (std::string words = clash_with(holder, scalars); !words.empty()) {
      clash = std::move(words);
    } else if (holder.bounded && within_one_variable(&map_of(*data.type)) &&
               (first < 0 || first + touched.size > size_of(holder.type))) {
      overrun = &holder;
    } else {
      return "";
    }
  }
  if (overrun == nullptr) return clash;
  fail(ErrorClass::buffer,
       "{} has {} bytes, but {} x {} take {}{}.\nGive a smaller count or a larger buffer.", overrun->name,
       size_of(overrun->type), data.count, data.type->label(), touched.size,
       overrun->offset != 0 ? text(", from byte {}", overrun->offset) : "");
}

}  // namespace belay::core
