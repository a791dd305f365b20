// Communicators: asking about them, making them and freeing them.
module;
#include <mpi.h>
#include <string_view>
#include <tuple>
#include <utility>
export module belay.abi.communicators;
export import belay.abi;
export import belay.comm.constructors;
import belay.comm.attributes;
import belay.comm.hints;
import belay.comm.placement;

namespace belay::abi {
using namespace core;

export Ref<Communicator> with_hints(Ref<Communicator> comm, const Info& info) {
  if (comm) take_hints(*comm, info);
  return comm;
}

// For the constructors that have no parent to take a handler from.
template <class Make>
Ref<Communicator> with_handler(const Errhandler& handler, Make make) {
  const Ref<const Errhandler> kept = handler.suited_to(Kind::comm);
  Ref<Communicator> comm = make();
  if (comm) comm->set_errhandler(*kept);
  return comm;
}

}  // namespace belay::abi

export namespace belay::abi {

int comm_size(const Communicator& comm) { return comm.size(); }
Rank comm_rank(const Communicator& comm) { return comm.rank(); }
bool comm_test_inter(const Communicator& comm) { return comm.inter(); }
Likeness comm_compare(const Communicator& first, const Communicator& second) {
  return compare(first, second);
}

// A copy has a handle of its own, so freeing it twice is caught.
Ref<Group> comm_group(const Communicator& comm) { return make<Group>(comm.group()); }

Ref<Group> comm_remote_group(const Communicator& comm) {
  require_inter(comm);
  return make<Group>(comm.peers());
}

int comm_remote_size(const Communicator& comm) {
  require_inter(comm);
  return comm.peers().size();
}

std::string_view comm_get_name(Unchecked<Communicator> comm) {
  if (comm.is_null()) return "MPI_COMM_NULL";
  return comm.get().name;
}

void comm_set_name(Communicator& comm, std::string_view name) { comm.name = kept_name(name); }

Ref<Info> comm_get_info(const Communicator& comm) { return hints_in_use(comm); }
void comm_set_info(Communicator& comm, const Info& info) { take_hints(comm, info); }

Ref<Communicator> comm_dup(const Communicator& comm) { return duplicate(comm); }
Ref<Communicator> comm_dup_with_info(const Communicator& comm, const Info& info) {
  return with_hints(duplicate(comm), info);
}

PendingDuplicate comm_idup(const Communicator& comm) { return start_duplicate(comm); }

PendingDuplicate comm_idup_with_info(const Communicator& comm, const Info& info) {
  PendingDuplicate pending = start_duplicate(comm);
  take_hints(*pending.communicator, info);
  return pending;
}

Ref<Communicator> comm_split(const Communicator& comm, int colour, int key) {
  return split(comm, colour, key);
}

// An unguided split tells the caller, through `info`, which resource it chose.
Ref<Communicator> comm_split_type(const Communicator& comm, int type, int key, const Info& info) {
  Ref<Communicator> part = split_by_type(comm, static_cast<SplitType>(type), key, info);
  if (part && type == MPI_COMM_TYPE_HW_UNGUIDED && !Registry::predefined(info.handle())) {
    registry().get<Info>(info.handle()).merge(*part->hints);
  }
  return with_hints(std::move(part), info);
}

Ref<Communicator> comm_create(const Communicator& comm, const Group& group) { return create(comm, group); }

Ref<Communicator> comm_create_group(const Communicator& comm, const Group& group, Tag tag) {
  return create_among(comm, group, tag);
}

Ref<Communicator> comm_create_from_group(const Group& group, std::string_view tag, const Info& info,
                                         const Errhandler& handler) {
  return with_handler(handler, [&] { return with_hints(create_from_group(engine(), group, tag), info); });
}

Ref<Communicator> intercomm_create(const Communicator& local, Rank leader, Unchecked<Communicator> peers,
                                   Rank remote_leader, Tag tag) {
  return connect_sides(local, leader, peers.find(), remote_leader, tag);
}

Ref<Communicator> intercomm_create_from_groups(const Group& local, Rank leader, Unchecked<Group> remote,
                                               Rank remote_leader, std::string_view tag, const Info& info,
                                               const Errhandler& handler) {
  return with_handler(handler, [&] {
    return with_hints(connect_groups(engine(), local, leader, remote.find(), remote_leader, tag), info);
  });
}

Ref<Communicator> intercomm_merge(const Communicator& comm, bool high) { return merge(comm, high); }

// Pending operations own the communicator too, so they go on. If a delete callback fails, the handle stays.
void comm_free(Held<Communicator> comm) {
  Attributes(comm.freeable()).clear();
  comm.release();
}

}  // namespace belay::abi
