// Where in the user's program a call was made. Noting that takes microseconds, and needs no debug
// information. Only putting it into words does.
module;
#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>
export module belay.base.site;

export namespace belay::core {

// As DWARF numbers them.
#if defined(__x86_64__)
inline constexpr int frame_register = 6, stack_register = 7;
#else
inline constexpr int frame_register = 29, stack_register = 31;
#endif

// One of the user's functions on this thread's stack.
struct StackFrame {
  std::uintptr_t code = 0;  // an address inside its call instruction
  std::uintptr_t stack_pointer = 0;
  std::uintptr_t frame_pointer = 0;
  std::uintptr_t start = 0;  // the canonical frame address; 0 in the last of a list
};

// Outwards from the one that called Belay.
std::vector<StackFrame> user_frames(std::size_t most);

// The program or a library. Its addresses are `bias` more than the offsets in its file.
struct Binary {
  std::string file;
  std::uintptr_t bias = 0;
};
Binary binary_at(std::uintptr_t code);

// Plain bytes, which mean the same to any rank that sees the same files.
struct Site {
  std::array<char, 40> call{};
  std::array<char, 256> file{};
  // Innermost first. There are several because the templates of the C++ interface are in the user's binary.
  std::array<std::uint64_t, 8> offsets{};

  // Of the call in progress on this thread. It lasts as long as the process. Callers hold the lock.
  static const Site& here(const char* call);

  // " at solver.c:12", or nothing if there is no debug information.
  [[nodiscard]] std::string where() const;
  // "MPI_Isend at solver.c:12"
  [[nodiscard]] std::string describe() const { return call.data() + where(); }
};

}  // namespace belay::core
