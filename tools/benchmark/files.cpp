// Reading and writing a file in the working directory. It stays in the page cache, so the cases time the
// library and the kernel, and not the disk. Each moves 4 MiB for each rank.
#include <fcntl.h>
#include <unistd.h>
#include <cstddef>
#include <string>
#include "harness.hpp"

namespace benchmark {
namespace {

constexpr int share = 4 * MiB;

enum class Way { write, read };

// Writes, reads back and checks, and times one of the two.
template <class Write, class Read>
double time_one(Way way, Write write, Read read) {
  const Buffer source(share, rank());
  const Buffer target(share, blank);
  write(source.data());
  MPI_Barrier(MPI_COMM_WORLD);
  const double seconds = way == Way::write ? seconds_per([&] { write(source.data()); })
                                           : seconds_per([&] { read(target.data()); });
  read(target.data());
  expect(target.holds(rank()));
  return seconds;
}

class Scratch {
 public:
  Scratch() {
    int id = getpid();
    MPI_Bcast(&id, 1, MPI_INT, 0, MPI_COMM_WORLD);
    name = "benchmark-" + std::to_string(id);
    constexpr int mode = MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE;
    expect(MPI_File_open(MPI_COMM_WORLD, name.c_str(), mode, MPI_INFO_NULL, &file) == MPI_SUCCESS);
    MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL);
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { MPI_File_close(&file); }

  std::string name;
  MPI_File file = MPI_FILE_NULL;
};

// The ranks' pieces take turns in the file.
double collective(Way way, int piece) {
  const Scratch scratch;
  MPI_Datatype view = MPI_DATATYPE_NULL;
  MPI_Type_vector(share / piece, piece, piece * size(), MPI_BYTE, &view);
  MPI_Type_commit(&view);
  MPI_File_set_view(scratch.file, MPI_Offset{piece} * rank(), MPI_BYTE, view, "native", MPI_INFO_NULL);
  MPI_Type_free(&view);
  return time_one(
      way,
      [&](void* bytes) { MPI_File_write_at_all(scratch.file, 0, bytes, share, MPI_BYTE, MPI_STATUS_IGNORE); },
      [&](void* bytes) { MPI_File_read_at_all(scratch.file, 0, bytes, share, MPI_BYTE, MPI_STATUS_IGNORE); });
}

// The floor for the contiguous cases.
double posix(Way way) {
  const Scratch scratch;
  const int descriptor = open(scratch.name.c_str(), O_RDWR);
  const off_t offset = off_t{share} * rank();
  const double seconds = time_one(
      way, [&](void* bytes) { expect(pwrite(descriptor, bytes, share, offset) == share); },
      [&](void* bytes) { expect(pread(descriptor, bytes, share, offset) == share); });
  close(descriptor);
  return seconds;
}

}  // namespace

Cases file_cases() {
  Cases cases;
  for (const Way way : {Way::write, Way::read}) {
    const std::string verb = way == Way::write ? "write" : "read";
    for (const int piece : {8, 64, KiB})
      cases.push_back({sized(verb + " interleaved", piece), [=] { return collective(way, piece); }});
    cases.push_back({verb + " contiguous", [=] { return collective(way, share); }});
    cases.push_back({"plain p" + verb, [=] { return posix(way); }});
  }
  return cases;
}

}  // namespace benchmark
