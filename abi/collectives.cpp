// Collectives: which arguments are significant on which rank, and where MPI_IN_PLACE is allowed.
module;
#include <mpi.h>
#include <string>
export module belay.abi.collectives;
export import belay.abi.collective_arguments;

namespace belay::abi {
using namespace core;

constexpr const char* send_in_place = "Pass MPI_IN_PLACE as sendbuf, or use two buffers.";
constexpr const char* receive_in_place = "Pass MPI_IN_PLACE as recvbuf, or use two buffers.";

int peers(const Communicator& comm) { return comm.peers().size(); }
bool is_root(const Communicator& comm, Rank root) { return root == (comm.inter() ? root_here : comm.rank()); }
// Whether it has a block of its own, which the root's side of an intercommunicator has not.
bool has_block(Rank root) { return root >= 0; }

// Whether `buffer` is MPI_IN_PLACE, which must then be allowed.
bool uses_in_place(const Communicator& comm, const void* buffer, bool allowed = true) {
  if (buffer != MPI_IN_PLACE) return false;
  if (comm.inter())
    fail(ErrorClass::buffer, "MPI_IN_PLACE cannot be used on an intercommunicator. Give a buffer.");
  if (!allowed) fail(ErrorClass::buffer, "Only the root can use MPI_IN_PLACE in this call. Give a buffer.");
  return true;
}

Data own_block(const Communicator& comm, const UncheckedData& block, bool may_be_in_place = true) {
  return uses_in_place(comm, block.buffer, may_be_in_place) ? in_place : block.checked();
}

// As much of `blocks` as can be compared with another buffer at once.
Data extent_of(const Communicator& comm, const Blocks& blocks) {
  if (!blocks) return {};
  if (!blocks.varying()) return blocks.run(0, peers(comm));
  return comm.inter() ? Data{} : blocks[comm.rank()];
}

Ref<Request> gather_into(const UncheckedData& send, const Blocks& receive, Rank root, bool varying,
                         const Communicator& comm, Form form) {
  const Data own = has_block(root) ? own_block(comm, send, is_root(comm, root)) : Data{};
  require_apart(own, extent_of(comm, receive), send_in_place);
  return launch(comm, form, Collective::gather(own, receive, root, varying));
}

Ref<Request> scatter_from(const Blocks& send, const UncheckedData& receive, Rank root, bool varying,
                          const Communicator& comm, Form form) {
  const Data own = has_block(root) ? own_block(comm, receive, is_root(comm, root)) : Data{};
  require_apart(extent_of(comm, send), own, receive_in_place);
  return launch(comm, form, Collective::scatter(send, own, root, varying));
}

Ref<Request> allgather_into(const UncheckedData& send, const Blocks& receive, const Communicator& comm,
                            Form form) {
  const Data own = own_block(comm, send);
  require_apart(own, extent_of(comm, receive), send_in_place);
  return launch(comm, form, Collective::allgather(own, receive));
}

Ref<Request> exchange(const Blocks& send, const Blocks& receive, const Communicator& comm, Form form) {
  require_apart(extent_of(comm, send), extent_of(comm, receive), send_in_place);
  return launch(comm, form, Collective::alltoall(send, receive));
}

template <class TypeOrTypes>
Ref<Request> exchange_varying(VaryingBuffer&& send, bool in_place, const TypeOrTypes& sendtypes,
                              VaryingBuffer&& receive, const TypeOrTypes& recvtypes, const Communicator& comm,
                              Form form) {
  return exchange(in_place ? Blocks() : send.checked(sendtypes, peers(comm)),
                  receive.checked(recvtypes, peers(comm)), comm, form);
}

// Checks the buffers of a reduction that reads `operands` elements and fills `result`, and gives the
// one that it reads.
const void* checked_operand(const void* sendbuf, Count operands, const Data& result, const Reduction& op,
                            const Communicator& comm, bool may_be_in_place = true) {
  const Datatype& type = *result.type;
  op.check(type);
  if (uses_in_place(comm, sendbuf, may_be_in_place))
    return checked_data("recvbuf", result.base, operands, type).base;
  const Data send = checked_data("sendbuf", sendbuf, operands, type);
  if (result.count > 0)
    require_apart(send, checked_data("recvbuf", result.base, result.count, type), send_in_place);
  return sendbuf;
}

Data vector(void* buffer, Count count, const Datatype& type) { return {displaced(buffer, 0), count, &type}; }

void require_one_group(const Communicator& comm) {
  if (comm.inter()) {
    fail(ErrorClass::comm, "A scan is not defined on an intercommunicator, which {} is. Merge it first.",
         comm.describe());
  }
}

}  // namespace belay::abi

export namespace belay::abi {

Ref<Request> barrier(const Communicator& comm, Form form) {
  return launch(comm, form, Collective::barrier());
}

Ref<Request> bcast(const UncheckedData& data, Rank root, const Communicator& comm, Form form) {
  return launch(comm, form, Collective::broadcast(root == proc_null ? Data{} : data.checked(), root));
}

Ref<Request> gather(const UncheckedData& send, const UncheckedData& receive, Rank root,
                    const Communicator& comm, Form form) {
  return gather_into(send, is_root(comm, root) ? checked_blocks(receive, peers(comm)) : Blocks(), root, false,
                     comm, form);
}

Ref<Request> gatherv(const UncheckedData& send, void* recvbuf, const Array& counts,
                     const Array& displacements, Unchecked<Datatype> type, Rank root,
                     const Communicator& comm, Form form) {
  const VaryingBuffer receive("recvbuf", recvbuf, counts, displacements);
  return gather_into(send, is_root(comm, root) ? receive.checked(type, peers(comm)) : Blocks(), root, true,
                     comm, form);
}

Ref<Request> scatter(const UncheckedData& send, const UncheckedData& receive, Rank root,
                     const Communicator& comm, Form form) {
  return scatter_from(is_root(comm, root) ? checked_blocks(send, peers(comm)) : Blocks(), receive, root,
                      false, comm, form);
}

Ref<Request> scatterv(const void* sendbuf, const Array& counts, const Array& displacements,
                      Unchecked<Datatype> type, const UncheckedData& receive, Rank root,
                      const Communicator& comm, Form form) {
  const VaryingBuffer send("sendbuf", sendbuf, counts, displacements);
  return scatter_from(is_root(comm, root) ? send.checked(type, peers(comm)) : Blocks(), receive, root, true,
                      comm, form);
}

Ref<Request> allgather(const UncheckedData& send, const UncheckedData& receive, const Communicator& comm,
                       Form form) {
  return allgather_into(send, checked_blocks(receive, peers(comm)), comm, form);
}

Ref<Request> allgatherv(const UncheckedData& send, void* recvbuf, const Array& counts,
                        const Array& displacements, Unchecked<Datatype> type, const Communicator& comm,
                        Form form) {
  return allgather_into(
      send, VaryingBuffer("recvbuf", recvbuf, counts, displacements).checked(type, peers(comm)), comm, form);
}

Ref<Request> alltoall(const UncheckedData& send, const UncheckedData& receive, const Communicator& comm,
                      Form form) {
  return exchange(uses_in_place(comm, send.buffer) ? Blocks() : checked_blocks(send, peers(comm)),
                  checked_blocks(receive, peers(comm)), comm, form);
}

Ref<Request> alltoallv(const void* sendbuf, const Array& sendcounts, const Array& sdispls,
                       Unchecked<Datatype> sendtype, void* recvbuf, const Array& recvcounts,
                       const Array& rdispls, Unchecked<Datatype> recvtype, const Communicator& comm,
                       Form form) {
  return exchange_varying({"sendbuf", sendbuf, sendcounts, sdispls}, uses_in_place(comm, sendbuf), sendtype,
                          {"recvbuf", recvbuf, recvcounts, rdispls}, recvtype, comm, form);
}

Ref<Request> alltoallw(const void* sendbuf, const Array& sendcounts, const Array& sdispls,
                       const Types& sendtypes, void* recvbuf, const Array& recvcounts, const Array& rdispls,
                       const Types& recvtypes, const Communicator& comm, Form form) {
  return exchange_varying({"sendbuf", sendbuf, sendcounts, sdispls}, uses_in_place(comm, sendbuf), sendtypes,
                          {"recvbuf", recvbuf, recvcounts, rdispls}, recvtypes, comm, form);
}

Ref<Request> reduce(const void* sendbuf, void* recvbuf, Count count, const Datatype& type,
                    const Reduction& op, Rank root, const Communicator& comm, Form form) {
  const bool here = is_root(comm, root);
  const void* operand = nullptr;
  if (root != proc_null) {
    operand = checked_operand(has_block(root) ? sendbuf : nullptr, has_block(root) ? count : 0,
                              vector(recvbuf, here ? count : 0, type), op, comm, here);
  }
  return launch(comm, form, Collective::reduce(operand, vector(recvbuf, count, type), op, root));
}

Ref<Request> allreduce(const void* sendbuf, void* recvbuf, Count count, const Datatype& type,
                       const Reduction& op, const Communicator& comm, Form form) {
  const Data result = vector(recvbuf, count, type);
  return launch(comm, form,
                Collective::allreduce(checked_operand(sendbuf, count, result, op, comm), result, op));
}

Ref<Request> reduce_scatter_block(const void* sendbuf, void* recvbuf, Count count, const Datatype& type,
                                  const Reduction& op, const Communicator& comm, Form form) {
  const Data result = vector(recvbuf, count, type);
  const void* operand = checked_operand(sendbuf, total_count(count, comm.size()), result, op, comm);
  return launch(comm, form, Collective::reduce_scatter(operand, result, op));
}

Ref<Request> reduce_scatter(const void* sendbuf, void* recvbuf, const Array& recvcounts, const Datatype& type,
                            const Reduction& op, const Communicator& comm, Form form) {
  const Numbers counts = checked_counts(recvcounts, comm.size());
  Count total = 0;
  for (Rank rank = 0; rank < comm.size(); ++rank) {
    if (__builtin_add_overflow(total, counts[rank], &total)) {
      fail(ErrorClass::count, "recvcounts add up to more than any memory holds. Check them.");
    }
  }
  const Data result = vector(recvbuf, counts[comm.rank()], type);
  const void* operand = checked_operand(sendbuf, total, result, op, comm);
  return launch(comm, form, Collective::reduce_scatter(operand, result, op, counts));
}

Ref<Request> scan(const void* sendbuf, void* recvbuf, Count count, const Datatype& type, const Reduction& op,
                  const Communicator& comm, Form form) {
  require_one_group(comm);
  const Data result = vector(recvbuf, count, type);
  return launch(comm, form, Collective::scan(checked_operand(sendbuf, count, result, op, comm), result, op));
}

Ref<Request> exscan(const void* sendbuf, void* recvbuf, Count count, const Datatype& type,
                    const Reduction& op, const Communicator& comm, Form form) {
  require_one_group(comm);
  // Rank 0 gets no result, so it need not give a buffer.
  const Count written = comm.rank() == 0 && recvbuf == nullptr ? 0 : count;
  const void* operand = checked_operand(sendbuf, count, vector(recvbuf, written, type), op, comm);
  return launch(comm, form, Collective::exscan(operand, vector(recvbuf, count, type), op));
}

}  // namespace belay::abi
