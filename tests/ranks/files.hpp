// What the tests of parallel I/O share.
#pragma once
#include <unistd.h>
#include <cstdio>
#include <string>
#include <vector>
#include "widths.hpp"

namespace files {

// What becomes of the library's system calls.
struct Faults {
  bool stutter = false;  // every second one is interrupted, and the others move 3 bytes
  int error = 0;
  long calls = 0;
  long flushes = 0;
};
inline Faults faults;

using Ints = std::vector<int>;
constexpr int scratch = MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE;

inline std::string fresh_name() {
  int id = getpid();
  OK(MPI_Bcast(&id, 1, MPI_INT, 0, MPI_COMM_WORLD));
  return "ufs:belay test \xff\n" + std::to_string(id);
}

inline void barrier() { OK(MPI_Barrier(MPI_COMM_WORLD)); }

struct Opened {
  explicit Opened(int mode = scratch) {
    OK(MPI_File_open(MPI_COMM_WORLD, name.c_str(), mode, MPI_INFO_NULL, &file));
  }
  Opened(const Opened&) = delete;
  ~Opened() {
    faults = {};
    CHECK(MPI_File_close(&file) == MPI_SUCCESS);
  }
  operator MPI_File() const { return file; }

  void hint(const char* key, int value) const {
    MPI_Info info = MPI_INFO_NULL;
    OK(MPI_Info_create(&info));
    OK(MPI_Info_set(info, key, std::to_string(value).c_str()));
    OK(MPI_File_set_info(file, info));
    OK(MPI_Info_free(&info));
  }
  // It frees a derived `filetype`.
  void view(MPI_Datatype filetype = MPI_INT, MPI_Offset start = 0, const char* form = "native",
            MPI_Datatype etype = MPI_INT) const {
    OK(MPI_Type_commit(&filetype));
    OK(MPI_File_set_view(file, start, etype, filetype, form, MPI_INFO_NULL));
    if (filetype != etype) OK(MPI_Type_free(&filetype));
  }
  // Collective.
  template <class T = int>
  [[nodiscard]] std::vector<T> contents() const {
    barrier();
    std::vector<T> all(1 << 14);
    std::FILE* stream = std::fopen(name.c_str(), "rb");
    all.resize(std::fread(all.data(), sizeof(T), all.size(), stream));
    std::fclose(stream);
    barrier();
    return all;
  }

  std::string name = fresh_name();
  MPI_File file = MPI_FILE_NULL;
};

inline MPI_Datatype spaced(int ints) {
  MPI_Datatype type = MPI_DATATYPE_NULL;
  OK(MPI_Type_create_resized(MPI_INT, 0, ints * MPI_Aint{4}, &type));
  OK(MPI_Type_commit(&type));
  return type;
}

inline MPI_Datatype ints_at(const Ints& places, int total) {
  MPI_Datatype listed = MPI_DATATYPE_NULL, type = MPI_DATATYPE_NULL;
  OK(MPI_Type_create_indexed_block(static_cast<int>(places.size()), 1, places.data(), MPI_INT, &listed));
  OK(MPI_Type_create_resized(listed, 0, total * MPI_Aint{4}, &type));
  OK(MPI_Type_free(&listed));
  OK(MPI_Type_commit(&type));
  return type;
}

inline Ints counting(int size, int first = 0, int step = 1) {
  Ints values(size);
  for (int index = 0; index < size; ++index) values[index] = first + index * step;
  return values;
}

inline int ints_in(const MPI_Status& status) {
  int count = -1;
  OK(MPI_Get_count(&status, MPI_INT, &count));
  return count;
}

}  // namespace files
