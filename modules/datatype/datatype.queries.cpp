// Datatype's questions, answered from its type map, and the named types.
module;
#include <array>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
module belay.datatype.datatype;
import belay.base.fail;
import belay.datatype.typemap;

namespace belay::core {
namespace {

// Each is made on first use, and never released.
constinit std::array<const TypeMap*, predefined_slots> named_types{};

[[gnu::noinline]] const TypeMap* make_named(Predefined id) { return new TypeMap(facts_of(id)); }

}  // namespace

const Datatype& predefined_type(Predefined id) {
  const TypeMap*& type = named_types[slot_of(id)];
  if (type == nullptr) [[unlikely]]
    type = make_named(id);
  return *type;
}

const Datatype& byte_type() { return predefined_type(Predefined::byte); }

void Datatype::commit() { static_cast<TypeMap*>(this)->compile_and_commit(); }

bool Datatype::predefined() const {
  const Combiner combiner = map_of(*this).combiner;
  return combiner == Combiner::named || (combiner >= Combiner::f90_real && combiner <= Combiner::f90_integer);
}

std::optional<Count> Datatype::elements_in(Bytes bytes) const {
  if (size_ == 0) return bytes == 0 ? std::optional<Count>(0) : std::nullopt;
  Count elements = 0;
  const auto rest = map_of(*this).walk_prefix(bytes, &TypeMap::size, [&](const TypeMap& type, Count copies) {
    elements += copies * type.elements();
  });
  return rest.amount == 0 ? std::optional(elements) : std::nullopt;
}

Bytes Datatype::bytes_of_elements(Count elements) const {
  if (size_ == 0) return 0;
  Bytes bytes = 0;
  map_of(*this).walk_prefix(elements, &TypeMap::elements, [&](const TypeMap& type, Count copies) {
    bytes = plus(bytes, times(copies, type.size()));
  });
  return bytes;
}

std::string Datatype::name() const {
  const TypeMap& map = map_of(*this);
  if (map.given_name) return *map.given_name;
  return std::string(map.combiner == Combiner::named ? facts_of(basic_).name : "");
}

void Datatype::set_name(std::string_view name) const {
  map_of(*this).given_name = std::make_unique<std::string>(name);
}

std::string Datatype::label() const {
  if (std::string given = name(); !given.empty()) return given;
  if (size_ == 0) return "an empty datatype";
  if (basic_ == Predefined::none) return "a struct of several types";
  return text("a datatype made of {}", facts_of(basic_).name);
}

}  // namespace belay::core
