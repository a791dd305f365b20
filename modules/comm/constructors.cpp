// Making communicators. Each call is collective over its parent unless it says otherwise, takes
// logarithmic rounds, and gives null to a rank that it leaves out. Releasing one involves no other rank.
module;
#include <string_view>
export module belay.comm.constructors;
export import belay.comm.communicator;
export import belay.message.group_algebra;

export namespace belay::core {

// With the topology and the attributes, but neither the name nor the hints. It shares the groups.
Ref<Communicator> duplicate(const Communicator& parent);

struct PendingDuplicate {
  Ref<Communicator> communicator;  // carries no message until the request is done
  Ref<Request> request;
};
PendingDuplicate start_duplicate(const Communicator& parent);

// The ranks below `size` of an intracommunicator, in their order.
Ref<Communicator> first_ranks(const Communicator& parent, int size);

// The ranks of each colour, ordered by key and then as they were. `undefined` leaves a rank out.
Ref<Communicator> split(const Communicator& parent, int colour, int key);

// Ranks may give different groups, if those are disjoint.
Ref<Communicator> create(const Communicator& parent, const Group& group);

// These two are collective over `group` alone. The tag tells apart calls that run at the same time.
Ref<Communicator> create_among(const Communicator& parent, const Group& group, Tag tag);
Ref<Communicator> create_from_group(Engine& engine, const Group& group, std::string_view tag);

// One side of an intercommunicator in the making, which reaches the other through `peers`.
// Only the leader's `peers` and `remote_leader` are looked at.
Ref<Communicator> connect_sides(const Communicator& local, Rank leader, const Communicator* peers,
                                Rank remote_leader, Tag tag);
Ref<Communicator> connect_groups(Engine& engine, const Group& local, Rank leader, const Group* remote,
                                 Rank remote_leader, std::string_view tag);

// Both sides of an intercommunicator, with the `high` one last.
Ref<Communicator> merge(const Communicator& parent, bool high);

Likeness compare(const Communicator& first, const Communicator& second);

// These raise MPI_ERR_COMM for the other sort.
void require_intra(const Communicator& communicator);
void require_inter(const Communicator& communicator);

}  // namespace belay::core
