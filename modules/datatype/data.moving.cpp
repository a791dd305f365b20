// Moving typed data. Contiguous data never reaches its layout.
module;
#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
module belay.datatype.data;
import belay.base.copy;
import belay.base.fail;
import belay.datatype.typemap;

namespace belay::core {
namespace {

// Small enough to stay in the first-level cache between its two copies.
constexpr Bytes staging_size = 8 * kib;

[[gnu::noinline]] void copy_staged(const Data& from, const Data& to) {
  std::array<std::byte, staging_size> staging;
  for (Bytes done = 0; done < from.bytes(); done += staging_size) {
    const auto piece = std::span(staging).first(std::min(staging_size, from.bytes() - done));
    from.pack(done, piece);
    to.unpack(done, piece);
  }
}

// These take the fields one by one, so that their callers can keep a Data in registers.
[[gnu::noinline]] void pack_scattered(std::byte* base, Count count, const Datatype& type, Bytes offset,
                                      std::span<std::byte> out) {
  pack_layout(map_of(type).layout(), {base, count, &type}, offset, out);
}

[[gnu::noinline]] void unpack_scattered(std::byte* base, Count count, const Datatype& type, Bytes offset,
                                        std::span<const std::byte> in) {
  unpack_layout(map_of(type).layout(), {base, count, &type}, offset, in);
}

}  // namespace

std::byte* displaced(const void* base, Bytes distance) {
  return reinterpret_cast<std::byte*>(reinterpret_cast<std::uintptr_t>(base) + distance);
}

std::byte* Data::first_byte() const { return displaced(base, type->true_lower_bound()); }

[[clang::always_inline]] void Data::pack(Bytes offset, std::span<std::byte> out) const {
  if (out.empty()) return;
  if (!contiguous()) return pack_scattered(base, count, *type, offset, out);
  move_bytes(out.data(), first_byte() + offset, out.size());
}

[[clang::always_inline]] void Data::unpack(Bytes offset, std::span<const std::byte> in) const {
  if (in.empty()) return;
  if (!contiguous()) return unpack_scattered(base, count, *type, offset, in);
  move_bytes(first_byte() + offset, in.data(), in.size());
}

std::span<Run> Data::runs(Bytes offset, std::span<Run> out) const {
  return runs_of_layout(map_of(*type).layout(), *this, offset, out);
}

bool Data::accepts(Signature sent, Bytes sent_bytes) const {
  return sent == type->signature() || map_of(*type).accepts(sent, sent_bytes);
}

Data raw_bytes(void* base, Bytes size) { return {static_cast<std::byte*>(base), size, &byte_type()}; }

void copy(Data from, Data to) {
  const auto size = static_cast<std::size_t>(from.bytes());
  if (from.contiguous()) return to.unpack(0, {from.first_byte(), size});
  if (to.contiguous()) return from.pack(0, {to.first_byte(), size});
  copy_staged(from, to);
}

Footprint footprint(const Datatype& type, Count count) {
  if (count == 0 || type.size() == 0) return {};
  Bytes packed = 0;
  Bytes reach = 0;
  Footprint result;
  if (__builtin_mul_overflow(count, type.size(), &packed) ||
      __builtin_mul_overflow(count - 1, type.extent(), &reach) ||
      __builtin_add_overflow(type.true_lower_bound(), std::min<Bytes>(reach, 0), &result.first) ||
      (reach < 0 ? __builtin_sub_overflow(type.true_extent(), reach, &result.size)
                 : __builtin_add_overflow(type.true_extent(), reach, &result.size))) {
    fail(ErrorClass::count, "{} elements of {} take more than 2^63 bytes. Check the count.", count,
         type.label());
  }
  return result;
}

}  // namespace belay::core
