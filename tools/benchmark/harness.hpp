// What the benchmark's cases share: timing, checking, and buffers. It uses standard MPI alone, so that
// the same source measures any implementation.
#pragma once
#include <mpi.h>
#include <cstddef>
#include <functional>
#include <string>
#include <vector>

namespace benchmark {

inline constexpr int KiB = 1024;
inline constexpr int MiB = 1024 * KiB;

// A case returns its seconds for one operation, having checked its results.
struct Case {
  std::string name;
  std::function<double()> run;
};
using Cases = std::vector<Case>;

// What a case returns if this MPI lacks the feature.
inline constexpr double unsupported = -1;

Cases message_cases();
Cases thread_cases();
Cases sweep_cases();
Cases allocated_cases();
Cases datatype_cases();
Cases matching_cases();
Cases collective_cases();
Cases crowded_cases();
Cases window_cases();
Cases object_cases();
Cases file_cases();
Cases pattern_cases();
Cases several_thread_cases();
Cases every_collective_cases();
Cases scale_cases();
Cases floor_cases();
Cases tcp_floor_cases();

double halo_exchange(int bytes);
Cases matching_at(int depth);
bool windows_supported();

// Not MPI_Wtime, so that every MPI is timed by the same clock.
double now();
// Shows how far apart the cores of two pinned ranks are.
double flag_one_way();

int rank();
int size();
inline int peer() { return rank() ^ 1; }

// Ends the job unless a result is right.
void expect(bool right);

// "one way 64 KiB"
std::string sized(const std::string& name, int bytes);

// Collective. `repeat(n)` does the work n times; the result is the slowest rank's seconds for one.
double seconds_per_repeat(const std::function<void(long)>& repeat);

template <class Step>
double seconds_per(Step step) {
  return seconds_per_repeat([&](long count) {
    for (long i = 0; i < count; ++i) step();
  });
}

// Rank 0 sends and then receives; rank 1 receives and then sends.
template <class Send, class Receive>
void round_trip(Send send, Receive receive) {
  static const bool first = rank() == 0;
  if (first) send();
  receive();
  if (!first) send();
}

enum class Memory { malloc, mpi };

// Bytes that hold a pattern, which differs with the place and the seed.
class Buffer {
 public:
  Buffer(std::size_t bytes, int seed, Memory memory = Memory::malloc);
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer();

  [[nodiscard]] unsigned char* data() const { return data_; }
  void fill(int seed);
  // Whether bytes [first, first + count) equal those from `origin` on in the pattern of `seed`.
  [[nodiscard]] bool holds(int seed, std::size_t first, std::size_t count, std::size_t origin) const;
  [[nodiscard]] bool holds(int seed) const { return holds(seed, 0, bytes_, 0); }

 private:
  unsigned char* data_ = nullptr;
  std::size_t bytes_;
  Memory memory_;
};

// A seed that is no rank's, for a buffer that is about to be overwritten.
inline constexpr int blank = 255;

}  // namespace benchmark
