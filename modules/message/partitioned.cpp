// Partitioned communication. The two sides match once, in the order of their initialisation, through a
// message that names a context of their own. After that each run of partitions is an ordinary message
// there, sent as soon as it is ready.
module;
#include <cstddef>
export module belay.message.partitioned;
export import belay.message.persistent;

export namespace belay::core {

class Partitioned : public Persistent {
 public:
  using Persistent::Persistent;

  // The first is for a send and the second for a receive. Each raises an error on the other.
  virtual void mark_ready(int partition);
  virtual bool arrived(int partition);
};

// `partition` is the first of `partitions`.
Ref<Request> partitioned_send(Engine& engine, const Context& context, const Data& partition, int partitions,
                              Address to);
Ref<Request> partitioned_receive(Engine& engine, const Context& context, const Data& partition,
                                 int partitions, Address from);

}  // namespace belay::core
