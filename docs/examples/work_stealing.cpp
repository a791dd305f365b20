// Counts primes. Each rank has a queue of jobs in a window, and the later ranks have more. A rank whose
// queue is empty takes jobs from the others, which play no part in that.
//
//   mpicxx -O2 work_stealing.cpp -o work_stealing && mpiexec -n 4 ./work_stealing
#include <cstddef>
#include <cstdio>
#include <span>
import belay;

namespace {

struct Job {
  int first, last;
};

constexpr int limit = 100'000;
constexpr int primes_below_limit = 9592;
constexpr int job_length = 250;

int primes_in(Job job) {
  int primes = 0;
  for (int number = job.first; number < job.last; ++number) {
    int factor = 2;
    while (factor * factor <= number && number % factor != 0) ++factor;
    if (number > 1 && factor * factor > number) ++primes;
  }
  return primes;
}

int count_primes(const belay::Comm& world) {
  const auto start_of = [&](int rank) {
    return limit / job_length * rank * rank / (world.size() * world.size());
  };
  const int first = start_of(world.rank()), length = start_of(world.rank() + 1) - first;

  const auto queues = belay::Window<Job>::allocate(world, length);
  const auto jobs_left = belay::Window<long>::allocate(world, 1);
  for (int job = first; Job & place : queues.local())
    place = {job * job_length, (job + 1) * job_length}, ++job;
  jobs_left.local()[0] = length;
  world.barrier();

  const auto jobs = queues.lock_all();
  const auto counters = jobs_left.lock_all();
  int primes = 0, stolen = 0;
  for (int step = 0; step < world.size(); ++step) {
    const int victim = (world.rank() + step) % world.size();
    // The count goes down atomically, so each job is taken once.
    for (long left = 0; (left = counters.fetch_op(-1, belay::sum, {.rank = victim})) > 0;) {
      primes += primes_in(jobs.get({.rank = victim, .index = static_cast<std::size_t>(left - 1)}));
      if (victim != world.rank()) ++stolen;
    }
  }

  primes = world.allreduce(primes, belay::sum);
  stolen = world.allreduce(stolen, belay::sum);
  const bool right = primes == primes_below_limit;
  if (world.rank() == 0)
    std::printf("%d primes, %d jobs stolen: %s.\n", primes, stolen, right ? "correct" : "WRONG");
  return right ? 0 : 1;
}

}  // namespace

int main() { return belay::run(count_primes); }
