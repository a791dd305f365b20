// Copying bytes that another core will read, or has written.
module;
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#if defined(__x86_64__)
#include <emmintrin.h>
#endif
// The choice of a clone is made before ThreadSanitizer has started, and would crash in it.
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__) && !__has_feature(thread_sanitizer)
#define BELAY_FOR_EACH_VECTOR_WIDTH [[gnu::target_clones("avx512f", "avx2", "default")]]
#else
#define BELAY_FOR_EACH_VECTOR_WIDTH
#endif
export module belay.base.copy;
export import belay.base.quantities;

namespace belay::core {

// Between these sizes glibc uses `rep movsb`, which AMD's processors run ten times slower when the two
// addresses are a few bytes apart within a page. That is just where malloc puts large buffers.
constexpr std::size_t shortest_looped = 2 * kib;
constexpr std::size_t longest_looped = 8 * mib;

BELAY_FOR_EACH_VECTOR_WIDTH static void copy_lines(std::byte* to, const std::byte* from, std::size_t size) {
  // GCC 16 crashes if a module has this alias at namespace scope.
  using Line [[gnu::vector_size(cache_line), gnu::aligned(1), gnu::may_alias]] = char;
  const auto copy_line = [=](std::size_t offset) __attribute__((always_inline)) {
    *reinterpret_cast<Line*>(to + offset) = *reinterpret_cast<const Line*>(from + offset);
  };
  copy_line(0);
  const std::size_t last = size - cache_line;
  for (std::size_t offset = cache_line - reinterpret_cast<std::uintptr_t>(to) % cache_line; offset < last;
       offset += cache_line) {
    copy_line(offset);
  }
  copy_line(last);
}

[[gnu::noinline]] void move_many(std::byte* to, const std::byte* from, std::size_t size) {
  const auto distance = reinterpret_cast<std::uintptr_t>(to) - reinterpret_cast<std::uintptr_t>(from);
  if (size < shortest_looped || size > longest_looped || distance < size || -distance < size) {
    std::memmove(to, from, size);
  } else {
    copy_lines(to, from, size);
  }
}

template <class Word>
[[clang::always_inline]] void move_both_ends(std::byte* to, const std::byte* from, std::size_t size) {
  Word first;
  Word last;
  std::memcpy(&first, from, sizeof first);
  std::memcpy(&last, from + size - sizeof last, sizeof last);
  std::memcpy(to, &first, sizeof first);
  std::memcpy(to + size - sizeof last, &last, sizeof last);
}

// The same as memmove, for at most 32 bytes. It makes no call.
export [[clang::always_inline]] void move_few(std::byte* to, const std::byte* from, std::size_t size) {
  if (size >= 8 && size <= 16) [[likely]] {
    move_both_ends<std::uint64_t>(to, from, size);
  } else if (size > 16) {
    move_both_ends<std::array<std::uint64_t, 2>>(to, from, size);
  } else if (size >= 4) {
    move_both_ends<std::uint32_t>(to, from, size);
  } else if (size >= 2) {
    move_both_ends<std::uint16_t>(to, from, size);
  } else if (size == 1) {
    *to = *from;
  }
}

// The same as memmove, but either pointer may be null for no bytes.
export [[clang::always_inline]] void move_bytes(std::byte* to, const std::byte* from, std::size_t size) {
  size <= 32 ? move_few(to, from, size) : move_many(to, from, size);
}

// Starts to take a line from other cores' caches. Compilers emit x86's instruction only when told the model.
export void prefetch_for_writing(const void* line) {
#if defined(__x86_64__)
  asm("prefetchw (%0)" : : "r"(line));
#else
  __builtin_prefetch(line, 1);
#endif
}

// Copies past the caches, into whole lines. The bytes are visible before any later store.
export void stream_bytes(std::byte* to, const std::byte* from, std::size_t size) {
  std::size_t done = 0;
#if defined(__x86_64__)
  for (; done + cache_line <= size; done += cache_line) {
    for (std::size_t part = done; part < done + cache_line; part += sizeof(__m128i)) {
      _mm_stream_si128(reinterpret_cast<__m128i*>(to + part),
                       _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + part)));
    }
  }
  _mm_sfence();
#endif
  std::memcpy(to + done, from + done, size - done);
}

}  // namespace belay::core
