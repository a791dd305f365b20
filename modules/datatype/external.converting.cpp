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

void ExternalStream::find_stretch() {
  while (scalars_ == 0) {
    auto& [next, copies, block] = pending_.back();
    const TypeMap& type = map_of(*next);
    const Composition& blocks = type.blocks();
    if (copies == 0 || type.size() == 0) {
      pending_.pop_back();
    } else if (type.scalar()) {
      facts_ = &facts_of(type.basic());
      scalars_ = copies * facts_->scalars();
      pending_.pop_back();
    } else if (blocks.old) {
      pending_.back() = {blocks.old.get(), copies * (type.size() / blocks.old->size())};
    } else {
      const Pending member{&blocks.type_of(block), blocks.length_of(block)};
      if (++block == blocks.count) {
        block = 0;
        --copies;
      }
      pending_.push_back(member);
    }
  }
}

// How many to convert at once in `size` external bytes. With 0, the next must be torn.
Count ExternalStream::whole_scalars_in(Bytes size) const {
  if (torn_done_ > 0) return 0;
  return std::min({scalars_, size / facts_->external_width, staging_size / facts_->width});
}

void ExternalStream::encode_next(Count scalars, std::byte* external) const {
  std::array<std::byte, staging_size> staging;
  const auto native = std::span(staging).first(scalars * facts_->width);
  data_.pack(converted_, native);
  if (swap_all(*facts_, native.data(), external, native.size())) return;
  for (Count at = 0; at < scalars; ++at)
    encode(*facts_, &native[at * facts_->width], external + at * facts_->external_width);
}

void ExternalStream::decode_next(Count scalars, const std::byte* external) const {
  std::array<std::byte, staging_size> staging;
  const auto native = std::span(staging).first(scalars * facts_->width);
  if (!swap_all(*facts_, external, native.data(), native.size())) {
    for (Count at = 0; at < scalars; ++at)
      decode(*facts_, external + at * facts_->external_width, &native[at * facts_->width]);
  }
  data_.unpack(converted_, native);
}

void ExternalStream::pass(Count scalars) {
  scalars_ -= scalars;
  converted_ += scalars * facts_->width;
  torn_done_ = 0;
}

void ExternalStream::pack(std::span<std::byte> out) {
  while (!out.empty()) {
    find_stretch();
    if (const Count scalars = whole_scalars_in(std::ssize(out))) {
      encode_next(scalars, out.data());
      out = out.subspan(scalars * facts_->external_width);
      pass(scalars);
    } else {
      if (torn_done_ == 0) encode_next(1, torn_.data());
      out.front() = torn_[torn_done_];
      out = out.subspan(1);
      if (++torn_done_ == facts_->external_width) pass(1);
    }
  }
}

void ExternalStream::unpack(std::span<const std::byte> in) {
  while (!in.empty()) {
    find_stretch();
    if (const Count scalars = whole_scalars_in(std::ssize(in))) {
      decode_next(scalars, in.data());
      in = in.subspan(scalars * facts_->external_width);
      pass(scalars);
    } else {
      torn_[torn_done_] = in.front();
      in = in.subspan(1);
      if (++torn_done_ < facts_->external_width) continue;
      decode_next(1, torn_.data());
      pass(1);
    }
  }
}

void require_convertible(Data data) {
  Bytes rest = external_size(*data.type, data.count);
  if (rest == data.bytes()) return;  // no type is narrowed
  std::array<std::byte, staging_size> dropped;
  for (ExternalStream stream(data); rest > 0; rest -= staging_size)
    stream.pack(std::span(dropped).first(std::min(rest, staging_size)));
}

}  // namespace belay::core
