// One rank's open POSIX file. Every system call runs without the lock, and is continued if it is cut short.
module;
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <cerrno>
#include <cstddef>
#include <filesystem>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
export module belay.file.disk;
export import belay.base.descriptor;
export import belay.base.quantities;
import belay.base.fail;
import belay.comm.runtime;

export namespace belay::core {

enum class Transfer { read, write };

class Disk {
 public:
  Disk(std::string name, int flags, int permissions);

  // Stops early only at the end of the file.
  [[nodiscard]] Bytes read(Bytes offset, std::span<std::byte> bytes) const;
  void write(Bytes offset, std::span<const std::byte> bytes);

  [[nodiscard]] Bytes size() const;
  void resize(Bytes size);
  void preallocate(Bytes size);
  // Makes this rank's changes durable, and the file's name if it may have created it.
  void sync();
  void close();
  // Deletes it, even if the working directory has changed.
  void erase() const;

  // Keeps conflicting claims of every process and thread out of some bytes. It waits for theirs to end.
  class Claim {
   public:
    Claim(Disk& disk, Transfer transfer, Bytes first, Bytes end);
    Claim(const Claim&) = delete;
    Claim& operator=(const Claim&) = delete;
    ~Claim();

   private:
    int descriptor_;
    std::unique_lock<std::mutex> turn_;
    struct flock range_;
  };

 private:
  std::string name_;
  Descriptor descriptor_;
  std::filesystem::path path_;
  bool changed_ = false;
  Bytes flushed_ = 0;  // the result of the last flush
  bool new_name_;
  std::mutex claims_;  // the kernel's locks do not tell apart the threads that share a descriptor
};

void delete_file(const std::string& name);

}  // namespace belay::core

namespace belay::core {
namespace {

// Gives the result, or minus the error number.
template <class Call>
Bytes patiently(Call call) {
  Bytes result = 0;
  runtime().lock.without([&] {
    do {
      result = call();
    } while (result < 0 && errno == EINTR);
    if (result < 0) result = -errno;
  });
  return result;
}

std::pair<ErrorClass, std::string_view> diagnosis(int code) {
  switch (code) {
    case ENOENT: return {ErrorClass::no_such_file, "Check the path, and that every rank's host can see it."};
    case EEXIST: return {ErrorClass::file_exists, "Delete it first, or leave out MPI_MODE_EXCL."};
    case EACCES:
    case EPERM: return {ErrorClass::access, "Check the permissions of the file and its directories."};
    case ENOSPC: return {ErrorClass::no_space, "Free some space, or use another file system."};
    case EDQUOT: return {ErrorClass::quota, "Free some space, or ask for a larger quota."};
    case EROFS: return {ErrorClass::read_only, "Use another file system."};
    case EBUSY:
    case ETXTBSY: return {ErrorClass::file_in_use, "Try again when its other user has finished."};
    case ENAMETOOLONG:
    case ENOTDIR:
    case EISDIR:
    case ELOOP: return {ErrorClass::bad_file, "Check the path."};
    case EMFILE: return {ErrorClass::io, "Raise the limit with `ulimit -n`."};
    default: return {ErrorClass::io, "Check the file system and its limits."};
  }
}

Bytes succeeded(Bytes result, std::string_view verb, std::string_view name) {
  if (result >= 0) return result;
  const int code = static_cast<int>(-result);
  const auto [error_class, remedy] = diagnosis(code);
  fail(error_class, "Could not {} \"{}\": {}. {}", verb, name, std::generic_category().message(code), remedy);
}

// A device such as /dev/null has nothing to flush, and says so with EINVAL.
Bytes flush(const Descriptor& descriptor) {
  const Bytes result = patiently([&] { return ::fsync(descriptor.number()); });
  return result == -EINVAL ? 0 : result;
}

struct stat status_of(const Descriptor& descriptor, std::string_view name) {
  struct stat status{};
  succeeded(patiently([&] { return ::fstat(descriptor.number(), &status); }), "examine", name);
  return status;
}

}  // namespace

Disk::Disk(std::string name, int flags, int permissions)
    : name_(std::move(name)), new_name_((flags & O_CREAT) != 0) {
  if (name_.find('\0') != std::string::npos)
    fail(ErrorClass::bad_file, "The file name has a null character in it. Check the path.");
  const Bytes opened = patiently([&] { return ::open(name_.c_str(), flags | O_CLOEXEC, permissions); });
  descriptor_ = Descriptor(static_cast<int>(succeeded(opened, "open", name_)));
  if (S_ISDIR(status_of(descriptor_, name_).st_mode)) succeeded(-EISDIR, "open", name_);
  std::error_code failure;
  path_ = std::filesystem::absolute(name_, failure);
  succeeded(-failure.value(), "locate", name_);
}

Bytes Disk::read(Bytes offset, std::span<std::byte> bytes) const {
  Bytes done = 0;
  while (done < std::ssize(bytes)) {
    const auto call = [&] {
      return ::pread(descriptor_.number(), &bytes[done], bytes.size() - done, offset + done);
    };
    const Bytes more = succeeded(patiently(call), "read", name_);
    if (more == 0) break;
    done += more;
  }
  return done;
}

void Disk::write(Bytes offset, std::span<const std::byte> bytes) {
  for (Bytes done = 0; done < std::ssize(bytes);) {
    const auto call = [&] {
      return ::pwrite(descriptor_.number(), &bytes[done], bytes.size() - done, offset + done);
    };
    const Bytes more = patiently(call);
    done += succeeded(more == 0 ? -ENOSPC : more, "write", name_);
    changed_ = true;
  }
}

Bytes Disk::size() const { return status_of(descriptor_, name_).st_size; }

void Disk::resize(Bytes size) {
  succeeded(patiently([&] { return ::ftruncate(descriptor_.number(), size); }), "resize", name_);
  changed_ = true;
}

void Disk::preallocate(Bytes size) {
  if (size == 0) return;
  const auto call = [&] {
    errno = ::posix_fallocate(descriptor_.number(), 0, size);
    return errno == 0 ? 0 : -1;
  };
  succeeded(patiently(call), "reserve space for", name_);
  changed_ = true;
}

void Disk::sync() {
  // The kernel drops what it could not write and reports that once, so a second try would wrongly succeed.
  if (std::exchange(changed_, false) && flushed_ == 0) flushed_ = flush(descriptor_);
  succeeded(flushed_, "flush", name_);
  if (!new_name_) return;
  // A directory that can be written but not read cannot be opened, and is left to the system.
  const Descriptor directory(::open(path_.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (directory) succeeded(flush(directory), "flush", path_.parent_path().native());
  new_name_ = false;
}

void Disk::close() { descriptor_ = {}; }

void Disk::erase() const { delete_file(path_.native()); }

Disk::Claim::Claim(Disk& disk, Transfer transfer, Bytes first, Bytes end)
    : descriptor_(disk.descriptor_.number()), turn_(disk.claims_, std::defer_lock), range_{} {
  range_.l_type = transfer == Transfer::read ? F_RDLCK : F_WRLCK;
  range_.l_whence = SEEK_SET;
  range_.l_start = first;
  range_.l_len = end - first;
  runtime().lock.without([&] { turn_.lock(); });
  succeeded(patiently([&] { return ::fcntl(descriptor_, F_OFD_SETLKW, &range_); }), "lock", disk.name_);
}

Disk::Claim::~Claim() {
  range_.l_type = F_UNLCK;
  ::fcntl(descriptor_, F_OFD_SETLK, &range_);
}

void delete_file(const std::string& name) {
  succeeded(patiently([&] { return ::unlink(name.c_str()); }), "delete", name);
}

}  // namespace belay::core
