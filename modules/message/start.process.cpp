// Choosing the job and the transports of this process.
module;
#include <memory>
#include <utility>
#include <vector>
module belay.message.start;
import belay.job.join;
import belay.memory.heap;
import belay.transport.fabric.packets;
import belay.transport.shm.shared_memory;

namespace belay::core {

std::unique_ptr<Engine> start_engine(Lock& lock) {
  Engine::Parts parts{.settings = Settings::from_environment(), .job = join_job()};
  Job& job = *parts.job;

  const auto host = std::make_shared<Host>(job, shared_memory_size);
  parts.crowded = host->crowded();
  parts.near = open_shared_memory(host, job.place());
  const bool one_host = std::cmp_equal(host->members().size(), job.place().size);
  std::shared_ptr<Endpoint> fabric;
  if (!one_host || parts.settings.fabric_only) {
    fabric = std::make_shared<Endpoint>(job, parts.settings, one_host);
    parts.far = open_fabric(fabric, job.place());
  }
  parts.heap = make<Heap>(host, fabric);
  return std::make_unique<Engine>(lock, std::move(parts));
}

}  // namespace belay::core
