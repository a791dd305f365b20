// The transport inside a host.
module;
#include <memory>
#include <span>
export module belay.transport.shm.shared_memory;
export import belay.transport.shm.host;
export import belay.transport.shm.inlets;

export namespace belay::core {

// How much of the host's file it needs, from the start.
Bytes shared_memory_size(int ranks);

std::unique_ptr<Transport> open_shared_memory(std::shared_ptr<const Host> host, const Job::Place& place);

// Going through these saves virtual calls, and lets a header go between registers and the ring.
// Null if `transport` is of another kind.
Outlet* outlet_of(Transport& transport, Process peer);
Inlets* inlets_of(Transport& transport);
// By seat, and none if `transport` is of another kind.
std::span<Board> boards_of(Transport& transport);

}  // namespace belay::core
