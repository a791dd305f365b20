// The system calls behind parallel I/O: how many there are, and what follows when they fail.
#include <sys/syscall.h>
#include <unistd.h>
#include <algorithm>
#include <array>
#include <cerrno>
#include <string>
#include "files.hpp"

using namespace files;

namespace {

ssize_t faulty(long call, int descriptor, const void* bytes, size_t size, off_t offset) {
  const bool interrupted = ++faults.calls % 2 == 0 && faults.stutter;
  if (interrupted || faults.error != 0) {
    errno = interrupted ? EINTR : faults.error;
    return -1;
  }
  return syscall(call, descriptor, bytes, faults.stutter ? std::min<size_t>(size, 3) : size, offset);
}

}  // namespace

extern "C" ssize_t pwrite(int descriptor, const void* bytes, size_t size, off_t offset) {
  return faulty(SYS_pwrite64, descriptor, bytes, size, offset);
}
extern "C" ssize_t pread(int descriptor, void* bytes, size_t size, off_t offset) {
  return faulty(SYS_pread64, descriptor, bytes, size, offset);
}
extern "C" int fsync(int /*descriptor*/) {
  ++faults.flushes;
  errno = faults.error;
  return faults.error != 0 ? -1 : 0;
}

TEST_CASE("a collective write merges interleaved pieces") {
  const Opened file;
  file.view(spaced(size_of()), rank_in() * 4);
  faults = {};
  OK(MPI_File_write_all(file, counting(2000, rank_in(), size_of()).data(), 2000, MPI_INT, MPI_STATUS_IGNORE));
  CHECK(faults.calls <= 1);
  CHECK(file.contents() == counting(2000 * size_of()));
}

TEST_CASE("system calls that are cut short are continued, and one rank's failure is every rank's") {
  const Opened file;
  file.hint("cb_buffer_size", 32 * size_of());
  file.view(spaced(size_of()), rank_in() * 4);
  Ints values = counting(64, rank_in(), size_of()), back(64);
  faults.stutter = true;
  OK(MPI_File_write_at_all(file, 0, values.data(), 64, MPI_INT, MPI_STATUS_IGNORE));
  OK(MPI_File_read_at_all(file, 0, back.data(), 64, MPI_INT, MPI_STATUS_IGNORE));
  CHECK(back == values);
  const bool last = rank_in() == size_of() - 1;
  for (const auto [error, code] : {std::array{ENOSPC, +MPI_ERR_NO_SPACE},
                                   {EDQUOT, MPI_ERR_QUOTA},
                                   {EACCES, MPI_ERR_ACCESS},
                                   {EIO, MPI_ERR_IO}}) {
    faults = {.error = last ? error : 0};
    FAILS(code, MPI_File_write_at_all(file, 0, values.data(), 64, MPI_INT, MPI_STATUS_IGNORE));
    FAILS(code, MPI_File_read_at_all(file, 0, back.data(), 64, MPI_INT, MPI_STATUS_IGNORE));
    MPI_Request request = MPI_REQUEST_NULL;
    OK(MPI_File_iwrite_at_all(file, 0, values.data(), 64, MPI_INT, &request));
    FAILS(code, MPI_Wait(&request, MPI_STATUS_IGNORE));
  }
  faults = {};
  FAILS(MPI_ERR_ARG,
        MPI_File_write_at_all(file, last ? -1 : 0, values.data(), 64, MPI_INT, MPI_STATUS_IGNORE));
  FAILS(MPI_ERR_ARG,
        MPI_File_write_at(file, MPI_Offset{1} << 62, values.data(), 1, MPI_INT, MPI_STATUS_IGNORE));
  FAILS(MPI_ERR_TYPE, MPI_File_write_ordered(file, values.data(), last ? 3 : 4, MPI_BYTE, MPI_STATUS_IGNORE));
  FAILS(MPI_ERR_UNSUPPORTED_DATAREP,
        MPI_File_set_view(file, 0, MPI_INT, MPI_INT, last ? "odd" : "native", MPI_INFO_NULL));
  MPI_Datatype backwards = ints_at({1, 0}, 2);
  FAILS(MPI_ERR_IO, MPI_File_set_view(file, 0, MPI_INT, last ? backwards : MPI_INT, "native", MPI_INFO_NULL));
  OK(MPI_Type_free(&backwards));
  if (size_of() > 1) FAILS(MPI_ERR_NOT_SAME, MPI_File_set_size(file, rank_in()));
  CHECK(file.contents() == counting(64 * size_of()));
}

TEST_CASE("sync and close flush what each rank wrote, and a flush that has failed stays failed") {
  const std::string name = fresh_name();
  MPI_File file = MPI_FILE_NULL;
  const auto write = [&] { OK(MPI_File_write_at(file, rank_in(), "x", 1, MPI_CHAR, MPI_STATUS_IGNORE)); };
  OK(MPI_File_open(MPI_COMM_WORLD, name.c_str(), MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file));
  faults = {};
  write();
  OK(MPI_File_sync(file));
  const long first = rank_in() == 0 ? 2 : 1;  // the directory too
  CHECK(faults.flushes == first);
  write();
  OK(MPI_File_close(&file));
  CHECK(faults.flushes == first + 1);

  OK(MPI_File_open(MPI_COMM_WORLD, name.c_str(), MPI_MODE_WRONLY, MPI_INFO_NULL, &file));
  write();
  faults.error = rank_in() == size_of() - 1 ? ENOSPC : 0;
  FAILS(MPI_ERR_NO_SPACE, MPI_File_sync(file));
  faults = {};
  FAILS(MPI_ERR_NO_SPACE, MPI_File_close(&file));
  CHECK(file == MPI_FILE_NULL);
  if (rank_in() == 0) OK(MPI_File_delete(name.c_str(), MPI_INFO_NULL));
}
