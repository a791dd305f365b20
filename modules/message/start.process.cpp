// Choosing the job and the transports of this process.
module;
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>
module belay.message.start;
import belay.base.fail;
import belay.job.join;
import belay.memory.heap;
import belay.message.screen;
import belay.transport.fabric.packets;
import belay.transport.shm.shared_memory;

namespace belay::core {
namespace {

std::optional<Process> next_on_another_host(const Host& host, const Job::Place& place) {
  for (int step = 1; step < place.size; ++step) {
    const Process next{(world_rank(place.self) + step) % place.size};
    if (!host.seat_of(next)) return next;
  }
  return std::nullopt;
}

void show_network(const Host& host, const Job::Place& place, const Endpoint* fabric) {
  if (place.self != host.members().front()) return;
  const std::string report =
      fabric != nullptr ? text("belay: the host of rank {} has {} of {} ranks:\n{}", world_rank(place.self),
                               host.members().size(), place.size, fabric->explanation())
                        : "belay: all ranks are on one host, so they use shared memory and no network\n";
  std::fputs(report.c_str(), stderr);
}

// Until glibc has seen a large block freed, it gives the top of the heap back to the kernel at every 128 KiB.
// A program that frees its work arrays in each step then faults them in again. Larger MPIs happen to free
// such a block as they start, so without this the same program could be a quarter slower here.
void let_malloc_keep_memory() {
  void* volatile block = std::malloc(4 * mib);
  std::free(block);
}

}  // namespace

std::unique_ptr<Engine> start_engine(Lock& lock) {
  let_malloc_keep_memory();
  Engine::Parts parts{.settings = Settings::from_environment(), .job = join_job()};
  Job& job = *parts.job;

  const auto host = std::make_shared<Host>(job, shared_memory_size);
  parts.crowded = host->crowded();
  if (parts.crowded)
    parts.home = host->seat_of(job.place().self).value_or(0) / static_cast<double>(host->members().size());
  parts.near = open_shared_memory(host, job.place());
  const std::optional<Process> stranger = next_on_another_host(*host, job.place());
  if (stranger) job.learn_hosts(host->members());
  std::shared_ptr<Endpoint> fabric;
  if (stranger || parts.settings.fabric_only) {
    fabric = std::make_shared<Endpoint>(job, parts.settings, stranger);
    parts.far = open_fabric(fabric, job.place(), well_formed);
  }
  if (parts.settings.show_network) show_network(*host, job.place(), fabric.get());
  parts.heap = make<Heap>(host, fabric);
  return std::make_unique<Engine>(lock, std::move(parts));
}

}  // namespace belay::core
