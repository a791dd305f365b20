// No loop here reads or writes a byte outside its runs: the gaps may be unmapped, or another thread's.
module;
#include <cstddef>
#include <cstdint>
#include <cstring>
module belay.datatype.moves;

namespace belay::core {
namespace {

// Past this, the C library's wider instructions repay its call.
constexpr Bytes longest_inline_run = 256;
constexpr Bytes register_size = 16;

// Ways to copy one run.
template <Bytes Width>
struct Exactly {
  static constexpr Bytes width = Width;
  [[gnu::always_inline]] inline void operator()(std::byte* to, const std::byte* from) const {
    std::memcpy(to, from, Width);
  }
};

// From `Head` to `Head + Tail` bytes, as two moves that may overlap.
template <Bytes Head, Bytes Tail = Head>
struct Overlapped {
  Bytes width;
  [[gnu::always_inline]] inline void operator()(std::byte* to, const std::byte* from) const {
    std::memcpy(to, from, Head);
    std::memcpy(to + width - Tail, from + width - Tail, Tail);
  }
};

struct Long {
  Bytes width;
  [[gnu::always_inline]] inline void operator()(std::byte* to, const std::byte* from) const {
    std::memcpy(to, from, width);
  }
};

template <class Loop>
[[gnu::always_inline]] inline void with_copier(Bytes width, Loop loop) {
  if (width <= 16) {
    if (width == 8) return loop(Exactly<8>{});
    if (width == 4) return loop(Exactly<4>{});
    if (width == 16) return loop(Exactly<16>{});
    if (width > 8) return loop(Overlapped<8>{width});
    if (width > 4) return loop(Overlapped<4>{width});
    if (width == 2) return loop(Exactly<2>{});
    return width == 1 ? loop(Exactly<1>{}) : loop(Overlapped<2>{width});
  }
  if (width <= 32) return loop(Overlapped<16>{width});
  if (width <= 48) return loop(Overlapped<32, 16>{width});
  if (width <= 64) return loop(Overlapped<32>{width});
  if (width <= 128) return loop(Overlapped<64>{width});
  if (width <= longest_inline_run) return loop(Overlapped<128>{width});
  loop(Long{width});
}

// Moves runs in groups of four, which spreads the cost of the loop.
template <class Copier, class To, class From>
[[gnu::always_inline]] inline void move_each(Copier copy, Count count, To to, From from) {
  Count run = 0;
  if constexpr (requires { Exactly<Copier::width>{}; }) {
    for (; run + 4 <= count; run += 4) {
      copy(to(run), from(run));
      copy(to(run + 1), from(run + 1));
      copy(to(run + 2), from(run + 2));
      copy(to(run + 3), from(run + 3));
    }
  }
#pragma GCC unroll 1
  for (; run < count; ++run) copy(to(run), from(run));
}

// Fills whole registers before it stores them. Stores are what packing waits for, above all when
// the other rank's core holds the lines.
template <class Word, class From>
[[gnu::always_inline]] inline void gather_words(std::byte* to, Count count, From from) {
  using Register [[gnu::vector_size(register_size)]] = Word;
  constexpr Count lanes = register_size / sizeof(Word);
  constexpr Count group = 8;
  Count run = 0;
  for (; run + group <= count; run += group) {
#pragma GCC unroll 8
    for (Count first = run; first < run + group; first += lanes) {
      Register words{};
#pragma GCC unroll 8
      for (Count lane = 0; lane < lanes; ++lane) {
        Word word;
        std::memcpy(&word, from(first + lane), sizeof word);
        words[lane] = word;
      }
      std::memcpy(to + first * sizeof(Word), &words, sizeof words);
    }
  }
#pragma GCC unroll 1
  for (; run < count; ++run) std::memcpy(to + run * sizeof(Word), from(run), sizeof(Word));
}

auto spaced(auto* first, Bytes stride) {
  return [=](Count run) { return first + run * stride; };
}

}  // namespace

void move_strided(std::byte* to, Bytes to_stride, const std::byte* from, Bytes from_stride, Count count,
                  Bytes width) {
  const auto source = spaced(from, from_stride);
  if (to_stride == width && width == 8) return gather_words<std::uint64_t>(to, count, source);
  if (to_stride == width && width == 4) return gather_words<std::uint32_t>(to, count, source);
  with_copier(width, [=](auto copy) { move_each(copy, count, spaced(to, to_stride), source); });
}

void move_indexed(Direction direction, std::byte* memory, std::byte* packed, const std::int32_t* offsets,
                  Count count, Bytes width) {
  const auto place = [=](Count run) { return memory + offsets[run]; };
  if (direction == Direction::unpack) {
    return with_copier(width, [=](auto copy) { move_each(copy, count, place, spaced(packed, copy.width)); });
  }
  if (width == 8) return gather_words<std::uint64_t>(packed, count, place);
  if (width == 4) return gather_words<std::uint32_t>(packed, count, place);
  with_copier(width, [=](auto copy) { move_each(copy, count, spaced(packed, copy.width), place); });
}

void move_ragged(Direction direction, std::byte* memory, std::byte* packed, const std::int32_t* offsets,
                 Count count, const Bytes* starts) {
  for (Count run = 0; run < count; ++run) {
    const Bytes width = starts[run + 1] - starts[run];
    std::byte* place = memory + offsets[run];
    std::byte* to = direction == Direction::pack ? packed : place;
    const std::byte* from = direction == Direction::pack ? place : packed;
    with_copier(width, [=](auto copy) { copy(to, from); });
    packed += width;
  }
}

}  // namespace belay::core
