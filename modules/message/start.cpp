// Starting the engine of this process.
module;
#include <memory>
export module belay.message.start;
export import belay.message.engine;

export namespace belay::core {

// Joins the job that a launcher started, or a job of one, and opens the transports that it needs.
// Every rank of the job calls this. It can be called again after Engine::finish.
std::unique_ptr<Engine> start_engine(Lock& lock);

}  // namespace belay::core
