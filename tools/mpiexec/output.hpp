// Merges the ranks' output, so that no line holds text from two of them.
#pragma once
#include <poll.h>
#include <unistd.h>
#include <algorithm>
#include <climits>
#include <string>
#include <string_view>
#include <utility>
#include "system.hpp"

namespace belay::launcher {

// mpiexec's own standard output or standard error.
class Sink {
 public:
  // `interrupt` becomes readable, and stays so, once the job has been told to stop.
  Sink(int descriptor, int interrupt) : descriptor_(descriptor), interrupt_(interrupt) {}

  // A slow reader holds the job up rather than lose output.
  void write(const void* author, std::string_view text, std::string_view tag = {}) {
    if (text.empty()) return;
    const bool continuing = open_line_by_ == author;
    if (open_line_by_ != nullptr && !continuing) write_all("\n");
    open_line_by_ = text.ends_with('\n') ? nullptr : author;
    write_all(tag.empty() ? text : tagged(text, tag, continuing));
  }

  // The errno of the write that failed, after which all text is dropped; otherwise 0.
  [[nodiscard]] int error() const { return error_; }

 private:
  static constexpr int patience_when_interrupted_ms = 200;

  static std::string tagged(std::string_view text, std::string_view tag, bool within_line) {
    std::string lines;
    for (const char letter : text) {
      if (!std::exchange(within_line, letter != '\n')) lines += tag;
      lines += letter;
    }
    return lines;
  }

  void write_all(std::string_view text) {
    while (!text.empty() && error_ == 0) {
      pollfd waits[] = {{descriptor_, POLLOUT, 0}, {interrupt_, POLLIN, 0}};
      poll(waits, 2, -1);
      if (waits[0].revents == 0 && poll(waits, 1, patience_when_interrupted_ms) == 0) {
        error_ = EINTR;
        return;
      }
      // A pipe that polls as writable takes PIPE_BUF bytes without blocking.
      const ssize_t written = ::write(descriptor_, text.data(), std::min<size_t>(text.size(), PIPE_BUF));
      if (written >= 0) text.remove_prefix(written);
      if (written < 0 && errno != EAGAIN) error_ = errno;
    }
  }

  int descriptor_;
  int interrupt_;
  int error_ = 0;
  const void* open_line_by_ = nullptr;
};

// One rank's standard output or standard error.
class Stream {
 public:
  // `tag` goes before each line.
  Stream(Descriptor pipe, Sink& sink, std::string tag)
      : pipe_(std::move(pipe)), sink_(sink), tag_(std::move(tag)) {}

  // Passes on the whole lines that have arrived, and says whether anything had.
  bool forward() {
    const size_t old_size = held_.size();
    const bool arrived = pipe_.read_into(held_);
    const size_t last_newline = std::string_view(held_).substr(old_size).rfind('\n');
    if (last_newline != std::string_view::npos) pass_on(old_size + last_newline + 1);
    if (!pipe_.is_open() || held_.size() > longest_whole_line) flush();
    return arrived;
  }

  // Passes on what a process that has ended left in the pipe. Its children may go on writing for ever.
  void drain() {
    for (int reads = 0; reads < reads_to_empty_a_pipe && forward();) ++reads;
    flush();
  }

  void flush() { pass_on(held_.size()); }
  [[nodiscard]] bool holds_text() const { return !held_.empty(); }
  [[nodiscard]] const Descriptor& pipe() const { return pipe_; }

 private:
  static constexpr size_t longest_whole_line = 1 << 20;
  static constexpr int reads_to_empty_a_pipe = 17;  // Linux lets a pipe grow to 1 MiB

  void pass_on(size_t size) {
    sink_.write(this, std::string_view(held_).substr(0, size), tag_);
    held_.erase(0, size);
  }

  Descriptor pipe_;
  Sink& sink_;
  std::string tag_;
  std::string held_;
};

}  // namespace belay::launcher
