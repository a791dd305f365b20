// Text on its way to a file, so that a long trace takes no more memory than a short one.
module;
#include <fcntl.h>
#include <unistd.h>
#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstdlib>
#include <string>
#include <string_view>
#include <utility>
export module belay.comm.spool;
export import belay.base.descriptor;
export import belay.base.quantities;
import belay.base.fail;

export namespace belay::core {

// A full disk must not cost a job its results. So a failure only stops the writing, and is kept.
class Spool {
 public:
  static Spool at(const std::string& path);
  // Without a name, in TMPDIR.
  static Spool temporary();

  void append(std::string_view more) {
    held_ += more;
    if (std::cmp_greater_equal(held_.size(), piece_size)) flush();
  }
  // Writes everything and then `closing`, which whatever is appended next will replace.
  void close_with(std::string_view closing);
  // Gives the text back in pieces. The last is empty, and leaves the spool so.
  std::string take_piece();

  // The errno of the first failure, or 0.
  [[nodiscard]] int error() const { return error_; }

 private:
  static constexpr Bytes piece_size = 256 * kib;

  explicit Spool(int descriptor) : file_(descriptor) {}
  void flush();

  Descriptor file_;
  std::string held_;
  Bytes written_ = 0;
  Bytes taken_ = 0;
  int error_ = 0;
};

}  // namespace belay::core

namespace belay::core {

Spool Spool::at(const std::string& path) {
  const std::string action = text("write the trace to \"{}\"", path);
  Spool spool(checked(::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666), action));
  checked(::lseek(spool.file_.number(), 0, SEEK_SET), action);  // refuses a pipe, which pwrite cannot use
  return spool;
}

Spool Spool::temporary() {
  const char* chosen = std::getenv("TMPDIR");
  const std::string folder = chosen != nullptr && *chosen != '\0' ? chosen : "/tmp";
  std::string path = folder + "/belay-trace-XXXXXX";
  Spool spool(checked(::mkostemp(path.data(), O_CLOEXEC), text("keep this rank's trace in \"{}\"", folder)));
  ::unlink(path.c_str());
  return spool;
}

void Spool::flush() {
  for (std::size_t done = 0; error_ == 0 && done < held_.size();) {
    const ssize_t size =
        ::pwrite(file_.number(), &held_[done], held_.size() - done, written_ + static_cast<Bytes>(done));
    if (size >= 0) done += size;
    if (size < 0 && errno != EINTR) error_ = errno;
  }
  if (error_ == 0) written_ += std::ssize(held_);  // so that no event is taken in part
  held_.clear();
}

void Spool::close_with(std::string_view closing) {
  held_ += closing;
  flush();
  written_ -= std::ssize(closing);
}

std::string Spool::take_piece() {
  flush();
  std::string piece(std::min(piece_size, written_ - taken_), '\0');
  const ssize_t size = ::pread(file_.number(), piece.data(), piece.size(), taken_);
  if (size < 0) error_ = errno;
  piece.resize(std::max<ssize_t>(size, 0));
  taken_ += std::ssize(piece);
  if (piece.empty()) written_ = taken_ = 0;
  return piece;
}

}  // namespace belay::core
