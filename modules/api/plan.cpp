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
 public:
  // It borrows `call`.
  [[clang::always_inline]] Plan(const Communicator& comm, const detail::Call& call)
      : comm_(comm), call_(call) {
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
    return call_.receive.resize == nullptr || detail::reduces(call_.pattern) ||
           call_.pattern == Pattern::alltoall || (call_.same_size && call_.pattern != Pattern::scatter);
  }

  // The whole of an even call.
  [[nodiscard, clang::always_inline]] Collective evenly(const Reduction* reduction) const {
    if (call_.shares != nullptr) [[unlikely]]
      return in_shares(*reduction);
    if (call_.pattern == Pattern::broadcast) return Collective::broadcast(data_of(call_.send), call_.root);
    const Data send = first_block();
    Data receive{nullptr, send.count, send.type};
    if (received_ > 0) {
      const Bytes expected = send.bytes() * received_;
      receive = room_for(call_.receive, expected);
      if (sent_ > 0 && receive.bytes() != expected) [[unlikely]]
        reject_output(receive, expected);
      if (received_ > 1)
        receive.count = receive.type == send.type && sent_ > 0 ? send.count : block_of(receive);
    }
    return describe(send, receive, reduction, false);
  }

 protected:
  using Pattern = detail::Pattern;

  [[nodiscard, clang::always_inline]] Data first_block() const {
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

  [[nodiscard]] Count block_of(const Data& room) const {
    if (room.count % received_ != 0) reject_output(room, room.bytes());
    return room.count / received_;
  }

  // An output with `size` bytes, if it can be resized. That would move an input which lay in it.
  [[nodiscard, clang::always_inline]] Data room_for(const detail::Destination& destination,
                                                    Bytes size) const {
    const Data room = data_of(destination.room);
    const bool ready = destination.resize == nullptr || (room.bytes() == size && size > 0);
    if (sent_ > 0 && call_.send_part == nullptr) check_apart(data_of(call_.send), room, room.bytes() == size);
    return ready ? room : resize(destination, size);
  }

  [[clang::always_inline]] void check_apart(const Data& send, const Data& room, bool right_size) const {
    const std::less<const std::byte*> before;
    if (!before(send.base, room.base + room.bytes()) || !before(room.base, send.base + send.bytes()))
        [[likely]]
      return;
    const bool in_place =
        send.base == room.base && right_size && detail::reduces(call_.pattern) && sent_ == 1;
    if (!in_place && send.contiguous() && room.contiguous())
      fail(ErrorClass::buffer, "The input and the output overlap. Only a reduction can work in place.");
  }

  [[nodiscard, clang::always_inline]] Collective describe(const Blocks& send, const Blocks& receive,
                                                          const Reduction* reduction, bool varying) const {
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

  [[nodiscard, gnu::noinline]] Collective in_shares(const Reduction& reduction) const;
  void find_neighbours();
  void require_a_range_each(std::size_t ranges) const;
  [[nodiscard]] Neighbours neighbours() const;
  [[noreturn, gnu::cold]] void reject_output(const Data& room, Bytes expected) const;

  const Communicator& comm_;
  const detail::Call& call_;
  // The numbers of blocks on this rank.
  int sent_ = 1;
  int received_ = 1;
};

// A call whose ranks first tell each other the sizes. The two steps borrow from the plan.
class UnevenPlan : Plan {
 public:
  explicit UnevenPlan(const Plan& plan) : Plan(plan) {}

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

  Blocks make_room();

  Side send_;
  Side receive_;
};

void UnevenPlan::Side::add(const Data& part) {
  counts.push_back(part.count);
  places.push_back(reinterpret_cast<std::intptr_t>(part.base));
  types.push_back(part.type);
}

Collective Plan::in_shares(const Reduction& reduction) const {
  const std::vector<Count>& shares = *call_.shares;
  require_a_range_each(shares.size());
  const Data send = data_of(call_.send);
  const Bytes size = shares[comm_.rank()] * send.type->size();
  const Data receive = room_for(call_.receive, size);
  if (receive.bytes() != size) reject_output(receive, size);
  return Collective::reduce_scatter(send.base, receive, reduction, shares.data());
}

void Plan::require_a_range_each(std::size_t ranges) const {
  if (ranges != static_cast<std::size_t>(sent_))
    fail(ErrorClass::count, "The input has {} ranges for {} ranks. Give one for each.", ranges, sent_);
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

Collective UnevenPlan::exchange_sizes() {
  if (call_.send_part == nullptr) {
    send_.sizes.assign(sent_, first_block().bytes());
  } else if (sent_ > 0) {
    require_a_range_each(call_.send.count);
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

Blocks UnevenPlan::make_room() {
  const auto exactly = [&](const detail::Destination& destination, Bytes size) {
    const Data room = room_for(destination, size);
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

Collective UnevenPlan::unevenly() {
  if (call_.send.base == call_.receive.object && call_.send_part != nullptr)
    fail(ErrorClass::buffer, "The input is also the output. Only a reduction can work in place.");
  const Blocks send = call_.send_part != nullptr ? send_.parts() : Blocks(first_block());
  Collective call = describe(send, make_room(), nullptr, true);
  call.varying = call_.pattern != Pattern::broadcast;
  return call;
}

}  // namespace belay::core
