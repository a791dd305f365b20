// Converting packed data to and from external32.
module;
#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <vector>
module belay.datatype.external;
import belay.base.fail;
import belay.datatype.typemap;

namespace belay::core {
namespace {

constexpr Bytes staging_size = 4 * kib;
using Scalar = std::array<std::byte, 16>;

// Calls visit(facts, scalars) for each stretch of one basic type, in packing order.
template <class Visit>
void for_each_stretch(const Data& data, Visit visit) {
  struct Pending {
    const TypeMap* type;
    Count copies;
    Count block = 0;
  };
  std::vector<Pending> stack{{&map_of(*data.type), data.count}};
  while (!stack.empty()) {
    auto& [type, copies, block] = stack.back();
    const Blocks& blocks = type->blocks();
    if (copies == 0 || type->size() == 0) {
      stack.pop_back();
    } else if (type->scalar()) {
      const TypeFacts& facts = facts_of(type->basic());
      visit(facts, copies * facts.scalars());
      stack.pop_back();
    } else if (blocks.old) {
      stack.back() = {blocks.old.get(), copies * (type->size() / blocks.old->size())};
    } else {
      const Pending member{&blocks.type_of(block), blocks.length_of(block)};
      if (++block == blocks.count) {
        block = 0;
        --copies;
      }
      stack.push_back(member);
    }
  }
}

// Calls convert(facts, offset, native) for pieces of the packed stream that each hold one basic type.
template <class Convert>
void for_each_piece(const Data& data, Convert convert) {
  std::array<std::byte, staging_size> staging;
  Bytes offset = 0;
  for_each_stretch(data, [&](const TypeFacts& facts, Count scalars) {
    while (scalars != 0) {
      const Count taken = std::min(scalars, staging_size / facts.width);
      convert(facts, offset, std::span(staging).first(taken * facts.width));
      offset += taken * facts.width;
      scalars -= taken;
    }
  });
}

void swap_order(const std::byte* from, Bytes width, std::byte* to) {
  if constexpr (std::endian::native == std::endian::little) {
    std::reverse_copy(from, from + width, to);
  } else {
    std::copy_n(from, width, to);
  }
}

// What widening a big-endian integer puts in front of it.
std::byte extension(const TypeFacts& facts, std::byte leading) {
  const bool negative = facts.encoding == Encoding::signed_integer && leading >= std::byte{0x80};
  return negative ? std::byte{0xff} : std::byte{0};
}

template <class From, class To>
void recode(std::byte* scalar) {
  From from;
  std::memcpy(&from, scalar, sizeof from);
  const auto to = static_cast<To>(from);
  std::memcpy(scalar, &to, sizeof to);
}

void encode(const TypeFacts& facts, std::byte* native, std::byte* external) {
  if (facts.encoding == Encoding::extended) recode<long double, Quad>(native);
  Scalar big{};
  swap_order(native, facts.width, big.data());
  const auto kept = big.begin() + (facts.width - facts.external_width);
  if (!std::all_of(big.begin(), kept,
                   [&](std::byte dropped) { return dropped == extension(facts, *kept); })) {
    fail(ErrorClass::conversion,
         "A value of {} does not fit in the {} bytes that external32 gives that type. Use a type of "
         "fixed width, such as MPI_INT64_T.",
         facts.name, int{facts.external_width});
  }
  std::copy_n(kept, facts.external_width, external);
}

void decode(const TypeFacts& facts, const std::byte* external, std::byte* native) {
  Scalar big;
  big.fill(extension(facts, *external));
  std::copy_n(external, facts.external_width, big.begin() + (facts.width - facts.external_width));
  swap_order(big.data(), facts.width, native);
  if (facts.encoding == Encoding::extended) recode<Quad, long double>(native);
}

template <class Word>
void swap_words(const std::byte* from, std::byte* to, std::size_t size) {
  for (std::size_t at = 0; at < size; at += sizeof(Word)) {
    Word word;
    std::memcpy(&word, from + at, sizeof word);
    if constexpr (std::endian::native == std::endian::little) {
      word = __builtin_bswap64(word) >> (64 - 8 * sizeof word);
    }
    std::memcpy(to + at, &word, sizeof word);
  }
}

// The short cut for types that differ from external32 only in byte order. False for any other.
bool swap_all(const TypeFacts& facts, const std::byte* from, std::byte* to, std::size_t size) {
  switch (facts.width == facts.external_width ? facts.width : 0) {
    case 1: std::memcpy(to, from, size); break;
    case 2: swap_words<std::uint16_t>(from, to, size); break;
    case 4: swap_words<std::uint32_t>(from, to, size); break;
    case 8: swap_words<std::uint64_t>(from, to, size); break;
    default: return false;
  }
  return true;
}

}  // namespace

Bytes external_size(const Datatype& type, Count count) { return times(count, map_of(type).external_size()); }

void pack_external(Data data, std::span<std::byte> out) {
  std::byte* external = out.data();
  for_each_piece(data, [&](const TypeFacts& facts, Bytes offset, std::span<std::byte> native) {
    data.pack(offset, native);
    const std::size_t scalars = native.size() / facts.width;
    if (!swap_all(facts, native.data(), external, native.size())) {
      for (std::size_t at = 0; at < scalars; ++at) {
        encode(facts, &native[at * facts.width], external + at * facts.external_width);
      }
    }
    external += scalars * facts.external_width;
  });
}

void unpack_external(Data data, std::span<const std::byte> in) {
  const std::byte* external = in.data();
  for_each_piece(data, [&](const TypeFacts& facts, Bytes offset, std::span<std::byte> native) {
    const std::size_t scalars = native.size() / facts.width;
    if (!swap_all(facts, external, native.data(), native.size())) {
      for (std::size_t at = 0; at < scalars; ++at) {
        decode(facts, external + at * facts.external_width, &native[at * facts.width]);
      }
    }
    external += scalars * facts.external_width;
    data.unpack(offset, native);
  });
}

}  // namespace belay::core
