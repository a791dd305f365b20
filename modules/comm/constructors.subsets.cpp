// Communicators over some of the processes.
module;
#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>
module belay.comm.constructors;
import belay.base.fail;
import belay.comm.agreement;

namespace belay::core {
namespace {

// What each rank tells all others in a split.
struct Wish {
  ContextId id;
  int colour;
  int key;
};

// The members of one side that chose a colour.
struct Part {
  Ref<Group> group;
  ContextId id;  // the one that its first member proposed
};

// `side` is the parent's group or its remote one.
Part gather_part(const Communicator& parent, const Group& side, Wish mine) {
  std::vector<Wish> wishes(side.size());
  const auto call =
      Collective::allgather(raw_bytes(&mine, sizeof mine), raw_bytes(wishes.data(), sizeof mine));
  run_collective(parent.engine(), parent, parent.inter() && &side == &parent.group() ? call.locally() : call);
  if (mine.colour < 0) return {};

  std::vector<std::pair<int, Rank>> order;
  order.reserve(wishes.size());
  for (Rank rank = 0; rank < side.size(); ++rank) {
    if (wishes[rank].colour == mine.colour) order.emplace_back(wishes[rank].key, rank);
  }
  if (order.empty()) return {};
  std::ranges::sort(order);

  std::vector<Process> members(order.size());
  std::ranges::transform(order, members.begin(),
                         [&](const auto& place) { return side.process(place.second); });
  Part part{make<Group>(std::move(members)), wishes[order[0].second].id};
  part.group->set_session(side.session());
  return part;
}

void require_subgroup(const Group& group, const Communicator& parent) {
  if (const Ref<Group> strangers = subtract(group, parent.group()); strangers->size() > 0) {
    fail(ErrorClass::group,
         "The group holds world rank {}, which is not in {}. Derive it from that one's group.",
         world_rank(strangers->process(0)), parent.describe());
  }
}

Ref<Communicator> create_at_meeting(Engine& engine, const Group& group, std::string occasion) {
  if (group.rank_of(engine.place().self) == undefined) return nullptr;
  const Ref<Context> members = meeting(engine, group, std::move(occasion));
  return make<Communicator>(engine, Ballot(engine).hold(engine, *members), group, members->rank());
}

}  // namespace

// A rank with a bad argument takes part before it says so, here and in create(), and the others go on.
Ref<Communicator> split(const Communicator& parent, int colour, int key) {
  const Wish mine{parent.engine().new_context_id(), colour, key};
  Part local = gather_part(parent, parent.group(), mine);
  Part remote = parent.inter() ? gather_part(parent, parent.peers(), mine) : Part{};
  if (colour < 0 && colour != undefined) {
    fail(ErrorClass::arg, "The colour is {}. Use 0 or more, or MPI_UNDEFINED to stay out.", colour);
  }
  if (!local.group || (parent.inter() && !remote.group)) return nullptr;
  const Rank rank = local.group->rank_of(parent.group().process(parent.rank()));
  return child_of(parent, std::max(local.id, remote.id), std::move(local.group), rank,
                  std::move(remote.group));
}

Ref<Communicator> create(const Communicator& parent, const Group& group) {
  const Rank rank = translate(parent.group(), parent.rank(), group);
  const int colour = rank == undefined ? undefined : parent.inter() ? 0 : world_rank(group.process(0));
  Ref<Communicator> child = split(parent, colour, rank);
  require_subgroup(group, parent);
  if (child && compare(child->group(), group) != Likeness::identical) {
    fail(ErrorClass::group,
         "The members of the group did not all give that group. Give the same one on each.");
  }
  return child;
}

Ref<Communicator> create_among(const Communicator& parent, const Group& group, Tag tag) {
  require_intra(parent);
  require_subgroup(group, parent);
  Ref<Communicator> child = create_at_meeting(
      parent.engine(), group, text("tag {} of {}:", tag, static_cast<std::uint64_t>(parent.id())));
  if (child) child->set_errhandler(parent.errhandler());
  return child;
}

Ref<Communicator> create_from_group(Engine& engine, const Group& group, std::string_view tag) {
  return create_at_meeting(engine, group, text("group {}:", tag));
}

}  // namespace belay::core
