// What one rank asks of a collective call. belay.collective.collective carries it out.
module;
#include <cstdint>
#include <span>
export module belay.collective.description;
export import belay.collective.blocks;
export import belay.collective.tuning;
export import belay.datatype.reduction;
export import belay.message.context;

export namespace belay::core {

// The lists last as long as the context. They may hold proc_null, and a rank more than once.
struct Neighbours {
  std::span<const Rank> sources;
  std::span<const Rank> destinations;
  // Both lists hold the lower and then the upper neighbour in each dimension. What is sent down arrives
  // from above, even where both neighbours are one rank.
  bool cartesian = false;
};

// Stands for the buffer that the standard lets MPI_IN_PLACE replace. A reduction takes the same
// memory for both buffers instead.
inline constexpr Data in_place{};

// Buffers that are not significant on a rank are not looked at. On an intercommunicator a root is
// `root_here`, `proc_null` or a remote rank, and there is a block for each remote rank.
struct Collective {
  // clang-format off
  enum class Pattern : std::uint8_t {
    barrier = 1, broadcast, gather, scatter, allgather, alltoall,
    reduce, allreduce, reduce_scatter, scan, exscan, neighbour_allgather, neighbour_alltoall,
  };
  // clang-format on

  static Collective barrier() { return {Pattern::barrier}; }
  static Collective broadcast(const Data& data, Rank root) { return {Pattern::broadcast, {}, data, root}; }

  // Blocks with arrays give the v and w forms. Only the root of these two has Blocks, so the other ranks
  // of a v form must say that they are `varying`.
  static Collective gather(const Data& send, const Blocks& receive, Rank root, bool varying = false) {
    return {Pattern::gather, send, receive, root, varying};
  }
  static Collective scatter(const Blocks& send, const Data& receive, Rank root, bool varying = false) {
    return {Pattern::scatter, send, receive, root, varying};
  }
  static Collective allgather(const Data& send, const Blocks& receive) {
    return {Pattern::allgather, send, receive};
  }
  static Collective alltoall(const Blocks& send, const Blocks& receive) {
    return {Pattern::alltoall, send, receive};
  }

  // `send` holds elements like those of `receive`, whose base matters only where there is a result.
  static Collective reduce(const void* send, const Data& receive, const Reduction& reduction, Rank root) {
    return reducing(Pattern::reduce, send, receive, reduction, root);
  }
  static Collective allreduce(const void* send, const Data& receive, const Reduction& reduction) {
    return reducing(Pattern::allreduce, send, receive, reduction);
  }
  static Collective scan(const void* send, const Data& receive, const Reduction& reduction) {
    return reducing(Pattern::scan, send, receive, reduction);
  }
  static Collective exscan(const void* send, const Data& receive, const Reduction& reduction) {
    return reducing(Pattern::exscan, send, receive, reduction);
  }
  // `send` holds a block for each rank of this side, one after another. They have `counts` elements, or
  // else as many as `receive`.
  static Collective reduce_scatter(const void* send, const Data& receive, const Reduction& reduction,
                                   Numbers counts = {}) {
    Collective call = reducing(Pattern::reduce_scatter, send, receive, reduction);
    if (counts) call.send = Blocks(call.send.first().base, counts, {}, *receive.type);
    return call;
  }

  static Collective neighbour_allgather(const Data& send, const Blocks& receive, const Neighbours& lists) {
    return {.pattern = Pattern::neighbour_allgather,
            .send = Blocks::repeated(send),
            .receive = receive,
            .neighbours = lists};
  }
  static Collective neighbour_alltoall(const Blocks& send, const Blocks& receive, const Neighbours& lists) {
    return {.pattern = Pattern::neighbour_alltoall, .send = send, .receive = receive, .neighbours = lists};
  }

  // The same call within each side of an intercommunicator. Both sides must make one, to stay in step.
  [[nodiscard]] Collective locally() const {
    Collective call = *this;
    call.local = true;
    return call;
  }

  // Whether it is a v or w form.
  [[nodiscard]] bool has_arrays() const { return varying || send.varying() || receive.varying(); }

  Pattern pattern;
  Blocks send;
  Blocks receive;
  Rank root = 0;
  bool varying = false;
  bool local = false;
  const Reduction* reduction = nullptr;
  Neighbours neighbours;
  const Tuning* tuning = nullptr;  // null lets the placement of the ranks choose

 private:
  static Collective reducing(Pattern pattern, const void* send, const Data& receive,
                             const Reduction& reduction, Rank root = 0) {
    return {.pattern = pattern,
            .send = Data{displaced(send, 0), receive.count, receive.type},
            .receive = receive,
            .root = root,
            .reduction = &reduction};
  }
};

}  // namespace belay::core
