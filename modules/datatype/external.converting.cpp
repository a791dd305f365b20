// Converting packed data to and from external32, a scalar at a time.
module;
#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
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

}  // namespace

Bytes external_size(const Datatype& type, Count count) { return times(count, map_of(type).external_size()); }

void pack_external(Data data, std::span<std::byte> out) {
  std::byte* external = out.data();
  for_each_piece(data, [&](const TypeFacts& facts, Bytes offset, std::span<std::byte> native) {
    data.pack(offset, native);
    for (std::size_t at = 0; at < native.size(); at += facts.width, external += facts.external_width) {
      encode(facts, &native[at], external);
    }
  });
}

void unpack_external(Data data, std::span<const std::byte> in) {
  const std::byte* external = in.data();
  for_each_piece(data, [&](const TypeFacts& facts, Bytes offset, std::span<std::byte> native) {
    for (std::size_t at = 0; at < native.size(); at += facts.width, external += facts.external_width) {
      decode(facts, external, &native[at]);
    }
    data.unpack(offset, native);
  });
}

}  // namespace belay::core
