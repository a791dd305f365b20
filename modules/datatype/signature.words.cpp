// Signatures in words.
module;
#include <cstdint>
#include <string>
module belay.datatype.signature;
import belay.base.fail;
import belay.datatype.datatype;

namespace belay::core {

std::string describe(Signature signature, Bytes bytes) {
  if (signature == Signature::any) return text("{} bytes", bytes);
  const auto id = static_cast<Predefined>(signature);
  const bool basic = static_cast<std::uint32_t>(id) == static_cast<std::uint32_t>(signature);
  const TypeFacts* facts = basic ? find_facts(id) : nullptr;
  if (facts == nullptr) return text("{} bytes of a struct of several types", bytes);
  return text("{} x {}", bytes / predefined_type(id).size(), facts->name);
}

}  // namespace belay::core
