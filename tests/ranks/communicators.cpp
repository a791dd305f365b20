// Making, comparing and freeing communicators and groups.
#include <malloc.h>
#include <sched.h>
#include <algorithm>
#include <array>
#include <filesystem>
#include <string>
#include <thread>
#include <vector>
#include "ranks.hpp"

namespace {

MPI_Comm copy_of(MPI_Comm parent = MPI_COMM_WORLD) {
  MPI_Comm comm = MPI_COMM_NULL;
  OK(MPI_Comm_dup(parent, &comm));
  return comm;
}

MPI_Comm even_or_odd() {
  MPI_Comm comm = MPI_COMM_NULL;
  OK(MPI_Comm_split(MPI_COMM_WORLD, rank_in() % 2, 0, &comm));
  return comm;
}

MPI_Group group_of(MPI_Comm comm) {
  MPI_Group group = MPI_GROUP_NULL;
  OK(MPI_Comm_group(comm, &group));
  return group;
}

int likeness(MPI_Comm first, MPI_Comm second) {
  int result = 0;
  OK(MPI_Comm_compare(first, second, &result));
  return result;
}

int count_peers(MPI_Comm comm) {
  const int one = 1;
  int total = 0;
  OK(MPI_Allreduce(&one, &total, 1, MPI_INT, MPI_SUM, comm));
  return total;
}

std::string name_of(MPI_Comm comm) {
  std::array<char, MPI_MAX_OBJECT_NAME> name{};
  int length = -1;
  OK(MPI_Comm_get_name(comm, name.data(), &length));
  return {name.data(), static_cast<std::size_t>(length)};
}

std::string hint(MPI_Comm comm, const char* key) {
  MPI_Info info = MPI_INFO_NULL;
  OK(MPI_Comm_get_info(comm, &info));
  std::string value = value_in(info, key);
  OK(MPI_Info_free(&info));
  return value;
}

MPI_Info info_with(const char* key, const char* value) {
  MPI_Info info = MPI_INFO_NULL;
  OK(MPI_Info_create(&info));
  OK(MPI_Info_set(info, key, value));
  return info;
}

// 0 for a rank that is left out.
int size_sharing(int type, const char* resource) {
  MPI_Info info = info_with("mpi_hw_resource_type", resource);
  MPI_Comm comm = MPI_COMM_NULL;
  OK(MPI_Comm_split_type(MPI_COMM_WORLD, type, 0, info, &comm));
  OK(MPI_Info_free(&info));
  if (comm == MPI_COMM_NULL) return 0;
  const int size = count_peers(comm);
  OK(MPI_Comm_free(&comm));
  return size;
}

// A sanitizer may have a thread of its own.
void bind_every_thread(const cpu_set_t& cpus) {
  for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task")) {
    ::sched_setaffinity(std::stoi(thread.path().filename()), sizeof cpus, &cpus);
  }
}

long heap_in_use() {
  const auto heap = ::mallinfo2();
  return static_cast<long>(heap.uordblks + heap.hblkhd);
}

}  // namespace

TEST_CASE("MPI_Comm_free refuses null, predefined and stale handles, and leaves them as they are") {
  MPI_Comm comm = copy_of();
  const auto stale = comm;
  OK(MPI_Comm_free(&comm));
  CHECK(comm == MPI_COMM_NULL);
  MPI_Comm successor = copy_of();
  for (const auto bad : {MPI_COMM_NULL, MPI_COMM_WORLD, MPI_COMM_SELF, stale}) {
    comm = bad;
    FAILS(MPI_ERR_COMM, MPI_Comm_free(&comm));
    FAILS(MPI_ERR_COMM, MPI_Comm_disconnect(&comm));
    CHECK(comm == bad);
  }
  FAILS(MPI_ERR_ARG, MPI_Comm_free(nullptr));
  OK(MPI_Comm_disconnect(&successor));
  CHECK(successor == MPI_COMM_NULL);
  OK(MPI_Comm_get_parent(&comm));
  CHECK(comm == MPI_COMM_NULL);
}

TEST_CASE("operations outlive their communicator, and freeing waits for nobody") {
  MPI_Comm comm = copy_of();
  MPI_Comm twin = MPI_COMM_NULL;
  const std::vector<int> sent(100'000, rank_in());
  std::vector<int> received(sent.size(), -1);
  const int before = (rank_in() + size_of() - 1) % size_of();
  std::array<MPI_Request, 3> requests{};
  // Each rank starts only when the one before has freed its communicator.
  if (rank_in() > 0) OK(MPI_Recv(nullptr, 0, MPI_INT, before, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
  OK(MPI_Irecv(received.data(), received.size(), MPI_INT, before, 0, comm, &requests[0]));
  OK(MPI_Isend(sent.data(), sent.size(), MPI_INT, (rank_in() + 1) % size_of(), 0, comm, &requests[1]));
  OK(MPI_Comm_idup(comm, &twin, &requests[2]));
  OK(MPI_Comm_free(&comm));
  if (rank_in() + 1 < size_of()) OK(MPI_Send(nullptr, 0, MPI_INT, rank_in() + 1, 0, MPI_COMM_WORLD));
  OK(MPI_Waitall(requests.size(), requests.data(), MPI_STATUSES_IGNORE));
  CHECK(std::ranges::count(received, before) == std::ssize(sent));
  CHECK(count_peers(twin) == size_of());
  OK(MPI_Comm_free(&twin));
}

TEST_CASE("100,000 communicators live at once, and a message left on a freed one reaches no other") {
  std::vector<MPI_Comm> comms(100'000);
  const long before = heap_in_use();
  for (MPI_Comm& comm : comms) comm = copy_of(&comm - comms.data() < 500 ? MPI_COMM_WORLD : MPI_COMM_SELF);
  CHECK(heap_in_use() - before < 400 * std::ssize(comms));
  CHECK(count_peers(comms[499]) == size_of());
  OK(MPI_Send(nullptr, 0, MPI_INT, 0, 0, comms.back()));
  for (MPI_Comm& comm : comms) OK(MPI_Comm_free(&comm));
  MPI_Comm later = copy_of(MPI_COMM_SELF);
  int found = 1;
  OK(MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, later, &found, MPI_STATUS_IGNORE));
  CHECK(found == 0);
  OK(MPI_Comm_free(&later));
}

TEST_CASE("creating and freeing leaves memory flat") {
  MPI_Group world = group_of(MPI_COMM_WORLD);
  const auto churn = [&](int rounds) {
    for (; rounds > 0; --rounds) {
      std::array comms{copy_of(), even_or_odd(), MPI_COMM_NULL, MPI_COMM_NULL};
      MPI_Request request = MPI_REQUEST_NULL;
      OK(MPI_Comm_idup(comms[0], &comms[2], &request));
      OK(MPI_Comm_create_group(comms[0], world, rounds, &comms[3]));
      OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
      for (MPI_Comm& comm : comms) OK(MPI_Comm_free(&comm));
    }
    return heap_in_use();
  };
  const long warm = churn(100);
  const int rounds = size_of() > 2 ? 300 : 3000;
  CHECK(churn(rounds) - warm < 32 * rounds);
  OK(MPI_Group_free(&world));
}

TEST_CASE("threads make communicators at the same time") {
  MPI_Group world = group_of(MPI_COMM_WORLD);
  std::array<int, 3> counted{};
  {
    std::vector<std::jthread> threads;
    threads.reserve(counted.size());
    for (int tag = 0; tag < std::ssize(counted); ++tag) {
      threads.emplace_back([&, tag] {
        for (int round = 0; round < 10; ++round) {
          MPI_Comm own = MPI_COMM_NULL;
          OK(MPI_Comm_create_group(MPI_COMM_WORLD, world, tag, &own));
          MPI_Comm twin = copy_of(own);
          counted[tag] += count_peers(twin);
          for (MPI_Comm* comm : {&own, &twin}) OK(MPI_Comm_free(comm));
        }
      });
    }
  }
  for (const int count : counted) CHECK(count == 10 * size_of());
  OK(MPI_Group_free(&world));
}

TEST_CASE("names and hints stay with their communicator") {
  CHECK(name_of(MPI_COMM_WORLD) == "MPI_COMM_WORLD");
  CHECK(name_of(MPI_COMM_NULL) == "MPI_COMM_NULL");
  const char* key = "mpi_assert_no_any_tag";
  MPI_Info info = info_with(key, "true");
  OK(MPI_Info_set(info, "unknown", "true"));
  MPI_Comm comm = MPI_COMM_NULL;
  OK(MPI_Comm_dup_with_info(MPI_COMM_WORLD, info, &comm));
  OK(MPI_Info_free(&info));
  OK(MPI_Comm_set_info(comm, MPI_INFO_NULL));
  CHECK(hint(comm, key) == "true");
  CHECK(hint(comm, "unknown") == "(no such key)");
  OK(MPI_Comm_set_name(comm, std::string(1000, 'x').c_str()));
  CHECK(name_of(comm) == std::string(MPI_MAX_OBJECT_NAME - 1, 'x'));
  OK(MPI_Comm_set_name(comm, " solver  "));
  CHECK(name_of(comm) == " solver");
  MPI_Comm twin = copy_of(comm);
  CHECK(name_of(twin).empty());
  CHECK(hint(twin, key) == "false");
  CHECK(likeness(twin, twin) == MPI_IDENT);
  CHECK(likeness(twin, comm) == MPI_CONGRUENT);
  OK(MPI_Comm_free(&comm));
  MPI_Request request = MPI_REQUEST_NULL;
  info = info_with(key, "true");
  OK(MPI_Comm_idup_with_info(twin, info, &comm, &request));
  OK(MPI_Info_free(&info));
  OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
  CHECK(hint(comm, key) == "true");
  for (MPI_Comm* each : {&comm, &twin}) OK(MPI_Comm_free(each));
}

TEST_CASE("a hardware split follows the binding") {
  const int host = size_sharing(MPI_COMM_TYPE_SHARED, "ignored");
  CHECK(size_sharing(MPI_COMM_TYPE_HW_GUIDED, "mpi_shared_memory") == host);
  CHECK(size_sharing(MPI_COMM_TYPE_RESOURCE_GUIDED, "hwloc://Machine") == host);
  CHECK(size_sharing(MPI_COMM_TYPE_HW_GUIDED, "no such thing") == 0);
  CHECK(size_sharing(MPI_UNDEFINED, "ignored") == 0);

  cpu_set_t allowed;
  ::sched_getaffinity(0, sizeof allowed, &allowed);
  std::vector<int> cpus(size_of());
  const int cpu = ::sched_getcpu();
  cpu_set_t one{};
  CPU_SET(cpu, &one);
  OK(MPI_Allgather(&cpu, 1, MPI_INT, cpus.data(), 1, MPI_INT, MPI_COMM_WORLD));
  bind_every_thread(one);
  const int on_cpu = size_sharing(MPI_COMM_TYPE_HW_GUIDED, "hwloc://PU");
  const int unguided = size_sharing(MPI_COMM_TYPE_HW_UNGUIDED, "ignored");
  bind_every_thread(allowed);
  CHECK(on_cpu >= 1);
  if (host == size_of()) CHECK(on_cpu == std::ranges::count(cpus, cpu));
  CHECK(unguided < size_of());
  CHECK((unguided > 0) == (on_cpu < size_of()));
}

TEST_CASE("one rank's bad argument does not hold up the others") {
  MPI_Comm comm = MPI_COMM_NULL;
  const bool bad = rank_in() == 0;
  FAILS(bad ? MPI_ERR_ARG : MPI_SUCCESS, MPI_Comm_split(MPI_COMM_WORLD, bad ? -7 : MPI_UNDEFINED, 0, &comm));
  FAILS(bad ? MPI_ERR_ARG : MPI_SUCCESS,
        MPI_Comm_split_type(MPI_COMM_WORLD, bad ? 7 : MPI_UNDEFINED, 0, MPI_INFO_NULL, &comm));
  FAILS(MPI_ERR_COMM, MPI_Intercomm_create(MPI_COMM_WORLD, 0, MPI_COMM_NULL, 0, 0, &comm));
  FAILS(MPI_ERR_RANK, MPI_Intercomm_create(MPI_COMM_WORLD, 0, MPI_COMM_WORLD, size_of(), 0, &comm));
  FAILS(MPI_ERR_RANK, MPI_Intercomm_create(MPI_COMM_WORLD, 0, MPI_COMM_WORLD, size_of() - 1, 0, &comm));
  FAILS(MPI_ERR_COMM, MPI_Intercomm_merge(MPI_COMM_WORLD, 0, &comm));
  MPI_Group world = group_of(MPI_COMM_WORLD);
  if (size_of() > 1) {
    FAILS(MPI_ERR_GROUP, MPI_Comm_create(MPI_COMM_SELF, world, &comm));
    FAILS(MPI_ERR_GROUP, MPI_Comm_create_group(MPI_COMM_SELF, world, 0, &comm));
  }
  OK(MPI_Group_free(&world));
}

TEST_CASE("an intercommunicator knows its other side, and what it cannot do") {
  if (size_of() == 1) return;
  MPI_Comm side = even_or_odd();
  MPI_Comm inter = MPI_COMM_NULL;
  OK(MPI_Intercomm_create(side, 0, MPI_COMM_WORLD, 1 - rank_in() % 2, 0, &inter));
  for (MPI_Comm comm : {side, inter}) {
    int flag = -1;
    OK(MPI_Comm_test_inter(comm, &flag));
    CHECK(flag == (comm == inter));
  }
  int others = 0;
  OK(MPI_Comm_remote_size(inter, &others));
  CHECK(count_peers(inter) == others);
  FAILS(MPI_ERR_COMM, MPI_Comm_remote_size(side, &others));
  CHECK(likeness(inter, side) == MPI_UNEQUAL);

  MPI_Group local = group_of(inter);
  MPI_Group remote = MPI_GROUP_NULL;
  if (rank_in(side) == 0) OK(MPI_Comm_remote_group(inter, &remote));
  MPI_Comm other = MPI_COMM_NULL;
  OK(MPI_Intercomm_create_from_groups(local, 0, remote, 0, "tag", MPI_INFO_NULL, MPI_ERRORS_RETURN, &other));
  CHECK(likeness(inter, other) == MPI_CONGRUENT);
  MPI_Comm merged = MPI_COMM_NULL;
  FAILS(MPI_ERR_COMM, MPI_Comm_create_group(other, local, 0, &merged));
  if (size_of() > 2) FAILS(MPI_ERR_ARG, MPI_Intercomm_merge(other, rank_in() == 0, &merged));
  OK(MPI_Intercomm_merge(other, rank_in() % 2 == 0, &merged));
  CHECK(likeness(merged, MPI_COMM_WORLD) == MPI_SIMILAR);
  for (MPI_Comm* comm : {&side, &inter, &other, &merged}) OK(MPI_Comm_free(comm));
  OK(MPI_Group_free(&local));
  if (remote != MPI_GROUP_NULL) OK(MPI_Group_free(&remote));
}

TEST_CASE("groups combine in the order of their first operand, and make communicators") {
  if (size_of() == 1) return;
  const int last = size_of() - 1;
  std::array<MPI_Group, 6> groups{group_of(MPI_COMM_WORLD)};
  auto& [world, reversed, rest, joined, common, first] = groups;
  int backwards[][3] = {{last, 0, -1}};
  const int zero = 0;
  OK(MPI_Group_range_incl(world, 1, backwards, &reversed));
  OK(MPI_Group_excl(world, 1, &zero, &rest));
  OK(MPI_Group_union(rest, world, &joined));
  OK(MPI_Group_intersection(reversed, rest, &common));
  OK(MPI_Group_difference(reversed, rest, &first));
  std::array<int, 6> leaders{};
  for (int index = 0; index < 6; ++index)
    OK(MPI_Group_translate_ranks(groups[index], 1, &zero, groups[0], &leaders[index]));
  CHECK(leaders == std::array{0, last, 1, 1, last, 0});
  int relation = 0;
  OK(MPI_Group_compare(joined, world, &relation));
  CHECK(relation == MPI_SIMILAR);

  MPI_Comm comm = MPI_COMM_NULL;
  OK(MPI_Comm_create(MPI_COMM_WORLD, common, &comm));
  CHECK((comm == MPI_COMM_NULL ? last : rank_in(comm)) == last - rank_in());
  if (comm != MPI_COMM_NULL) OK(MPI_Comm_free(&comm));
  for (MPI_Group& group : groups) OK(MPI_Group_free(&group));
}

TEST_CASE("groups refuse bad ranks and stale handles, and every empty one is MPI_GROUP_EMPTY") {
  MPI_Group world = group_of(MPI_COMM_WORLD);
  MPI_Group made = MPI_GROUP_NULL;
  const std::array ranks{0, 0, size_of()};
  FAILS(MPI_ERR_RANK, MPI_Group_incl(world, 2, ranks.data(), &made));
  FAILS(MPI_ERR_RANK, MPI_Group_excl(world, 1, &ranks[2], &made));
  int ranges[][3] = {{0, 0, 0}, {0, 1, -1}, {0, size_of(), 1}, {size_of() - 1, 0, -1}};
  FAILS(MPI_ERR_ARG, MPI_Group_range_incl(world, 1, &ranges[0], &made));
  FAILS(MPI_ERR_ARG, MPI_Group_range_incl(world, 1, &ranges[1], &made));
  FAILS(MPI_ERR_RANK, MPI_Group_range_incl(world, 1, &ranges[2], &made));
  OK(MPI_Group_range_excl(world, 1, &ranges[3], &made));
  CHECK(made == MPI_GROUP_EMPTY);
  OK(MPI_Group_free(&made));
  CHECK(made == MPI_GROUP_NULL);

  MPI_Group stale = world;
  MPI_Group again = group_of(MPI_COMM_WORLD);
  OK(MPI_Group_free(&world));
  FAILS(MPI_ERR_GROUP, MPI_Group_free(&stale));
  OK(MPI_Group_free(&again));
}
