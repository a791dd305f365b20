// One-sided calls from rank 0 to rank 1, on windows that MPI allocates and on windows over malloc.
#include <cstdint>
#include <cstring>
#include <string>
#include <vector>
#include "harness.hpp"

namespace benchmark {
namespace {

// Starts as zeros.
class Window {
 public:
  Window(int bytes, Memory memory) : own_(memory == Memory::malloc ? bytes : 0), base_(own_.data()) {
    if (memory == Memory::mpi) {
      MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, static_cast<void*>(&base_), &handle_);
      std::memset(base_, 0, bytes);
    } else {
      MPI_Win_create(base_, bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &handle_);
    }
    MPI_Barrier(MPI_COMM_WORLD);
  }
  Window(const Window&) = delete;
  Window& operator=(const Window&) = delete;
  ~Window() { MPI_Win_free(&handle_); }

  [[nodiscard]] MPI_Win handle() const { return handle_; }
  template <class T>
  [[nodiscard]] const T* local() const {
    return reinterpret_cast<const T*>(base_);
  }

  // Times an access and its flush, while rank 1 waits inside MPI. Counts the accesses on both ranks.
  template <class Access>
  double seconds_per_flushed(Access access) {
    const bool origin = rank() == 0;
    MPI_Win_lock_all(0, handle_);
    const double seconds = seconds_per_repeat([&](long count) {
      accesses += count;
      for (long i = 0; origin && i < count; ++i) {
        access();
        MPI_Win_flush(1, handle_);
      }
    });
    MPI_Win_sync(handle_);
    MPI_Win_unlock_all(handle_);
    return seconds;
  }

  long accesses = 0;

 private:
  std::vector<unsigned char> own_;
  unsigned char* base_;
  MPI_Win handle_ = MPI_WIN_NULL;
};

double put_and_flush(int bytes, Memory memory) {
  Window window(bytes, memory);
  const Buffer source(bytes, 1);
  const double seconds = window.seconds_per_flushed(
      [&] { MPI_Put(source.data(), bytes, MPI_BYTE, 1, 0, bytes, MPI_BYTE, window.handle()); });
  expect(rank() == 0 || std::memcmp(window.local<char>(), source.data(), bytes) == 0);
  return seconds;
}

double fetch_add(int bytes, Memory memory) {
  Window window(bytes, memory);
  const std::int64_t one = 1;
  std::int64_t fetched = -1;
  const double seconds = window.seconds_per_flushed(
      [&] { MPI_Fetch_and_op(&one, &fetched, MPI_INT64_T, 1, 0, MPI_SUM, window.handle()); });
  expect((rank() == 0 ? fetched + 1 : *window.local<std::int64_t>()) == window.accesses);
  return seconds;
}

double accumulate(int bytes, Memory memory) {
  const int count = bytes / 8;
  Window window(bytes, memory);
  const std::vector<double> ones(count, 1);
  const double seconds = window.seconds_per_flushed([&] {
    MPI_Accumulate(ones.data(), count, MPI_DOUBLE, 1, 0, count, MPI_DOUBLE, MPI_SUM, window.handle());
  });
  const auto expected = static_cast<double>(rank() == 0 ? 0 : window.accesses);
  for (int i = 0; i < count; ++i) expect(window.local<double>()[i] == expected);
  return seconds;
}

double put_and_fence(int bytes, Memory memory) {
  const Window window(bytes, memory);
  const Buffer source(bytes, 1);
  const bool origin = rank() == 0;
  MPI_Win_fence(0, window.handle());
  const double seconds = seconds_per([&] {
    if (origin) MPI_Put(source.data(), bytes, MPI_BYTE, 1, 0, bytes, MPI_BYTE, window.handle());
    MPI_Win_fence(0, window.handle());
  });
  expect(origin || std::memcmp(window.local<char>(), source.data(), bytes) == 0);
  return seconds;
}

}  // namespace

bool windows_supported() {
  void* base = nullptr;
  MPI_Win window = MPI_WIN_NULL;
  int error_class = MPI_SUCCESS;
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  MPI_Error_class(MPI_Win_allocate(8, 1, MPI_INFO_NULL, MPI_COMM_WORLD, static_cast<void*>(&base), &window),
                  &error_class);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL);
  if (error_class == MPI_ERR_UNSUPPORTED_OPERATION) return false;
  expect(error_class == MPI_SUCCESS);
  MPI_Win_free(&window);
  return true;
}

Cases window_cases() {
  Cases cases;
  for (const Memory memory : {Memory::mpi, Memory::malloc}) {
    const auto add = [&](const char* name, double (*measure)(int, Memory), int bytes) {
      cases.push_back({(memory == Memory::mpi ? "allocated, " : "created, ") + sized(name, bytes),
                       [=] { return windows_supported() ? measure(bytes, memory) : unsupported; }});
    };
    add("put and flush", put_and_flush, 8);
    add("put and flush", put_and_flush, MiB);
    add("fetch-add", fetch_add, 8);
    add("accumulate", accumulate, 64 * KiB);
    add("put and fence", put_and_fence, 8);
  }
  return cases;
}

}  // namespace benchmark
