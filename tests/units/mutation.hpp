// Damage for the bytes that a fuzz test gives to a parser. Include it before any import.
#pragma once
#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <random>
#include <vector>

template <class T>
std::vector<std::byte> bytes_of(const T& value) {
  std::vector<std::byte> bytes(sizeof value);
  std::memcpy(bytes.data(), &value, sizeof value);
  return bytes;
}

// None to two changes: a flipped bit, a number at the edge of its range, or another length.
inline void mutate(std::vector<std::byte>& bytes, std::mt19937& random) {
  constexpr auto edges = std::to_array<std::int64_t>(
      {0, 1, -1, -2, 65537, INT32_MAX, INT32_MIN, std::int64_t{1} << 55, INT64_MAX, INT64_MIN});
  for (auto changes = random() % 3; changes > 0 && !bytes.empty(); --changes) {
    const std::size_t at = random() % bytes.size();
    const std::size_t width = random() % 2 == 0 ? 4 : 8, start = at / width * width;
    switch (random() % 5) {
      case 0: bytes.resize(random() % 2 == 0 ? at : bytes.size() + random() % 300); break;
      case 1:
      case 2: bytes[at] ^= std::byte{1} << random() % 8; break;
      default:
        std::memcpy(&bytes[start], &edges[random() % edges.size()], std::min(width, bytes.size() - start));
    }
  }
}
