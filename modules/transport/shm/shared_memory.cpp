// The transport inside a host.
module;
#include <memory>
export module belay.transport.shm.shared_memory;
export import belay.transport.shm.host;
export import belay.transport.transport;

export namespace belay::core {

// How much of the host's file it needs, from the start.
Bytes shared_memory_size(int ranks);

std::unique_ptr<Transport> open_shared_memory(std::shared_ptr<const Host> host, const Job::Place& place);

}  // namespace belay::core
