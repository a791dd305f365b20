// Turning a collective call from C++ into the engine's, with the counts and displacements that it lacks.
module;
#include <cstddef>
#include <cstdint>
#include <functional>
#include <numeric>
#include <vector>
export module belay.api.plan;
export import belay.api.boundary;
export import belay.api.call;
export import belay.collective.collective;

export namespace belay::core {

class Plan {
  using Pattern = detail::Pattern;

 public:
  // It borrows `call`.
  Plan(const Communicator& comm, const detail::Call& call) : comm_(comm), call_(call) {
    if (call.root < 0 || call.root >= comm.size()) [[unlikely]]
      fail(ErrorClass::root, "The root is {}. Use a rank from 0 to {}.", call.root, comm.size() - 1);
    const int all = comm.size();
    const int at_root = comm.rank() == call.root ? 1 : 0;
    switch (call.pattern) {
      case Pattern::broadcast: sent_ = at_root, received_ = 1 - at_root; break;
      case Pattern::gather: received_ = at_root * all; break;
      case Pattern::scatter: sent_ = at_root * all; break;
      case Pattern::allgather: received_ = all; break;
      case Pattern::alltoall: sent_ = received_ = all; break;
      case Pattern::reduce: received_ = at_root; break;
      case Pattern::reduce_scatter: sent_ = all; break;
      case Pattern::neighbour_allgather:
      case Pattern::neighbour_alltoall: find_neighbours(); break;
      default: break;
    }
  }

  // Whether ranks can size their outputs without asking. It depends on types alone, so all ranks agree.
  [[nodiscard]] bool even() const {
    if (call_.send_part != nullptr || call_.receive_part != nullptr) return false;
    return !call_.receive.resizable || detail::reduces(call_.pattern) || call_.pattern == Pattern::alltoall ||
           (call_.same_size && call_.pattern != Pattern::scatter);
  }

  // The whole of an even call.
  [[nodiscard]] Collective evenly(const Reduction* reduction) const {
    const Data send = first_block();
    Data receive{nullptr, send.count, send.type};
    if (received_ > 0) {
      receive = fit(call_.receive, send.bytes() * received_);
      const Bytes expected = sent_ > 0 ? send.bytes() * received_ : receive.bytes();
      if (receive.bytes() != expected || (received_ > 1 && receive.count % received_ != 0)) [[unlikely]]
        reject_output(receive, expected);
      if (received_ > 1) receive.count /= received_;
      if (sent_ > 0) check_apart(send, receive);
    }
    if (reduction != nullptr && (call_.send.type != call_.receive.element || receive.type != send.type))
        [[unlikely]]
      fail(ErrorClass::type, "A reduction cannot work on a Slice. Copy its elements into a container.");
    return describe(send, receive, reduction, false);
  }

  // The two steps of any other call. Their results borrow from the plan.
  Collective exchange_sizes();
  Collective unevenly();

 private:
  // Where the blocks of one side are: in bytes from address 0 if they are parts, and otherwise in elements.
  struct Side {
    void add(const Data& part);
    [[nodiscard]] Blocks parts() const { return {nullptr, counts.data(), places.data(), types.data()}; }

    std::vector<Bytes> sizes;
    std::vector<Count> counts;
    std::vector<Bytes> places;
    std::vector<const Datatype*> types;
  };

  [[nodiscard]] Data first_block() const {
    Data send = data_of(call_.send);
    if (sent_ > 1) {
      if (send.count % sent_ != 0) [[unlikely]]
        fail(ErrorClass::count,
             "The input's {} elements do not divide among {} ranks. Give a range for each.", send.count,
             sent_);
      send.count /= sent_;
    }
    return send;
  }

  void check_apart(const Data& send, const Data& receive) const {
    if (send.base == receive.base && detail::reduces(call_.pattern) && sent_ == 1) return;
    const std::less<const std::byte*> before;
    if (send.contiguous() && receive.contiguous() &&
        before(send.base, receive.base + receive.bytes() * received_) &&
        before(receive.base, send.base + send.bytes() * sent_)) [[unlikely]]
      fail(ErrorClass::buffer, "The input and the output overlap. Only a reduction can work in place.");
  }

  [[nodiscard]] Collective describe(const Blocks& send, const Blocks& receive, const Reduction* reduction,
                                    bool varying) const {
    const Data& in = send.first();
    const Data& out = receive.first();
    switch (call_.pattern) {
      case Pattern::barrier: return Collective::barrier();
      case Pattern::broadcast: return Collective::broadcast(sent_ > 0 ? in : out, call_.root);
      case Pattern::gather:
        return Collective::gather(in, received_ > 0 ? receive : Blocks(), call_.root, varying);
      case Pattern::scatter:
        return Collective::scatter(sent_ > 0 ? send : Blocks(), out, call_.root, varying);
      case Pattern::allgather: return Collective::allgather(in, receive);
      case Pattern::alltoall: return Collective::alltoall(send, receive);
      case Pattern::reduce: return Collective::reduce(in.base, out, *reduction, call_.root);
      case Pattern::allreduce: return Collective::allreduce(in.base, out, *reduction);
      case Pattern::reduce_scatter: return Collective::reduce_scatter(in.base, out, *reduction);
      case Pattern::scan: return Collective::scan(in.base, out, *reduction);
      case Pattern::exscan: return Collective::exscan(in.base, out, *reduction);
      case Pattern::neighbour_allgather: return Collective::neighbour_allgather(in, receive, neighbours());
      case Pattern::neighbour_alltoall: break;
    }
    return Collective::neighbour_alltoall(send, receive, neighbours());
  }

  void find_neighbours();
  [[nodiscard]] Neighbours neighbours() const;
  [[noreturn, gnu::cold]] void reject_output(const Data& room, Bytes expected) const;
  Blocks make_room();

  const Communicator& comm_;
  const detail::Call& call_;
  // The numbers of blocks on this rank.
  int sent_ = 1;
  int received_ = 1;
  Side send_;
  Side receive_;
};

void Plan::Side::add(const Data& part) {
  counts.push_back(part.count);
  places.push_back(reinterpret_cast<std::intptr_t>(part.base));
  types.push_back(part.type);
}

void Plan::find_neighbours() {
  if (!comm_.topology)
    fail(ErrorClass::topology, "The ranks of {} have no neighbours. Use a Cartesian or a Graph.",
         comm_.describe());
  received_ = static_cast<int>(comm_.topology->sources.size());
  if (call_.pattern == Pattern::neighbour_alltoall)
    sent_ = static_cast<int>(comm_.topology->destinations.size());
}

Neighbours Plan::neighbours() const {
  const Topology& topology = *comm_.topology;
  return {topology.sources, topology.destinations, topology.shape == Topology::Shape::cartesian};
}

void Plan::reject_output(const Data& room, Bytes expected) const {
  fail(ErrorClass::count,
       "The output holds {}, but {} blocks with {} bytes in all are coming.\nGive it that size and the type "
       "of "
       "the input, or use a container.",
       core::describe(room.signature(), room.bytes()), received_, expected);
}

Collective Plan::exchange_sizes() {
  if (call_.send_part == nullptr) {
    send_.sizes.assign(sent_, first_block().bytes());
  } else if (sent_ > 0) {
    if (call_.send.count != static_cast<std::size_t>(sent_))
      fail(ErrorClass::count, "The input has {} ranges for {} ranks. Give one for each.", call_.send.count,
           sent_);
    for (int index = 0; index < sent_; ++index) {
      const Data part = data_of(call_.send_part(call_.send.base, index));
      send_.add(part);
      send_.sizes.push_back(part.bytes());
    }
  }
  receive_.sizes.assign(received_, 0);
  const auto each = [](std::vector<Bytes>& sizes) {
    return Data{displaced(sizes.data(), 0), 1, &predefined_type(Predefined::int64)};
  };
  return describe(each(send_.sizes), each(receive_.sizes), nullptr, false);
}

Blocks Plan::make_room() {
  const auto exactly = [&](const detail::Destination& destination, Bytes size) {
    const Data room = fit(destination, size);
    if (room.bytes() != size) reject_output(room, size);
    return room;
  };
  if (received_ == 0) return raw_bytes(nullptr, 0);
  if (call_.receive_part != nullptr) {
    for (int index = 0; index < received_; ++index) {
      receive_.add(
          exactly(call_.receive_part(call_.receive.object, received_, index), receive_.sizes[index]));
    }
    return receive_.parts();
  }
  const Data room = exactly(call_.receive, std::reduce(receive_.sizes.begin(), receive_.sizes.end()));
  if (!detail::receives_parts(call_.pattern)) return room;
  Count next = 0;
  for (const Bytes size : receive_.sizes) {
    receive_.places.push_back(next);
    next += receive_.counts.emplace_back(size / room.type->size());
  }
  return {room.base, receive_.counts.data(), receive_.places.data(), *room.type};
}

Collective Plan::unevenly() {
  if (call_.send.base == call_.receive.object && call_.send_part != nullptr)
    fail(ErrorClass::buffer, "The input is also the output. Only a reduction can work in place.");
  const Blocks send = call_.send_part != nullptr ? send_.parts() : Blocks(first_block());
  Collective call = describe(send, make_room(), nullptr, true);
  call.varying = call_.pattern != Pattern::broadcast;
  return call;
}

}  // namespace belay::core
