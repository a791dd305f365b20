// Collectives over the neighbours in a topology. None of them allows MPI_IN_PLACE.
module;
#include <vector>
export module belay.abi.neighbors;
export import belay.abi.collective_arguments;

namespace belay::abi {
using namespace core;

struct Neighbourhood {
  explicit Neighbourhood(const Communicator& comm) : comm(comm) {
    if (!comm.topology) {
      fail(ErrorClass::topology,
           "{} has no topology. Use a communicator from MPI_Cart_create or MPI_Dist_graph_create_adjacent.",
           comm.describe());
    }
    lists = {comm.topology->sources, comm.topology->destinations,
             comm.topology->shape == Topology::Shape::cartesian};
  }

  [[nodiscard]] int sources() const { return static_cast<int>(lists.sources.size()); }
  [[nodiscard]] int destinations() const { return static_cast<int>(lists.destinations.size()); }

  [[nodiscard]] Ref<Request> allgather(const UncheckedData& send, const Blocks& receive, Form form) const {
    const Data own = checked_blocks(send, destinations() > 0 ? 1 : 0).first();
    return launch(comm, form, Collective::neighbour_allgather(own, receive, lists));
  }
  [[nodiscard]] Ref<Request> alltoall(const Blocks& send, const Blocks& receive, Form form) const {
    // Only this much overlap is certain to be a mistake: halos often lie among the data that is sent.
    if (sources() > 0 && destinations() > 0 && lists.sources[0] != proc_null &&
        lists.destinations[0] != proc_null) {
      require_apart(send[0], receive[0], "Use two buffers.");
    }
    return launch(comm, form, Collective::neighbour_alltoall(send, receive, lists));
  }
  template <class TypeOrTypes>
  Ref<Request> alltoall(VaryingBuffer&& send, const TypeOrTypes& sendtypes, VaryingBuffer&& receive,
                        const TypeOrTypes& recvtypes, Form form) const {
    return alltoall(send.checked(sendtypes, destinations()), receive.checked(recvtypes, sources()), form);
  }

  const Communicator& comm;
  Neighbours lists;
};

}  // namespace belay::abi

export namespace belay::abi {

Ref<Request> neighbor_allgather(const UncheckedData& send, const UncheckedData& receive,
                                const Communicator& comm, Form form) {
  const Neighbourhood around(comm);
  return around.allgather(send, checked_blocks(receive, around.sources()), form);
}

Ref<Request> neighbor_allgatherv(const UncheckedData& send, void* recvbuf, const Array& counts,
                                 const Array& displacements, Unchecked<Datatype> type,
                                 const Communicator& comm, Form form) {
  const Neighbourhood around(comm);
  const VaryingBuffer receive("recvbuf", recvbuf, counts, displacements);
  return around.allgather(send, receive.checked(type, around.sources()), form);
}

Ref<Request> neighbor_alltoall(const UncheckedData& send, const UncheckedData& receive,
                               const Communicator& comm, Form form) {
  const Neighbourhood around(comm);
  return around.alltoall(checked_blocks(send, around.destinations()),
                         checked_blocks(receive, around.sources()), form);
}

Ref<Request> neighbor_alltoallv(const void* sendbuf, const Array& sendcounts, const Array& sdispls,
                                Unchecked<Datatype> sendtype, void* recvbuf, const Array& recvcounts,
                                const Array& rdispls, Unchecked<Datatype> recvtype, const Communicator& comm,
                                Form form) {
  return Neighbourhood(comm).alltoall({"sendbuf", sendbuf, sendcounts, sdispls}, sendtype,
                                      {"recvbuf", recvbuf, recvcounts, rdispls}, recvtype, form);
}

Ref<Request> neighbor_alltoallw(const void* sendbuf, const Array& sendcounts, const Array& sdispls,
                                const Types& sendtypes, void* recvbuf, const Array& recvcounts,
                                const Array& rdispls, const Types& recvtypes, const Communicator& comm,
                                Form form) {
  return Neighbourhood(comm).alltoall({"sendbuf", sendbuf, sendcounts, sdispls}, sendtypes,
                                      {"recvbuf", recvbuf, recvcounts, rdispls}, recvtypes, form);
}

}  // namespace belay::abi
