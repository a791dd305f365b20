// Communicators over the groups of their parent, which cost one small reduction and constant memory.
module;
#include <algorithm>
#include <array>
#include <utility>
module belay.comm.constructors;
import belay.comm.agreement;
import belay.comm.attributes;
import belay.message.joined;

namespace belay::core {
namespace {

Ref<Communicator> twin_of(const Communicator& parent, ContextId id) {
  auto twin =
      child_of(parent, id, parent.group(), parent.rank(), parent.inter() ? Ref(parent.peers()) : nullptr);
  twin->topology = parent.topology;
  return twin;
}

// Gives a duplicate its id when the ballot is over.
class Duplication final : public Joined {
 public:
  Duplication(const Communicator& parent, Communicator& twin)
      : Joined(parent.engine(), &parent), ballot_(parent.engine()), twin_(twin) {
    add(start_collective(parent.engine(), parent, ballot_.among_own_side(parent)));
    if (parent.inter()) add(start_collective(parent.engine(), parent, ballot_.with_other_side()));
  }

  // It uses none of the caller's memory.
  bool let_go() override { return true; }

 private:
  void conclude() noexcept override { std::exchange(twin_, nullptr)->set_id(ballot_.id()); }

  Ballot ballot_;
  Ref<Communicator> twin_;
};

}  // namespace

// Attributes are copied after the ballot has begun, so a callback that fails holds up no other rank.
Ref<Communicator> duplicate(const Communicator& parent) {
  auto twin = twin_of(parent, Ballot(parent.engine()).hold(parent.engine(), parent));
  Attributes(parent).copy_to(Attributes(*twin));
  return twin;
}

PendingDuplicate start_duplicate(const Communicator& parent) {
  // Until it has the agreed id, it has one that no other rank knows.
  auto twin = twin_of(parent, parent.engine().new_context_id());
  auto request = make<Duplication>(parent, *twin);
  request->seal();
  Attributes(parent).copy_to(Attributes(*twin));
  return {std::move(twin), std::move(request)};
}

Ref<Communicator> first_ranks(const Communicator& parent, int size) {
  const ContextId id = Ballot(parent.engine()).hold(parent.engine(), parent);
  if (parent.rank() >= size) return nullptr;
  if (size == parent.size()) return child_of(parent, id, parent.group(), parent.rank());
  const std::array prefix{RankRange{.first = 0, .last = size - 1, .stride = 1}};
  return child_of(parent, id, include(parent.group(), ranks_in(parent.group(), prefix)), parent.rank());
}

Likeness compare(const Communicator& first, const Communicator& second) {
  if (&first == &second) return Likeness::identical;
  if (first.inter() != second.inter()) return Likeness::unequal;
  const Likeness remote = first.inter() ? compare(first.peers(), second.peers()) : Likeness::identical;
  return std::max({Likeness::congruent, compare(first.group(), second.group()), remote});
}

}  // namespace belay::core
