// Parallel I/O, checked against what POSIX calls find in the file.
#include "files.hpp"
#include <unistd.h>
#include <algorithm>
#include <array>
#include <cstdio>
#include <fstream>
#include <numeric>
#include <random>
#include <string>
#include <utility>
#include <vector>

using namespace files;

namespace {

int heard = 0;
void hear(MPI_File* /*file*/, int* code, ...) { heard = *code; }

MPI_Offset asked(int (*ask)(MPI_File, MPI_Offset*), MPI_File file) {
  MPI_Offset answer = -1;
  OK(ask(file, &answer));
  return answer;
}

}  // namespace

TEST_CASE("random views write their own bytes and no others, and read them back up to the end") {
  std::mt19937 random(9);
  const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
  const Opened file;
  for (int trial = 0; trial < 12; ++trial) {
    CAPTURE(trial);
    const bool collective = trial % 4 != 0;
    const int gap = 1 + trial % 3;  // in memory
    const int total = 200 + below(800);
    file.hint("cb_buffer_size", 400 + below(2000));
    file.hint("cb_nodes", 1 + below(size_of()));
    Ints expected(total, -1), own;
    file.view();
    OK(MPI_File_set_size(file, 0));
    OK(MPI_File_write_at_all(file, 0, expected.data(), rank_in() == 0 ? total : 0, MPI_INT,
                             MPI_STATUS_IGNORE));
    for (int place = 0, owner = 0; place < total; ++place) {
      if (below(3) == 0) owner = below(size_of() + trial % 2);
      if (owner < size_of()) expected[place] = place;
      if (owner == rank_in()) own.push_back(place);
    }
    const int count = static_cast<int>(own.size());
    Ints buffer(count * gap, -2);
    for (int index = 0; index < count; ++index) buffer[index * gap] = own[index];
    MPI_Datatype element = spaced(gap);
    MPI_Status status;
    file.view(ints_at(own, total));
    OK((collective ? MPI_File_write_all : MPI_File_write)(file, buffer.data(), count, element, &status));
    CHECK(ints_in(status) == count);
    CHECK(file.contents() == expected);

    const int end = trial < 5 ? total : below(total);
    const auto present = std::lower_bound(own.begin(), own.end(), end) - own.begin();
    OK(MPI_File_set_size(file, end * 4));
    Ints back(buffer.size(), -2);
    OK((collective ? MPI_File_read_at_all : MPI_File_read_at)(file, 0, back.data(), count, element, &status));
    std::fill(buffer.begin() + present * gap, buffer.end(), -2);
    CHECK(ints_in(status) == present);
    CHECK(back == buffer);
    OK(MPI_File_seek(file, 0, MPI_SEEK_END));
    CHECK(asked(MPI_File_get_position, file) == present);
    OK(MPI_Type_free(&element));
  }
}

TEST_CASE("nonblocking and split accesses follow each other in the file") {
  const bool large = each_width();
  const Opened file;
  file.hint("cb_buffer_size", 32 * size_of());
  file.view(spaced(size_of()), rank_in() * 4);
  const Ints values = counting(70, rank_in(), size_of());
  Ints back(70);
  std::array<MPI_Request, 4> requests{};
  MPI_Status status;
  OK(SIZED(MPI_File_write_all_begin, file, &values[0], 10, MPI_INT));
  FAILS(MPI_ERR_IO, MPI_File_write_all_begin(file, &values[0], 10, MPI_INT));
  FAILS(MPI_ERR_IO, MPI_File_read_all_end(file, back.data(), &status));
  OK(MPI_File_write_all_end(file, &values[0], &status));
  CHECK(ints_in(status) == 10);
  OK(SIZED(MPI_File_write_at, file, 68, &values[68], 1, MPI_INT, &status));
  OK(SIZED(MPI_File_write_at_all, file, 69, &values[69], 1, MPI_INT, &status));
  OK(SIZED(MPI_File_write_at_all_begin, file, 60, &values[60], 8, MPI_INT));
  OK(MPI_File_write_at_all_end(file, &values[60], &status));
  // Starting waits for nobody: the others start only once rank 0 has.
  if (rank_in() != 0) barrier();
  OK(SIZED(MPI_File_iwrite_all, file, &values[10], 20, MPI_INT, &requests[0]));
  OK(SIZED(MPI_File_iwrite_at_all, file, 40, &values[40], 10, MPI_INT, &requests[1]));
  if (rank_in() == 0) barrier();
  OK(SIZED(MPI_File_write, file, &values[30], 2, MPI_INT, &status));
  OK(SIZED(MPI_File_iwrite, file, &values[32], 8, MPI_INT, &requests[2]));
  OK(SIZED(MPI_File_iwrite_at, file, 50, &values[50], 10, MPI_INT, &requests[3]));
  OK(MPI_Waitall(4, requests.data(), MPI_STATUSES_IGNORE));
  CHECK(file.contents() == counting(70 * size_of()));

  OK(MPI_File_seek(file, -40, MPI_SEEK_CUR));
  OK(SIZED(MPI_File_read_all_begin, file, &back[0], 10, MPI_INT));
  OK(MPI_File_read_all_end(file, &back[0], &status));
  OK(SIZED(MPI_File_read_at_all, file, 68, &back[68], 2, MPI_INT, &status));
  OK(SIZED(MPI_File_read_at_all_begin, file, 60, &back[60], 8, MPI_INT));
  OK(MPI_File_read_at_all_end(file, &back[60], &status));
  OK(SIZED(MPI_File_read_all, file, &back[10], 5, MPI_INT, &status));
  OK(SIZED(MPI_File_read, file, &back[15], 5, MPI_INT, &status));
  OK(SIZED(MPI_File_iread_all, file, &back[20], 10, MPI_INT, &requests[0]));
  OK(SIZED(MPI_File_iread_at_all, file, 40, &back[40], 10, MPI_INT, &requests[1]));
  OK(SIZED(MPI_File_iread, file, &back[30], 10, MPI_INT, &requests[2]));
  OK(SIZED(MPI_File_iread_at, file, 50, &back[50], 10, MPI_INT, &requests[3]));
  OK(MPI_Waitall(4, requests.data(), MPI_STATUSES_IGNORE));
  CHECK(back == values);
}

TEST_CASE("the shared pointer gives each access its own place") {
  const bool large = each_width();
  const Opened file;
  const int rank = rank_in(), size = size_of(), ordered = size * (size + 1) / 2;
  const Ints own = counting(rank + 1, rank * (rank + 1) / 2);
  const std::array<int, 3> later{ordered + rank, ordered + size + rank, ordered + 2 * size + rank};
  MPI_Request request = MPI_REQUEST_NULL;
  file.view();
  OK(SIZED(MPI_File_write_ordered, file, own.data(), rank + 1, MPI_INT, MPI_STATUS_IGNORE));
  OK(SIZED(MPI_File_write_ordered_begin, file, &later[0], 1, MPI_INT));
  OK(MPI_File_write_ordered_end(file, &later[0], MPI_STATUS_IGNORE));
  OK(SIZED(MPI_File_write_shared, file, &later[1], 1, MPI_INT, MPI_STATUS_IGNORE));
  OK(SIZED(MPI_File_iwrite_shared, file, &later[2], 1, MPI_INT, &request));
  OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
  Ints all = file.contents();
  const int rest = std::accumulate(all.begin() + ordered + size, all.end(), 0);
  std::sort(all.begin() + ordered + size, all.end());
  CHECK(all == counting(ordered + 3 * size));
  CHECK(asked(MPI_File_get_position_shared, file) == ordered + 3 * size);

  OK(MPI_File_seek_shared(file, -ordered - 3 * size, MPI_SEEK_END));
  Ints back(rank + 1), more(3);
  OK(SIZED(MPI_File_read_ordered, file, back.data(), rank + 1, MPI_INT, MPI_STATUS_IGNORE));
  OK(SIZED(MPI_File_read_ordered_begin, file, &more[0], 1, MPI_INT));
  OK(MPI_File_read_ordered_end(file, &more[0], MPI_STATUS_IGNORE));
  OK(SIZED(MPI_File_read_shared, file, &more[1], 1, MPI_INT, MPI_STATUS_IGNORE));
  OK(SIZED(MPI_File_iread_shared, file, &more[2], 1, MPI_INT, &request));
  OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
  CHECK(back == own);
  CHECK(more[0] == later[0]);
  int sum = more[1] + more[2];
  OK(MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD));
  CHECK(sum == rest);
}

TEST_CASE("external32 is big-endian, and scales the view to its own widths") {
  const bool large = each_width();
  const Opened file;
  const std::array<int, 2> sizes{2, size_of()}, part{2, 1}, starts{0, rank_in()};
  MPI_Datatype column = MPI_DATATYPE_NULL;
  OK(MPI_Type_create_subarray(2, sizes.data(), part.data(), starts.data(), MPI_ORDER_C, MPI_LONG, &column));
  file.view(column, 0, "external32", MPI_LONG);
  MPI_Aint extent = 0;
  OK(SIZED(MPI_File_get_type_extent, file, MPI_LONG, &extent));
  CHECK(extent == 4);
  std::array<long, 4> values{}, back{};
  for (int row = 0; row < 4; ++row) values[row] = row * size_of() + rank_in();
  OK(SIZED(MPI_File_write_all, file, values.data(), 4, MPI_LONG, MPI_STATUS_IGNORE));
  std::vector<char> expected(16 * size_of());
  for (int index = 0; index < 4 * size_of(); ++index) expected[4 * index + 3] = static_cast<char>(index);
  CHECK(file.contents<char>() == expected);
  MPI_Status status;
  OK(SIZED(MPI_File_read_at, file, 0, back.data(), 4, MPI_LONG, &status));
  CHECK(back == values);
  CHECK(ints_in(status) == sizeof back / 4);
  values[0] = rank_in() == 0 ? 1L << 40 : 0;
  FAILS(MPI_ERR_CONVERSION, MPI_File_write_all(file, values.data(), 4, MPI_LONG, &status));
}

TEST_CASE("external32 converts numbers that are cut by sections, by runs and by the end of the file") {
  constexpr int count = 300;
  const Opened file;
  file.hint("cb_buffer_size", 101);
  MPI_Datatype run = MPI_DATATYPE_NULL, runs = MPI_DATATYPE_NULL;
  OK(MPI_Type_contiguous(3, MPI_BYTE, &run));
  OK(MPI_Type_create_resized(run, 0, 3 * size_of(), &runs));
  OK(MPI_Type_free(&run));
  file.view(runs, 3 * rank_in(), "external32", MPI_BYTE);
  std::vector<long> values(count), back(count);
  std::iota(values.begin(), values.end(), -0x01020304L * (1 + rank_in() % 7));
  OK(MPI_File_write_all(file, values.data(), count, MPI_LONG, MPI_STATUS_IGNORE));
  const auto written = file.contents<char>();
  for (int byte = 0; byte < 4 * count; ++byte) {
    REQUIRE(written[(byte / 3 * size_of() + rank_in()) * 3 + byte % 3] ==
            static_cast<char>(values[byte / 4] >> (24 - 8 * (byte % 4))));
  }

  std::vector<long> spoilt(count);
  spoilt.back() = 1L << 40;
  FAILS(MPI_ERR_CONVERSION,
        MPI_File_write_at_all(file, 0, spoilt.data(), count, MPI_LONG, MPI_STATUS_IGNORE));
  CHECK(file.contents<char>() == written);

  OK(MPI_File_set_size(file, (4 * count - 3) * size_of()));
  values.back() = 0;
  for (const auto read : {MPI_File_read_at, MPI_File_read_at_all}) {
    MPI_Status status;
    int whole = 0;
    OK(read(file, 0, back.data(), count, MPI_LONG, &status));
    OK(MPI_Get_count(&status, MPI_LONG, &whole));
    CHECK(whole == count - 1);
    CHECK(std::exchange(back, std::vector<long>(count)) == values);
  }
}

TEST_CASE("external32 takes no memory in proportion to the access") {
  if (size_of() > 2) return;
  constexpr int count = 4 << 20;
  const Opened file;
  file.view(spaced(size_of()), rank_in() * 4, "external32");
  Ints values(count, 7);
  const auto peak_kib = [] {
    std::ifstream status("/proc/self/status");
    std::string word;
    while (status >> word && word != "VmHWM:") {
    }
    status >> word;
    return std::stol(word);
  };
  std::ofstream("/proc/self/clear_refs") << "5";  // starts the peak again
  const long before = peak_kib();
  OK(MPI_File_write_all(file, values.data(), count, MPI_INT, MPI_STATUS_IGNORE));
  OK(MPI_File_read_at(file, 0, values.data(), count, MPI_INT, MPI_STATUS_IGNORE));
  CHECK(peak_kib() - before < 4 * count / 1024);
  CHECK(values.back() == 7);
}

TEST_CASE("atomic writes to the same pieces do not mix") {
  const Opened file;
  int atomic = 0;
  OK(MPI_File_set_atomicity(file, 1));
  OK(MPI_File_get_atomicity(file, &atomic));
  CHECK(atomic == 1);
  file.view(spaced(2));
  for (int round = 0; round < 10; ++round) {
    Ints values(300, 100 * rank_in() + round);
    OK(MPI_File_write_at(file, 0, values.data(), 300, MPI_INT, MPI_STATUS_IGNORE));
    OK(MPI_File_read_at(file, 0, values.data(), 300, MPI_INT, MPI_STATUS_IGNORE));
    CHECK(values == Ints(300, values[0]));
  }
}

TEST_CASE("offsets pass 4 GiB, and a file reports its state") {
  const Opened file;
  constexpr MPI_Offset far = MPI_Offset{5} << 30;
  OK(MPI_File_preallocate(file, 100));
  OK(MPI_File_preallocate(file, 10));
  CHECK(asked(MPI_File_get_size, file) == 100);
  file.view(spaced(size_of()), far + rank_in() * 4);
  Ints values = counting(9, rank_in()), back(9);
  OK(MPI_File_write_at_all(file, far, values.data(), 9, MPI_INT, MPI_STATUS_IGNORE));
  OK(MPI_File_sync(file));
  OK(MPI_File_read_at(file, far, back.data(), 9, MPI_INT, MPI_STATUS_IGNORE));
  CHECK(back == values);
  CHECK(asked(MPI_File_get_size, file) == far + (far + 9) * 4 * size_of());
  MPI_Offset offset = 0;
  OK(MPI_File_get_byte_offset(file, 3, &offset));
  CHECK(offset == far + (3 * size_of() + rank_in()) * 4);

  MPI_Datatype etype = MPI_DATATYPE_NULL, filetype = MPI_DATATYPE_NULL;
  std::array<char, MPI_MAX_DATAREP_STRING> form{};
  OK(MPI_File_get_view(file, &offset, &etype, &filetype, form.data()));
  CHECK((offset == far + rank_in() * 4 && etype == MPI_INT && std::string(form.data()) == "native"));
  OK(MPI_Type_free(&filetype));
  int mode = 0, members = 0;
  MPI_Group group = MPI_GROUP_NULL;
  OK(MPI_File_get_amode(file, &mode));
  OK(MPI_File_get_group(file, &group));
  OK(MPI_Group_size(group, &members));
  OK(MPI_Group_free(&group));
  CHECK((mode == scratch && members == size_of()));
  MPI_Info info = MPI_INFO_NULL;
  file.hint("cb_buffer_size", 4096);
  file.hint("cb_buffer_size", -1);
  OK(MPI_File_get_info(file, &info));
  CHECK(value_in(info, "cb_buffer_size") == "4096");
  CHECK(value_in(info, "filename") == file.name);
  OK(MPI_Info_free(&info));
}

TEST_CASE("modes are enforced, and errors without a file go to the handler of MPI_FILE_NULL") {
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  OK(MPI_File_create_errhandler(hear, &handler));
  OK(MPI_File_set_errhandler(MPI_FILE_NULL, handler));
  const std::string name = fresh_name();
  MPI_File file = MPI_FILE_NULL;
  const auto open = [&](int mode, const std::string& path) {
    return MPI_File_open(MPI_COMM_WORLD, path.c_str(), mode, MPI_INFO_NULL, &file);
  };
  FAILS(MPI_ERR_NO_SUCH_FILE, open(MPI_MODE_RDONLY, name));
  CHECK(heard == MPI_ERR_NO_SUCH_FILE);
  FAILS(MPI_ERR_AMODE, open(MPI_MODE_RDONLY | MPI_MODE_CREATE, name));
  FAILS(MPI_ERR_BAD_FILE, open(MPI_MODE_RDONLY, "."));
  FAILS(MPI_ERR_FILE, MPI_File_sync(MPI_FILE_NULL));
  CHECK(heard == MPI_ERR_FILE);

  int value = rank_in();
  OK(open(MPI_MODE_WRONLY | MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_SEQUENTIAL, name));
  OK(MPI_File_write_ordered(file, &value, 1, MPI_INT, MPI_STATUS_IGNORE));
  OK(MPI_File_set_view(file, MPI_DISPLACEMENT_CURRENT, MPI_INT, MPI_INT, "native", MPI_INFO_NULL));
  OK(MPI_File_write_ordered(file, &value, 1, MPI_INT, MPI_STATUS_IGNORE));
  FAILS(MPI_ERR_UNSUPPORTED_OPERATION, MPI_File_write(file, &value, 1, MPI_INT, MPI_STATUS_IGNORE));
  FAILS(MPI_ERR_ACCESS, MPI_File_read_shared(file, &value, 1, MPI_INT, MPI_STATUS_IGNORE));
  MPI_Errhandler inherited = MPI_ERRHANDLER_NULL;
  OK(MPI_File_get_errhandler(file, &inherited));
  CHECK(inherited == handler);
  OK(MPI_File_call_errhandler(file, MPI_ERR_QUOTA));
  CHECK(heard == MPI_ERR_QUOTA);
  OK(MPI_File_close(&file));

  FAILS(MPI_ERR_FILE_EXISTS, open(MPI_MODE_WRONLY | MPI_MODE_CREATE | MPI_MODE_EXCL, name));
  FAILS(MPI_ERR_NO_SUCH_FILE, open(MPI_MODE_RDONLY, rank_in() == size_of() - 1 ? name + "x" : name));
  OK(open(MPI_MODE_RDONLY | MPI_MODE_APPEND, name));
  CHECK(asked(MPI_File_get_position, file) == 8 * size_of());
  CHECK(asked(MPI_File_get_position_shared, file) == 8 * size_of());
  FAILS(MPI_ERR_READ_ONLY, MPI_File_write_all(file, &value, 1, MPI_INT, MPI_STATUS_IGNORE));
  OK(MPI_File_close(&file));
  if (rank_in() == 0) OK(MPI_File_delete(name.c_str(), MPI_INFO_NULL));
  barrier();
  FAILS(MPI_ERR_NO_SUCH_FILE, MPI_File_delete(name.c_str(), MPI_INFO_NULL));
  OK(MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_RETURN));
  OK(MPI_Errhandler_free(&inherited));
  OK(MPI_Errhandler_free(&handler));
}
