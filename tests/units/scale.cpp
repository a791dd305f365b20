// The real collectives and constructors on 4,096 simulated ranks: their results, rounds and memory.
#include <doctest/doctest.h>
#include <malloc.h>
#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <functional>
#include <limits>
#include <numeric>
#include <string>
#include <vector>
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
#include <sanitizer/allocator_interface.h>
#define UNDER_ADDRESS_SANITIZER
#endif
#include "cluster.hpp"
import belay.collective.collective;
import belay.comm.constructors;
import belay.message.engine;

using namespace belay::core;

namespace {

constexpr int ranks = 4096;
constexpr int logarithm = 12;
constexpr int sum_of_ranks = ranks * (ranks - 1) / 2;

const std::vector<int> every_rank = [] {
  std::vector<int> numbers(ranks);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}();

long bytes_in_use() {
#ifdef UNDER_ADDRESS_SANITIZER
  return static_cast<long>(__sanitizer_get_current_allocated_bytes());
#else
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<long>(heap.uordblks + heap.hblkhd);
#endif
}

Data data_of(int& value) {
  return {reinterpret_cast<std::byte*>(&value), 1, &predefined_type(Predefined::int_)};
}

struct Cost {
  int rounds;
  long packets_between_hosts = std::numeric_limits<long>::max();
};

// One rank's view of a run. Rank 0 measures while all the others wait.
struct Member {
  void all_wait_for(const std::function<void()>& measurement) const {
    Cluster::meet(world.engine());
    if (world.rank() == 0) measurement();
    Cluster::meet(world.engine());
  }

  void check_cost(const std::string& name, Cost most, const std::function<bool()>& right) const {
    all_wait_for(Cluster::take_totals);
    if (!right()) FAIL_CHECK(name, " gave rank ", world.rank(), " a wrong result");
    all_wait_for([&] {
      const Cluster::Totals totals = Cluster::take_totals();
      INFO(name);
      CHECK(totals.rounds > 0);
      CHECK(totals.rounds <= most.rounds);
      CHECK(totals.packets <= most.rounds * ranks * 2);
      CHECK(totals.packets_between_hosts <= most.packets_between_hosts);
    });
  }

  void run(const Collective& call) const { run_collective(world.engine(), world, call); }

  const Communicator& world;
};

void on_every_rank(int size, const std::function<int(int)>& host_of,
                   const std::function<void(const Member&)>& program) {
  Cluster::run({.ranks = size, .host_of = host_of, .packet_size = 64 * kib, .lockstep = true},
               [&](Engine& engine, const Context& world) {
                 program({*make<Communicator>(engine, world.id(), world.group(), world.rank())});
               });
}

// `far` bounds the packets between hosts, for the calls that work in two levels.
void check_short_calls(const Member& member, long far) {
  constexpr Cost flat{logarithm};
  const Cost in_levels{logarithm + 4, far};  // going up and down each host rounds up twice more
  constexpr Rank root = 1234;
  const Reduction& sum = predefined_reduction(Operator::sum);
  int me = member.world.rank();
  int result = 0;
  const auto check = [&](const std::string& name, Cost most, const Collective& call, int expected) {
    member.check_cost(name, most, [&] {
      result = me;
      member.run(call);
      return result == expected;
    });
  };
  check("barrier", in_levels, Collective::barrier(), me);
  check("broadcast", in_levels, Collective::broadcast(data_of(result), root), root);
  check("reduce", in_levels, Collective::reduce(&me, data_of(result), sum, root),
        me == root ? sum_of_ranks : me);
  check("allreduce", in_levels, Collective::allreduce(&me, data_of(result), sum), sum_of_ranks);
  check("scan", flat, Collective::scan(&me, data_of(result), sum), me * (me + 1) / 2);

  std::vector<int> all(me == root ? ranks : 1);
  check("gather", flat, Collective::gather(data_of(me), data_of(all[0]), root), me);
  if (me == root) CHECK(all == every_rank);
  std::ranges::reverse(all);
  check("scatter", flat, Collective::scatter(data_of(all[0]), data_of(result), root), ranks - 1 - me);
  member.check_cost("duplicate", in_levels, [&] { return duplicate(member.world)->rank() == me; });
}

// These have data for each rank on each rank. A message that long is offered and accepted before it goes.
void check_wide_calls(const Member& member, long far) {
  constexpr Cost flat{3 * logarithm};
  const Cost in_levels{4 * logarithm, 3 * far};
  int me = member.world.rank();
  member.check_cost("allgather", in_levels, [&] {
    std::vector<int> all(ranks);
    member.run(Collective::allgather(data_of(me), data_of(all[0])));
    return all == every_rank;
  });
  member.check_cost("all-to-all", flat, [&] {
    std::vector<int> blocks(ranks, me);
    member.run(Collective::alltoall({}, data_of(blocks[0])));
    return blocks == every_rank;
  });
  member.check_cost("split", in_levels, [&] {
    const Ref<Communicator> row = split(member.world, me / 64, -me);
    return row->size() == 64 && row->rank() == 63 - me % 64 &&
           world_rank(row->group().process(0)) == (me | 63);
  });
}

// What a rank holds when it has made a first collective call, and what each duplicate adds.
struct Holdings {
  long engine = 0;
  long duplicate = 0;
};

Holdings holdings_among(int size) {
  constexpr int duplicates = 4;
  const long before = bytes_in_use();
  long started = 0;
  long duplicated = 0;
  on_every_rank(
      size, [](int rank) { return rank / 32; },
      [&](const Member& member) {
        duplicate(member.world);
        member.all_wait_for([&] { started = bytes_in_use(); });
        std::array<Ref<Communicator>, duplicates> twins;
        for (Ref<Communicator>& twin : twins) {
          twin = duplicate(member.world);
          run_collective(twin->engine(), *twin, Collective::barrier());
        }
        member.all_wait_for([&] { duplicated = bytes_in_use(); });
      });
  return {(started - before) / size, (duplicated - started) / size / duplicates};
}

}  // namespace

TEST_CASE("short calls take logarithmic rounds on one host") {
  on_every_rank(ranks, [](int) { return 0; }, [](const Member& member) { check_short_calls(member, 0); });
}

TEST_CASE("on 40 uneven hosts they do too, and only leaders use the network") {
  constexpr int hosts = 40;
  constexpr long far = 2L * hosts * std::bit_width(unsigned{hosts});
  const auto host_of = [](int rank) { return rank < 1000 ? rank / 250 : 4 + rank % (hosts - 4); };
  on_every_rank(ranks, host_of, [](const Member& member) {
    check_short_calls(member, far);
    check_wide_calls(member, far);
  });
}

TEST_CASE("a peer that is never contacted costs few bytes, and a duplicate none for each peer") {
  constexpr int few = 256;
  const Holdings small = holdings_among(few);
  const Holdings large = holdings_among(ranks);
  const long per_peer = (large.engine - small.engine) / (ranks - few);
  MESSAGE(per_peer, " bytes a peer; a duplicate takes ", large.duplicate);
  CHECK(per_peer > 0);
  CHECK(per_peer < 256);
  CHECK(large.duplicate < ranks / 8);  // less than a bit for each peer
}
