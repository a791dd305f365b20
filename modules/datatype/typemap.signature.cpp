// Signatures, and the rule for which may be received as which.
//
// Every packed byte has a class: that of the scalar it belongs to, by kind and width. Bytes and
// characters are of the loose class, which matches all. A type's hash is the power series of the
// classes c[i] of its endless repetition, (1 - x) * sum(c[i] * x^i), evaluated modulo a prime. So
// the hash is the same for any count and any way of building one sequence, and a receiver can
// compute it for any prefix of its own type.
module;
#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>
#include <string_view>
module belay.datatype.typemap;

namespace belay::core {
namespace {

// A signature is a basic type's value, or one of these flags and 29 bits.
constexpr std::uint32_t hashed = 1U << 31;        // the hash
constexpr std::uint32_t partly_loose = 1U << 30;  // the set of classes: order means little beside a wildcard
constexpr std::uint32_t payload = (1U << 29) - 1;

constexpr std::uint32_t loose = 1;  // as a set of classes

constexpr std::uint64_t prime = (1U << 29) - 3;
constexpr std::uint64_t x = 0x0b3c'5a97;

std::uint64_t raised(std::uint64_t base, std::uint64_t exponent) {
  std::uint64_t result = 1;
  for (exponent %= prime - 1; exponent != 0; exponent >>= 1, base = base * base % prime) {
    if ((exponent & 1) != 0) result = result * base % prime;
  }
  return result;
}

// Under --check only bytes are loose, and the hash is of each byte's named type, not of its class.
bool exact = false;

// A fixed-width integer is a C type by another name, and so are C++'s bool and complex numbers.
Predefined original_of(const TypeFacts& facts) {
  if (!facts.name.ends_with("_T") && !facts.name.starts_with("MPI_CXX")) return facts.id;
  return std::ranges::find_if(predefined_types(),
                              [&](const TypeFacts& other) {
                                return other.id != Predefined::char_ && other.family == facts.family &&
                                       other.encoding == facts.encoding && other.width == facts.width;
                              })
      ->id;
}

// A complex number has the class of its parts, and a logical that of an integer.
int class_of(const TypeFacts& facts) {
  constexpr int widths = 5;
  if (facts.id == Predefined::byte || facts.id == Predefined::packed) return 0;
  if (facts.width == 1 && facts.family != Family::logical && !exact) return 0;
  if (facts.encoding == Encoding::extended) return 2 * widths + 1;
  return std::bit_width(facts.width) + (facts.encoding == Encoding::ieee ? widths : 0);
}

bool subset(std::uint32_t part, std::uint32_t whole) { return (part & ~whole & ~loose) == 0; }

}  // namespace

// The series of a finite stretch of data.
class Digest {
 public:
  void append(const TypeMap& type, Bytes bytes) {
    if (bytes == 0) return;
    const std::uint64_t next = power_ * raised(x, bytes) % prime;
    sum_ = (sum_ + type.hash_ * (power_ + prime - next)) % prime;
    power_ = next;
    classes_ |= type.classes_;
  }

  // For the rare length where x^length is 1, there is no hash, and the data passes for loose.
  [[nodiscard]] std::uint32_t classes() const { return power_ == 1 ? classes_ | loose : classes_; }
  [[nodiscard]] std::uint32_t hash() const { return sum_ * raised(divisor(), prime - 2) % prime; }
  [[nodiscard]] bool has_hash(std::uint32_t hash) const { return hash * divisor() % prime == sum_; }

 private:
  [[nodiscard]] std::uint64_t divisor() const { return (1 + prime - power_) % prime; }

  std::uint64_t sum_ = 0;
  std::uint64_t power_ = 1;  // x^length
  std::uint32_t classes_ = 0;
};

void TypeMap::sign() {
  if (size_ == 0) return;
  if (scalar()) {
    hash_ = class_of(facts_of(basic_));
    classes_ = 1U << hash_;
    if (exact) hash_ = slot_of(original_of(facts_of(basic_)));
  } else if (blocks_.old) {
    hash_ = blocks_.old->hash_;
    classes_ = blocks_.old->classes_;
  } else {
    Digest digest;
    for (Count block = 0; block < blocks_.count; ++block) {
      digest.append(blocks_.type_of(block), blocks_.length_of(block) * blocks_.type_of(block).size());
    }
    classes_ = digest.classes();
    if ((classes_ & loose) == 0) hash_ = digest.hash();  // it is slow, and no use beside a wildcard
  }
  const std::uint32_t mixed = (classes_ & loose) != 0 ? partly_loose | classes_ : hashed | hash_;
  signature_ = Signature{basic_ != Predefined::none ? static_cast<std::uint32_t>(basic_) : mixed};
}

void TypeMap::sign_exactly() {
  exact = true;
  for (const TypeFacts& facts : predefined_types())
    const_cast<TypeMap&>(map_of(predefined_type(facts.id))).sign();
}

bool TypeMap::accepts(Signature sent, Bytes sent_bytes) const {
  if (classes_ == loose || size_ == 0 || sent_bytes == 0) return true;
  const auto bits = static_cast<std::uint32_t>(sent);
  std::uint32_t sent_hash = bits & payload;
  std::uint32_t sent_classes = (bits & partly_loose) != 0 ? bits & payload : ~loose;
  if ((bits & (hashed | partly_loose)) == 0) {
    const auto id = static_cast<Predefined>(bits);
    if (find_facts(id) == nullptr) return true;
    const TypeMap& basic = map_of(predefined_type(id));
    // Characters may stand for the bytes of numbers, but not for part of one that is then scattered.
    if (basic.classes_ == loose) {
      return dense() || id == Predefined::byte || id == Predefined::packed ||
             elements_in(sent_bytes).has_value();
    }
    if (basic.hash_ == hash_ && basic.classes_ == classes_) return true;
    sent_hash = basic.hash_;
    sent_classes = basic.classes_;
  }

  Digest mine;
  const auto [scalar, rest] = walk_prefix(sent_bytes, &TypeMap::size, [&](const TypeMap& type, Count copies) {
    mine.append(type, copies * type.size());
  });
  if (scalar != nullptr) mine.append(*scalar, rest);

  const bool mine_loose = (mine.classes() & loose) != 0;
  if ((sent_classes & loose) != 0) return mine_loose || subset(sent_classes, mine.classes());
  return mine_loose ? subset(mine.classes(), sent_classes) : mine.has_hash(sent_hash);
}

}  // namespace belay::core
