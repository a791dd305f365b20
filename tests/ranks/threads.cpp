// MPI_THREAD_MULTIPLE.
#include <atomic>
#include <chrono>
#include <thread>
#include <vector>
#include "ranks.hpp"

TEST_CASE("threads send, receive, sleep and make communicators side by side") {
  constexpr int threads = 3;
  const int size = size_of();
  const int next = (rank_in() + 1) % size;
  const int previous = (rank_in() + size - 1) % size;
  std::vector<MPI_Comm> comms(threads);
  for (MPI_Comm& comm : comms) OK(MPI_Comm_dup(MPI_COMM_WORLD, &comm));
  std::atomic<int> faults = 0;
  const auto work = [&](int thread) {
    for (int round = 0; round < 40; ++round) {
      if (round % 13 == thread + next) std::this_thread::sleep_for(std::chrono::milliseconds(5));
      const int length = round % 8 == 0 ? 40000 : round;
      const std::vector<int> out(length, round * threads + thread);
      std::vector<int> in(length);
      faults += MPI_Sendrecv(out.data(), length, MPI_INT, next, thread, in.data(), length, MPI_INT, previous,
                             thread, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      MPI_Comm twin;
      int sum = 0;
      faults += MPI_Comm_dup(comms[thread], &twin);
      faults += MPI_Allreduce(&thread, &sum, 1, MPI_INT, MPI_SUM, twin);
      faults += MPI_Comm_free(&twin);
      if (in != out || sum != thread * size) ++faults;
    }
  };
  std::vector<std::thread> others;
  for (int thread = 1; thread < threads; ++thread) others.emplace_back(work, thread);
  work(0);
  for (std::thread& other : others) other.join();
  CHECK(faults == 0);
  for (MPI_Comm& comm : comms) OK(MPI_Comm_free(&comm));
}
