// The launcher's failures, words and descriptors. It shares no code with the library, which would slow its
// start.
#pragma once
#include <unistd.h>
#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstring>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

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
Result checked(Result result, std::string_view action) {
  if (result >= 0) return result;
  const std::string cause = strerror(errno);
  throw Failure(exit_failure, "could not " + std::string(action) + ": " + cause + ".");
}

using Words = std::vector<std::string>;

// The parts of `text` between any of the `separators`, without the empty ones.
inline Words split(std::string_view text, std::string_view separators) {
  Words words;
  for (size_t start = 0; (start = text.find_first_not_of(separators, start)) != std::string_view::npos;) {
    start += words.emplace_back(text.substr(start, text.find_first_of(separators, start) - start)).size();
  }
  return words;
}

inline std::string joined(const Words& words, std::string_view separator) {
  std::string text;
  for (const std::string& word : words) text.append(&word == words.data() ? "" : separator).append(word);
  return text;
}

// The start of some input, in a form that is safe to print.
inline std::string excerpt(std::string_view text) {
  std::string start(text.substr(0, 60));
  std::ranges::replace_if(start, [](char letter) { return letter < ' ' || letter > '~'; }, '?');
  return "'" + start + "'";
}

inline int positive_number(const std::string& taker, std::string_view text) {
  int value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error == std::errc{} && end == text.end() && value > 0) return value;
  throw Failure(exit_usage, taker + " takes a whole number from 1 to 2147483647, not " + excerpt(text) + ".");
}

// The form in which exec takes them.
inline std::vector<char*> pointers_to(const Words& words) {
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(),
                         [](const auto& word) { return const_cast<char*>(word.c_str()); });
  return pointers;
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
