// What the hardware allows two pinned processes with no library between them. Each case has the name of
// the one that it bounds. MPI only sets them up.
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>
#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <string>
#include <vector>
#include "harness.hpp"

namespace benchmark {
namespace {

constexpr int piece = 16 * KiB;
constexpr int largest_ring = 2 * MiB;

struct Counter {
  alignas(128) std::atomic<long> value;

  void await(long least) const {
    while (value.load(std::memory_order_acquire) < least) {
#if defined(__x86_64__)
      __builtin_ia32_pause();
#endif
    }
  }
  void set(long now) { value.store(now, std::memory_order_release); }
};

struct Shared {
  Counter written, read;
  alignas(128) unsigned char ring[largest_ring];
};

template <class Measure>
double with_shared(Measure measure) {
  const int own = ::memfd_create("floor", 0);
  expect(::ftruncate(own, sizeof(Shared)) == 0);
  int first[] = {::getpid(), own};
  MPI_Bcast(first, 2, MPI_INT, 0, MPI_COMM_WORLD);
  const int file =
      ::open(("/proc/" + std::to_string(first[0]) + "/fd/" + std::to_string(first[1])).c_str(), O_RDWR);
  void* const base = ::mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  expect(base != MAP_FAILED);
  MPI_Barrier(MPI_COMM_WORLD);
  const double seconds = measure(*static_cast<Shared*>(base));
  ::munmap(base, sizeof(Shared));
  ::close(file);
  ::close(own);
  return seconds;
}

// Two copies in a pipeline, through one ring that both sides use in turn.
double through_ring(int bytes, int ring) {
  return with_shared([=](Shared& shared) {
    Buffer buffer(bytes, rank());
    long pieces = 0;
    const auto slot = [&] { return shared.ring + pieces * piece % ring; };
    const auto send = [&] {
      for (int done = 0; done < bytes; done += piece) {
        shared.read.await(pieces + 1 - ring / piece);
        std::memcpy(slot(), buffer.data() + done, piece);
        shared.written.set(++pieces);
      }
    };
    const auto receive = [&] {
      for (int done = 0; done < bytes; done += piece) {
        shared.written.await(pieces + 1);
        std::memcpy(buffer.data() + done, slot(), piece);
        shared.read.set(++pieces);
      }
    };
    const double seconds = seconds_per([&] { round_trip(send, receive); });
    expect(buffer.holds(0));
    return seconds / 2;
  });
}

double pipeline(int bytes) {
  return std::min(through_ring(bytes, 64 * KiB), through_ring(bytes, largest_ring));
}

// Work that rank 0 does alone, and then makes visible.
template <class Work>
double alone(Work work) {
  return with_shared([&](Shared& shared) {
    const bool origin = rank() == 0;
    return seconds_per([&] {
      if (origin) work(shared);
      std::atomic_thread_fence(std::memory_order_seq_cst);
    });
  });
}

double copy(int bytes) {
  const Buffer source(bytes, 1);
  return alone([&](Shared& shared) { std::memcpy(shared.ring, source.data(), bytes); });
}

// In a round trip each rank gathers its face once and scatters it once. Here nothing passes between them.
double face() {
  constexpr std::size_t side = 96;
  std::vector<double> array(side * side * side, 1), packed(side * side);
  const double seconds = seconds_per([&] {
    for (std::size_t at = 0; at < packed.size(); ++at) packed[at] = array[at * side];
    std::atomic_signal_fence(std::memory_order_seq_cst);
    for (std::size_t at = 0; at < packed.size(); ++at) array[at * side] = packed[at] + 1;
  });
  expect(array.front() > 1 && array.back() == 1);
  return seconds / 2;
}

double socket_one_way() {
  const int listener = ::socket(AF_INET, SOCK_STREAM, 0);
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  auto* const name = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  if (rank() == 0)
    expect(::bind(listener, name, size) == 0 && ::listen(listener, 1) == 0 &&
           ::getsockname(listener, name, &size) == 0);
  MPI_Bcast(name, sizeof address, MPI_BYTE, 0, MPI_COMM_WORLD);
  if (rank() == 1) expect(::connect(listener, name, size) == 0);
  const int link = rank() == 0 ? ::accept(listener, nullptr, nullptr) : ::dup(listener);
  const int on = 1;
  expect(::setsockopt(link, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0);
  long word = 0;
  const double seconds = seconds_per([&] {
    round_trip([&] { expect(::send(link, &word, sizeof word, 0) == sizeof word); },
               [&] {
                 while (::recv(link, &word, sizeof word, MSG_DONTWAIT) != sizeof word) {
                 }
               });
  });
  ::close(link);
  ::close(listener);
  return seconds / 2;
}

}  // namespace

// Both directions share one cache line.
double flag_one_way() {
  return with_shared([](Shared& shared) {
    std::array<double, 5> seconds{};
    constexpr int trips = 200;
    long turn = 0;
    for (double& batch : seconds) {
      const double start = now();
      for (int trip = 0; trip < trips; ++trip)
        round_trip([&] { shared.written.set(++turn); }, [&] { shared.written.await(++turn); });
      batch = (now() - start) / (2 * trips);
    }
    std::sort(seconds.begin(), seconds.end());
    return seconds[seconds.size() / 2];
  });
}

Cases floor_cases() {
  Cases cases{{"one way 8 B", flag_one_way}, {"face of 96^3 doubles", face}};
  for (const int bytes : {64 * KiB, MiB, 32 * MiB})
    cases.push_back({sized("one way", bytes), [=] { return pipeline(bytes); }});
  for (const int bytes : {8, MiB})
    cases.push_back({sized("allocated, put and flush", bytes), [=] { return copy(bytes); }});
  return cases;
}

Cases tcp_floor_cases() { return {{"one way 8 B", socket_one_way}}; }

}  // namespace benchmark
