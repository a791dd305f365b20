// How a case is timed, and the patterns that its buffers hold.
#include "harness.hpp"
#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <ctime>

namespace benchmark {
namespace {

constexpr double batch_seconds = 0.004;
constexpr int batches = 5;

double time_batch(const std::function<void(long)>& repeat, long count) {
  MPI_Barrier(MPI_COMM_WORLD);
  const double start = now();
  repeat(count);
  double seconds = now() - start;
  MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  return seconds;
}

unsigned char pattern(int seed, std::size_t place) {
  return static_cast<unsigned char>(place + (place >> 8) + (place >> 16) + static_cast<std::size_t>(seed));
}

}  // namespace

double now() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

int rank() {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

int size() {
  int size = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  return size;
}

void expect(bool right) {
  if (right) return;
  std::fprintf(stderr, "benchmark: rank %d got a wrong result\n", rank());
  MPI_Abort(MPI_COMM_WORLD, 1);
}

std::string sized(const std::string& name, int bytes) {
  if (bytes >= MiB && bytes % MiB == 0) return name + " " + std::to_string(bytes / MiB) + " MiB";
  if (bytes >= KiB && bytes % KiB == 0) return name + " " + std::to_string(bytes / KiB) + " KiB";
  return name + " " + std::to_string(bytes) + " B";
}

// Finding the batch's length also warms the caches and the connections. The median batch is reported.
double seconds_per_repeat(const std::function<void(long)>& repeat) {
  time_batch(repeat, 1);
  long count = 1;
  while (std::min(time_batch(repeat, count), time_batch(repeat, count)) < batch_seconds / 2) count *= 2;
  std::array<double, batches> seconds{};
  for (double& batch : seconds) batch = time_batch(repeat, count);
  std::sort(seconds.begin(), seconds.end());
  return seconds[batches / 2] / static_cast<double>(count);
}

Buffer::Buffer(std::size_t bytes, int seed, Memory memory) : bytes_(bytes), memory_(memory) {
  if (memory == Memory::mpi) {
    MPI_Alloc_mem(static_cast<MPI_Aint>(bytes), MPI_INFO_NULL, static_cast<void*>(&data_));
  } else {
    data_ = static_cast<unsigned char*>(std::malloc(bytes));
  }
  fill(seed);
}

Buffer::~Buffer() {
  if (memory_ == Memory::mpi) {
    MPI_Free_mem(data_);
  } else {
    std::free(data_);
  }
}

void Buffer::fill(int seed) {
  unsigned char* const data = data_;
  for (std::size_t i = 0, end = bytes_; i < end; ++i) data[i] = pattern(seed, i);
}

bool Buffer::holds(int seed, std::size_t first, std::size_t count, std::size_t origin) const {
  unsigned char differences = 0;
  for (std::size_t i = 0; i < count; ++i) differences |= data_[first + i] ^ pattern(seed, origin + i);
  return differences == 0;
}

}  // namespace benchmark
