// A context with all that users hang on it. belay.comm.constructors makes them.
module;
#include <string>
#include <utility>
#include <vector>
export module belay.comm.communicator;
export import belay.comm.errhandler;
export import belay.comm.info;
export import belay.message.engine;

export namespace belay::core {

// One rank's neighbours, in the order of the blocks of a neighbourhood collective. They may repeat,
// and may be proc_null. belay.comm.topology has the three kinds.
class Topology : public Object {
 public:
  enum class Shape { cartesian, graph, distributed_graph };

  explicit Topology(Shape kind) : shape(kind) {}

  // In a Cartesian one, block 2d goes down dimension d and arrives as block 2d + 1, and the other way
  // round, even when both neighbours are the same rank.
  const Shape shape;
  std::vector<Rank> sources;
  std::vector<Rank> destinations;
};

class Communicator : public Context, public HasErrhandler {
 public:
  static constexpr Kind kind = Kind::comm;

  // `remote` is the other side of an intercommunicator.
  Communicator(Engine& engine, ContextId id, Ref<const Group> group, Rank rank,
               Ref<const Group> remote = nullptr)
      : Context(id, std::move(group), rank, std::move(remote)), engine_(engine) {}

  [[nodiscard]] Engine& engine() const { return engine_; }
  // Its name, or failing that its size.
  [[nodiscard]] std::string describe() const override;

  // A place for belay.comm.attributes.
  [[nodiscard]] Ref<Object>& attributes() const { return attributes_; }

  std::string name;
  // These three may be null.
  Ref<const Info> hints;
  Ref<const Topology> topology;
  Ref<Object> send_buffer;  // from MPI_Comm_attach_buffer

 private:
  Engine& engine_;
  mutable Ref<Object> attributes_;
};

}  // namespace belay::core
