// How the members of a new communicator come to share its context id. Ids are never reused, so
// nothing is given back, and constructors in different threads cannot get in each other's way.
module;
#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
export module belay.comm.agreement;
export import belay.collective.collective;
export import belay.comm.communicator;
import belay.base.fail;

export namespace belay::core {

// Every member proposes a fresh id, and the largest wins. A broadcast would be enough, but its root could
// run ahead of the others in a loop, and fill their memory with ids.
class Ballot {
 public:
  // Who answered a question that rides along.
  struct Answers {
    bool yes;
    bool no;
  };

  explicit Ballot(Engine& engine, bool answer = false)
      : mine_{static_cast<std::uint64_t>(engine.new_context_id()), answer, !answer} {}

  // An intracommunicator needs the first of these calls, and an intercommunicator both.
  Collective among_own_side(const Context& context) {
    return context.inter() ? maximum(own_side_).locally() : maximum(own_side_);
  }
  Collective with_other_side() { return maximum(other_side_); }

  // Makes the calls and waits for them.
  ContextId hold(Engine& engine, const Context& context) {
    run_collective(engine, context, among_own_side(context));
    if (context.inter()) run_collective(engine, context, with_other_side());
    return id();
  }

  [[nodiscard]] ContextId id() const { return ContextId{std::max(own_side_[0], other_side_[0])}; }
  [[nodiscard]] Answers own_side() const { return {own_side_[1] != 0, own_side_[2] != 0}; }
  [[nodiscard]] Answers other_side() const { return {other_side_[1] != 0, other_side_[2] != 0}; }

 private:
  using Words = std::array<std::uint64_t, 3>;

  Collective maximum(Words& result) const {
    const Data data{reinterpret_cast<std::byte*>(result.data()), std::ssize(result),
                    &predefined_type(Predefined::uint64)};
    return Collective::allreduce(mine_.data(), data, predefined_reduction(Operator::max));
  }

  Words mine_;
  Words own_side_{};
  Words other_side_{};
};

// A context for processes that have none of their own yet. Each of them works its id out from the group
// and `occasion`: a hash, in the upper half of the ids, which the engine never reaches. Two that
// are equal do harm only if they are in use at once.
Ref<Context> meeting(const Engine& engine, const Group& group, std::string occasion) {
  for (Rank rank = 0; rank < group.size(); ++rank)
    occasion += ' ' + std::to_string(world_rank(group.process(rank)));
  const ContextId id{std::hash<std::string>{}(occasion) | std::uint64_t{1} << 63};
  return make<Context>(id, group, group.rank_of(engine.place().self));
}

// A communicator that takes from `parent` what every child does.
Ref<Communicator> child_of(const Communicator& parent, ContextId id, Ref<const Group> group, Rank rank,
                           Ref<const Group> remote = nullptr) {
  auto child = make<Communicator>(parent.engine(), id, std::move(group), rank, std::move(remote));
  child->set_errhandler(parent.errhandler());
  return child;
}

}  // namespace belay::core
