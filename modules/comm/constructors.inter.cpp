// Joining two groups into an intercommunicator, and an intercommunicator into one group.
module;
#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>
module belay.comm.constructors;
import belay.base.fail;
import belay.comm.agreement;

namespace belay::core {
namespace {

// The way from one leader to the other.
struct Line {
  Ref<const Context> context;
  Rank rank = proc_null;
  Tag tag = 0;
};

// What a leader tells the other, and then passes on to its own side. The members follow.
struct Introduction {
  ContextId id{};
  int size = 0;
  ErrorClass failure = ErrorClass::success;
};

Data bytes_of(Introduction& introduction) { return raw_bytes(&introduction, sizeof introduction); }
Data bytes_of(std::vector<Process>& members) {
  return raw_bytes(members.data(), std::ssize(members) * Bytes{sizeof(Process)});
}

void trade(Engine& engine, const Line& line, const Data& mine, const Data& theirs) {
  const Address address{.rank = line.rank, .tag = line.tag, .lane = Lane::construction};
  const Ref<Request> receiving = engine.receive(*line.context, theirs, address);
  if (const Ref<Request> sending = engine.send(*line.context, mine, address)) engine.wait(*sending);
  engine.wait(*receiving);
  receiving->raise_error();
}

// The leader calls `dial`. If its arguments are bad, its whole side hears of it rather than wait.
template <class Dial>
Ref<Communicator> connect(Engine& engine, const Context& local, Rank leader, Dial dial) {
  check_rank(local.group(), leader);
  Introduction ours{.id = Ballot(engine).hold(engine, local), .size = local.size()};
  Introduction theirs;
  std::vector<Process> others;
  std::optional<Error> failure;
  if (local.rank() == leader) {
    try {
      const Line line = dial();
      trade(engine, line, bytes_of(ours), bytes_of(theirs));
      std::vector<Process> own = members(local.group());
      others.resize(theirs.size);
      trade(engine, line, bytes_of(own), bytes_of(others));
    } catch (const Error& error) {
      failure = error;
      theirs.failure = error.error_class();
    }
  }
  run_collective(engine, local, Collective::broadcast(bytes_of(theirs), leader));
  if (failure) throw *failure;
  if (theirs.failure != ErrorClass::success) {
    fail(theirs.failure, "The leader, rank {}, could not reach the other side. See the error there.", leader);
  }
  others.resize(theirs.size);
  run_collective(engine, local, Collective::broadcast(bytes_of(others), leader));

  auto remote = make<Group>(std::move(others));
  remote->set_session(local.group().session());
  if (const Ref<Group> both = intersect(local.group(), *remote); both->size() > 0) {
    fail(ErrorClass::arg, "World rank {} is on both sides. An intercommunicator joins disjoint groups.",
         world_rank(both->process(0)));
  }
  return make<Communicator>(engine, std::max(ours.id, theirs.id), local.group(), local.rank(),
                            std::move(remote));
}

}  // namespace

Ref<Communicator> connect_sides(const Communicator& local, Rank leader, const Communicator* peers,
                                Rank remote_leader, Tag tag) {
  require_intra(local);
  Ref<Communicator> child = connect(local.engine(), local, leader, [&] {
    if (peers == nullptr) {
      fail(ErrorClass::comm,
           "The leader's peer communicator is null or freed. Give one that holds both leaders.");
    }
    check_rank(peers->peers(), remote_leader);
    if (translate(peers->peers(), remote_leader, local.group()) != undefined) {
      fail(ErrorClass::rank, "The remote leader, rank {} of {}, is on this side. Name one of the other side.",
           remote_leader, peers->describe());
    }
    return Line{*peers, remote_leader, tag};
  });
  child->set_errhandler(local.errhandler());
  return child;
}

Ref<Communicator> connect_groups(Engine& engine, const Group& local, Rank leader, const Group* remote,
                                 Rank remote_leader, std::string_view tag) {
  if (local.size() == 0 || (remote != nullptr && remote->size() == 0)) return nullptr;
  const Process self = engine.place().self;
  if (local.rank_of(self) == undefined) {
    fail(ErrorClass::group,
         "The local group does not hold this process. Give the group of the caller's side.");
  }
  return connect(engine, *meeting(engine, local, text("side {}:", tag)), leader, [&] {
    if (remote == nullptr)
      fail(ErrorClass::group, "The leader's remote group is null or freed. Give the other side.");
    check_rank(*remote, remote_leader);
    const Process other = remote->process(remote_leader);
    if (local.rank_of(other) != undefined) {
      fail(ErrorClass::group,
           "The remote leader is in the local group. An intercommunicator joins disjoint groups.");
    }
    const auto leaders = make<Group>(std::vector{std::min(self, other), std::max(self, other)});
    return Line{meeting(engine, *leaders, text("leaders {}:", tag)), leaders->rank_of(other)};
  });
}

Ref<Communicator> merge(const Communicator& parent, bool high) {
  require_inter(parent);
  Ballot ballot(parent.engine(), high);
  const ContextId id = ballot.hold(parent.engine(), parent);
  for (const auto [yes, no] : {ballot.own_side(), ballot.other_side()}) {
    if (yes && no)
      fail(ErrorClass::arg, "The ranks of one side differ in `high`. Give one value on each side.");
  }
  const Group& own = parent.group();
  const Group& other = parent.peers();
  const bool last = high != ballot.other_side().yes ? high : own.process(0) > other.process(0);
  if (last) return child_of(parent, id, unite(other, own), other.size() + parent.rank());
  return child_of(parent, id, unite(own, other), parent.rank());
}

void require_intra(const Communicator& communicator) {
  if (communicator.inter()) {
    fail(ErrorClass::comm,
         "This call needs an intracommunicator, and was given {}. MPI_Intercomm_merge makes one.",
         communicator.describe());
  }
}

void require_inter(const Communicator& communicator) {
  if (!communicator.inter()) {
    fail(ErrorClass::comm,
         "This call needs an intercommunicator, and was given {}. MPI_Comm_test_inter tells which.",
         communicator.describe());
  }
}

}  // namespace belay::core
