// Partitioned communication.
module;
#include <span>
export module belay.abi.partitioned;
import belay.abi;
import belay.message.partitioned;

namespace belay::abi {
using namespace core;

Data first_partition(const void* buffer, int partitions, Count count, const Datatype& type) {
  Count total = 0;
  if (__builtin_mul_overflow(kind::count::in("count", count), kind::natural::in("partitions", partitions),
                             &total)) {
    fail(ErrorClass::count, "{} partitions of {} elements are more than any memory holds.", partitions,
         count);
  }
  return {checked_data("buf", buffer, total, type).base, count, &type};
}

// Errors go to the handler of the request's communicator.
template <class Action>
auto with_partitions(Request& request, Action action) {
  try {
    auto* partitioned = dynamic_cast<Partitioned*>(&request);
    if (partitioned == nullptr)
      fail(ErrorClass::request, "The request is not from MPI_Psend_init or MPI_Precv_init.");
    return action(*partitioned);
  } catch (const Error& error) {
    raise_on(request.context(), error);
  }
}

}  // namespace belay::abi

export namespace belay::abi {

Ref<Request> psend_init(const void* buffer, int partitions, Count count, const Datatype& type, Rank dest,
                        Tag tag, const Communicator& comm, const Info& /*hints*/) {
  return partitioned_send(engine(), comm, first_partition(buffer, partitions, count, type), partitions,
                          {dest, tag});
}

Ref<Request> precv_init(void* buffer, int partitions, Count count, const Datatype& type, Rank source, Tag tag,
                        const Communicator& comm, const Info& /*hints*/) {
  return partitioned_receive(engine(), comm, first_partition(buffer, partitions, count, type), partitions,
                             {source, tag});
}

void pready_list(std::span<const int> partitions, Request& request) {
  with_partitions(request, [&](Partitioned& sending) {
    for (const int partition : partitions) sending.mark_ready(partition);
  });
  engine().poll();
}

void pready(int partition, Request& request) { pready_list({&partition, 1}, request); }

void pready_range(int low, int high, Request& request) {
  with_partitions(request, [&](Partitioned& sending) {
    for (int partition = low; partition <= high; ++partition) sending.mark_ready(partition);
  });
  engine().poll();
}

bool parrived(Unchecked<Request> request, int partition) {
  if (request.is_null()) return true;
  engine().poll_politely();
  return with_partitions(request.get(), [&](Partitioned& receiving) { return receiving.arrived(partition); });
}

}  // namespace belay::abi
