// The launcher's failures and descriptors. It shares no code with the library, so that it can start
// without loading anything but libc.
#pragma once
#include <unistd.h>
#include <cerrno>
#include <cstring>
#include <stdexcept>
#include <string>
#include <utility>

namespace belay::launcher {

// Exit codes, as shells and timeout(1) use them.
inline constexpr int exit_failure = 1;
inline constexpr int exit_usage = 2;
inline constexpr int exit_timeout = 124;
inline constexpr int exit_cannot_run = 126;
inline constexpr int exit_not_found = 127;
constexpr int exit_by_signal(int signal) { return 128 + signal; }

// Why a job ends early: a message for the user, which may be empty, and mpiexec's exit code.
struct Failure : std::runtime_error {
  Failure(int code, const std::string& message) : std::runtime_error(message), exit_code(code) {}
  int exit_code;
};

// Passes on the result of a system call. `action` completes "could not ...".
template <class Result>
Result checked(Result result, const char* action) {
  if (result < 0)
    throw Failure(exit_failure, std::string("could not ") + action + ": " + strerror(errno) + ".");
  return result;
}

class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  ~Descriptor() { close(); }

  void close() {
    if (is_open()) ::close(std::exchange(number_, -1));
  }
  [[nodiscard]] bool is_open() const { return number_ >= 0; }
  [[nodiscard]] int number() const { return number_; }

  // Appends what has arrived, and says whether anything had. Closes at the end of the input.
  bool read_into(std::string& text) {
    char block[64 * 1024];
    const ssize_t size = is_open() ? ::read(number_, block, sizeof block) : 0;
    if (size > 0) text.append(block, size);
    if (size == 0 || (size < 0 && errno != EAGAIN)) close();
    return size > 0;
  }

 private:
  int number_;
};

}  // namespace belay::launcher
