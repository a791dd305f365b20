// The constructors of communicators, on engines in one process.
#include <algorithm>
#include <bit>
#include <functional>
#include <numeric>
#include <random>
#include <set>
#include <utility>
#include <vector>
#include "cluster.hpp"
import belay.collective.collective;
import belay.comm.constructors;
import belay.comm.placement;
import belay.comm.topology;
import belay.message.engine;

using namespace belay::core;

namespace {

using Ranks = std::vector<Rank>;

Cluster::Totals on_world(const Cluster::Options& options, const std::function<void(Communicator&)>& program) {
  return Cluster::run(options, [&](Engine& engine, const Context& world) {
    program(*make<Communicator>(engine, world.id(), world.group(), world.rank()));
  });
}

Ranks world_ranks(const Group& group) {
  Ranks ranks;
  for (const Process process : members(group)) ranks.push_back(world_rank(process));
  return ranks;
}

// The members are these, and each peer answers under its rank, so all have the same context.
void check_reaches(const Communicator& comm, const Ranks& peers) {
  REQUIRE(world_ranks(comm.peers()) == peers);
  Rank mine = world_rank(comm.engine().place().self);
  REQUIRE(world_rank(comm.group().process(comm.rank())) == mine);
  Ranks heard(peers.size());
  run_collective(comm.engine(), comm,
                 Collective::allgather(raw_bytes(&mine, sizeof mine), raw_bytes(heard.data(), sizeof mine)));
  CHECK(heard == peers);
}

// The same random colours and keys on every rank.
struct Draw {
  Draw(int size, unsigned seed) {
    std::mt19937 random(seed);
    for (Rank rank = 0; rank < size; ++rank) {
      colours.push_back(random() % 6 == 0 ? undefined : static_cast<int>(random() % 3));
      keys.push_back(static_cast<int>(random() % 5) - 2);
    }
  }

  [[nodiscard]] Ranks part(const Ranks& ranks, Rank like) const {
    Ranks chosen = ranks;
    std::erase_if(chosen,
                  [&](Rank rank) { return colours[rank] != colours[like] || colours[rank] == undefined; });
    std::ranges::sort(chosen, {},
                      [&](Rank rank) { return std::pair(keys[rank], std::ranges::find(ranks, rank)); });
    return chosen;
  }

  std::vector<int> colours;
  std::vector<int> keys;
};

}  // namespace

TEST_CASE("split and the create calls give the members that a serial model does") {
  for (int size = 1; size <= 17; ++size) {
    on_world({.ranks = size, .seed = static_cast<unsigned>(size)}, [&](Communicator& world) {
      const Draw draw(size, size);
      const Rank me = world.rank();
      const Ranks expected = draw.part(world_ranks(world.group()), me);
      const Ref<Group> group = include(world.group(), expected);
      std::set<ContextId> ids{ContextId::world, ContextId::self};
      for (const Ref<Communicator>& child :
           {split(world, draw.colours[me], draw.keys[me]), create(world, *group),
            create_among(world, *group, 0), create_among(world, *group, 0),
            create_from_group(world.engine(), *group, "a tag")}) {
        REQUIRE(static_cast<bool>(child) == !expected.empty());
        if (!child) continue;
        CHECK(ids.insert(child->id()).second);
        check_reaches(*child, expected);
      }
    });
  }
}

TEST_CASE("intercommunicators are joined, duplicated, split and merged") {
  for (int size = 2; size <= 13; ++size) {
    on_world({.ranks = size, .seed = static_cast<unsigned>(size)}, [&](Communicator& world) {
      const Rank me = world.rank();
      const bool few = me % 3 == 0;
      const Ref<Communicator> side = split(world, few ? 0 : 1, -me);
      Ranks others = world_ranks(*subtract(world.group(), side->group()));
      std::ranges::reverse(others);
      const Ranks own = world_ranks(side->group());
      const Rank leader = side->size() - 1;
      const Ref<Communicator> both = connect_sides(*side, leader, me > 1 ? nullptr : &world, few ? 1 : 0, 5);
      check_reaches(*both, others);
      check_reaches(*duplicate(*both), others);
      const auto [twin, request] = start_duplicate(*both);
      check_reaches(*connect_groups(world.engine(), side->group(), 0, &both->peers(), 0, "a tag"), others);
      world.engine().wait(*request);
      check_reaches(*twin, others);

      const Draw draw(size, size);
      const Ref<Communicator> part = split(*both, draw.colours[me], draw.keys[me]);
      REQUIRE(static_cast<bool>(part) == !draw.part(others, me).empty());
      if (part) check_reaches(*part, draw.part(others, me));

      Ranks merged = few ? others : own;
      for (const Rank rank : few ? own : others) merged.push_back(rank);
      check_reaches(*merge(*both, few), merged);
      const Ref<Communicator> tied = merge(*both, true);
      check_reaches(*tied, world_ranks(tied->group()));
    });
  }
}

TEST_CASE("ranks that share memory are those of a host") {
  on_world({.ranks = 8, .host_of = [](int rank) { return rank / 3; }}, [](Communicator& world) {
    const Ranks host = std::vector<Ranks>{{2, 1, 0}, {5, 4, 3}, {7, 6}}[world.rank() / 3];
    Info hints;
    hints.set("mpi_hw_resource_type", "mpi_shared_memory");
    for (const SplitType type :
         {SplitType::shared, SplitType::hardware_guided, SplitType::hardware_unguided}) {
      check_reaches(*split_by_type(world, type, -world.rank(), hints), host);
    }
  });
}

TEST_CASE("edges reach both of their ends, whoever gives them") {
  for (int size = 1; size <= 17; size += 2) {
    on_world({.ranks = size, .seed = static_cast<unsigned>(size)}, [&](Communicator& world) {
      std::mt19937 random(size);
      const auto any = [&] { return static_cast<Rank>(random() % size); };
      std::vector<DistributedGraph::Edge> given;
      DistributedGraph expected(true);
      for (Rank giver = 0; giver < size; ++giver) {
        for (int count = any() % 4 * 3; count > 0; --count) {
          const DistributedGraph::Edge edge{any(), any(), any()};
          if (giver == world.rank()) given.push_back(edge);
          if (edge.to == world.rank()) expected.add_incoming(edge);
          if (edge.from == world.rank()) expected.add_outgoing(edge);
        }
      }
      const Ref<Communicator> comm = create_distributed(world, given, true);
      const auto& graph = topology_of<DistributedGraph>(*comm);
      CHECK(graph.sources == expected.sources);
      CHECK(graph.source_weights == expected.source_weights);
      CHECK(graph.destinations == expected.destinations);
      CHECK(graph.destination_weights == expected.destination_weights);
    });
  }
}

TEST_CASE("constructors take logarithmic rounds, and no rank writes to all the others") {
  constexpr int size = 300;
  constexpr int depth = std::bit_width(unsigned{size});
  const auto check_cost = [](int collectives, const std::function<void(Communicator&)>& program) {
    const Cluster::Totals totals = on_world({.ranks = size, .lockstep = true}, program);
    CHECK(totals.rounds <= collectives * 2 * depth);
    CHECK(totals.packets <= collectives * 2 * depth * size);
  };
  check_cost(1, [](Communicator& world) { CHECK(&duplicate(world)->group() == &world.group()); });
  check_cost(1, [](Communicator& world) { CHECK(split(world, world.rank() % 3, 0)->size() == size / 3); });
  check_cost(1, [&](Communicator& world) { CHECK(create_among(world, world.group(), 0)->size() == size); });
  check_cost(2, [](Communicator& world) {
    const std::vector<DistributedGraph::Edge> ring{{world.rank(), (world.rank() + 1) % size}};
    CHECK(create_distributed(world, ring, false)->topology->sources ==
          Ranks{(world.rank() + size - 1) % size});
  });
}
