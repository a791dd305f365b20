// The transport between hosts.
module;
#include <memory>
export module belay.transport.fabric.packets;
export import belay.transport.fabric.endpoint;
export import belay.transport.fabric.wire;

export namespace belay::core {

// Stop the endpoint before the transport ends.
std::unique_ptr<Transport> open_fabric(std::shared_ptr<Endpoint> endpoint, const Job::Place& place,
                                       Screen screen);

}  // namespace belay::core
