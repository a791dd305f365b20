// One-sided communication, on every flavour of window.
#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <random>
#include <thread>
#include <vector>
#include "ranks.hpp"

namespace {

enum class Made { over_malloc, over_alloc_mem, allocated, shared, dynamic };

// `length` numbers on each rank, which start as zeros. Displacements are in bytes.
template <class T>
struct Numbers {
  Numbers(Made made, int length) : made(made), own(length), starts(size_of()) {
    const MPI_Aint size = length * MPI_Aint{sizeof(T)};
    if (made == Made::over_alloc_mem) OK(MPI_Alloc_mem(size, MPI_INFO_NULL, &base));
    if (made == Made::dynamic) {
      OK(MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win));
      OK(MPI_Win_attach(win, base, size));
      OK(MPI_Allgather(&base, 1, MPI_AINT, starts.data(), 1, MPI_AINT, MPI_COMM_WORLD));
    } else if (made == Made::allocated || made == Made::shared) {
      OK((made == Made::shared ? MPI_Win_allocate_shared : MPI_Win_allocate)(size, 1, MPI_INFO_NULL,
                                                                             MPI_COMM_WORLD, &base, &win));
    } else {
      OK(MPI_Win_create(base, size, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win));
    }
    std::fill_n(base, length, T{});
    OK(MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN));
    OK(MPI_Barrier(MPI_COMM_WORLD));
  }
  ~Numbers() {
    CHECK(MPI_Win_free(&win) == MPI_SUCCESS);
    CHECK(win == MPI_WIN_NULL);
    if (made == Made::over_alloc_mem) MPI_Free_mem(base);
  }
  [[nodiscard]] MPI_Aint at(int rank, MPI_Aint index = 0) const {
    return starts[rank] + index * MPI_Aint{sizeof(T)};
  }

  Made made;
  std::vector<T> own;
  std::vector<MPI_Aint> starts;
  T* base = own.data();
  MPI_Win win = MPI_WIN_NULL;
};

template <class T, class Test>
void on_each_flavour(int length, Test test) {
  for (const Made made :
       {Made::over_malloc, Made::over_alloc_mem, Made::allocated, Made::shared, Made::dynamic}) {
    if (made == Made::shared && !one_host()) continue;
    CAPTURE(made);
    Numbers<T> numbers(made, length);
    test(numbers, numbers.win);
  }
}

int next_rank() { return (rank_in() + 1) % size_of(); }
int previous_rank() { return (rank_in() + size_of() - 1) % size_of(); }

// `count` ints, `stride` apart.
struct Strided {
  Strided(int count, int stride) {
    OK(MPI_Type_vector(count, 1, stride, MPI_INT, &type));
    OK(MPI_Type_commit(&type));
  }
  ~Strided() { MPI_Type_free(&type); }
  MPI_Datatype type = MPI_DATATYPE_NULL;
};

MPI_Group group_of(int rank) {
  MPI_Group world = MPI_GROUP_NULL, one = MPI_GROUP_NULL;
  OK(MPI_Comm_group(MPI_COMM_WORLD, &world));
  OK(MPI_Group_incl(world, 1, &rank, &one));
  OK(MPI_Group_free(&world));
  return one;
}

// AddressSanitizer holds on to freed memory, and looks for leaks itself.
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
constexpr bool quarantining = true;
#else
constexpr bool quarantining = false;
#endif

long resident_pages() {
  long size = 0, resident = 0;
  std::ifstream("/proc/self/statm") >> size >> resident;
  return resident;
}

long descriptors() { return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {}); }

}  // namespace

TEST_CASE("puts and gets move data of any size, with gaps on either side") {
  constexpr int longest = 40000;
  on_each_flavour<int>(3 * longest, [](auto& numbers, MPI_Win win) {
    const int next = next_rank(), previous = previous_rank(), rank = rank_in();
    for (const int count : {1, 700, longest}) {
      for (const auto [here, there] : {std::pair{1, 1}, {2, 1}, {1, 3}, {2, 3}}) {
        const Strided origin(count, here), target(count, there);
        std::vector<int> out(count * here, -1), back(count * here, -1), expected(count * there);
        for (int index = 0; index < count; ++index) {
          out[index * here] = index + rank + 1;
          expected[index * there] = index + previous + 1;
        }
        std::fill_n(numbers.base, count * there, 0);
        OK(MPI_Win_fence(0, win));
        OK(MPI_Put(out.data(), 1, origin.type, next, numbers.at(next), 1, target.type, win));
        OK(MPI_Win_fence(0, win));
        CHECK(std::equal(expected.begin(), expected.end(), numbers.base));
        OK(MPI_Get_c(back.data(), 1, origin.type, next, numbers.at(next), 1, target.type, win));
        OK(MPI_Win_fence(MPI_MODE_NOSUCCEED, win));
        CHECK(back == out);
      }
    }
  });
}

TEST_CASE("accumulates from one rank to one place take effect in order") {
  constexpr int length = 9000;
  on_each_flavour<int>(2 * length, [](auto& numbers, MPI_Win win) {
    const int next = next_rank();
    std::mt19937 random(rank_in());
    std::vector<unsigned> model(2 * length);
    std::vector<std::vector<unsigned>> operands, results, expected;
    OK(MPI_Win_lock(MPI_LOCK_SHARED, next, 0, win));
    for (int step = 0; step < 30; ++step) {
      const int stride = 1 + step % 2, first = random() % 4, choice = random() % 4;
      const int count = step % 10 == 0 ? length : 1 + random() % 6;
      auto& operand = operands.emplace_back(count);
      auto& old = expected.emplace_back(count);
      for (int index = 0; index < count; ++index) {
        unsigned& place = model[first + index * stride];
        const unsigned given = operand[index] = random();
        old[index] = place;
        place = choice == 0 ? place + given : choice == 1 ? place ^ given : choice == 2 ? given : place;
      }
      const MPI_Op ops[] = {MPI_SUM, MPI_BXOR, MPI_REPLACE, MPI_NO_OP};
      OK(MPI_Get_accumulate(operand.data(), count, MPI_INT, results.emplace_back(count).data(), count,
                            MPI_INT, next, numbers.at(next, first), 1, Strided(count, stride).type,
                            ops[choice], win));
    }
    OK(MPI_Win_unlock(next, win));
    CHECK(results == expected);
  });
}

TEST_CASE("an accumulate handles pairs with gaps") {
  struct Pair {
    double value;
    int index;
  };
  constexpr int length = 3000;
  on_each_flavour<Pair>(length, [](auto& numbers, MPI_Win win) {
    const int rank = rank_in(), size = size_of();
    std::vector<Pair> mine(length);
    for (int index = 0; index < length; ++index) mine[index] = {index % size == rank ? 2.0 : 1.0, rank};
    OK(MPI_Win_fence(0, win));
    OK(MPI_Accumulate(mine.data(), length, MPI_DOUBLE_INT, 0, numbers.at(0), length, MPI_DOUBLE_INT,
                      MPI_MAXLOC, win));
    OK(MPI_Win_fence(0, win));
    int wrong = 0;
    for (int index = 0; rank == 0 && index < length; ++index)
      wrong += numbers.base[index].value != 2.0 || numbers.base[index].index != index % size;
    CHECK(wrong == 0);
  });
}

TEST_CASE("a counter is exact under contention, from single and long accumulates and from threads") {
  constexpr int rounds = 60, length = 300, threads = 2;
  on_each_flavour<std::int64_t>(length, [](auto& numbers, MPI_Win win) {
    std::vector<std::int64_t> tickets(threads * rounds), ones(length, 1);
    OK(MPI_Win_lock_all(0, win));
    const auto draw = [&](int thread) {
      for (int round = 0; round < rounds; ++round) {
        CHECK(MPI_Fetch_and_op(ones.data(), &tickets[thread * rounds + round], MPI_INT64_T, 0, numbers.at(0),
                               MPI_SUM, win) == 0);
        CHECK(MPI_Accumulate(ones.data(), length, MPI_INT64_T, 0, numbers.at(0), length, MPI_INT64_T, MPI_SUM,
                             win) == 0);
        CHECK(MPI_Win_flush(0, win) == 0);
      }
    };
    std::thread other(draw, 1);
    draw(0);
    other.join();
    OK(MPI_Win_unlock_all(win));
    std::vector<std::int64_t> all(tickets.size() * size_of());
    OK(MPI_Allgather(tickets.data(), tickets.size(), MPI_INT64_T, all.data(), tickets.size(), MPI_INT64_T,
                     MPI_COMM_WORLD));
    std::ranges::sort(all);
    CHECK(std::ranges::adjacent_find(all) == all.end());
    if (rank_in() != 0) return;
    CHECK(numbers.base[0] == 2 * std::ssize(all));
    CHECK(std::count(numbers.base + 1, numbers.base + length, std::ssize(all)) == length - 1);
  });
}

TEST_CASE("a spin lock and an exclusive lock each let one rank in at a time") {
  static const int rounds =
      size_of() > 2 ? 3 : 40;  // with more ranks than cores, each turn takes a time slice
  on_each_flavour<int>(2, [](auto& numbers, MPI_Win win) {
    const auto increment = [&] {
      int value = 0;
      OK(MPI_Get(&value, 1, MPI_INT, 0, numbers.at(0, 1), 1, MPI_INT, win));
      OK(MPI_Win_flush_local(0, win));
      ++value;
      OK(MPI_Put(&value, 1, MPI_INT, 0, numbers.at(0, 1), 1, MPI_INT, win));
      OK(MPI_Win_flush_all(win));
    };
    const auto swap = [&](int from, int to) {
      int old = -1;
      OK(MPI_Compare_and_swap(&to, &from, &old, MPI_INT, 0, numbers.at(0), win));
      OK(MPI_Win_flush(0, win));
      return old == from;
    };
    const int mark = rank_in() + 1;
    OK(MPI_Win_lock_all(0, win));
    for (int round = 0; round < rounds; ++round) {
      while (!swap(0, mark)) {
      }
      increment();
      CHECK(swap(mark, 0));
    }
    OK(MPI_Win_unlock_all(win));
    for (int round = 0; round < rounds; ++round) {
      OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win));
      increment();
      OK(MPI_Win_unlock(0, win));
    }
    OK(MPI_Barrier(MPI_COMM_WORLD));
    if (rank_in() == 0) CHECK(numbers.base[1] == 2 * rounds * size_of());
  });
}

TEST_CASE("a rank that spins on its own window serves the others") {
  on_each_flavour<int>(1, [](auto& numbers, MPI_Win win) {
    const int one = 1;
    OK(MPI_Win_lock_all(MPI_MODE_NOCHECK, win));
    MPI_Request request = MPI_REQUEST_NULL;
    OK(MPI_Raccumulate(&one, 1, MPI_INT, 0, numbers.at(0), 1, MPI_INT, MPI_SUM, win, &request));
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    for (const int all = size_of(); rank_in() == 0 && numbers.base[0] < all;) OK(MPI_Win_sync(win));
    OK(MPI_Win_sync(win));  // the loop may not have needed one
    OK(MPI_Win_unlock_all(win));
  });
}

TEST_CASE("an access waits for its target's post, and the target for its completion") {
  on_each_flavour<int>(1, [](auto& numbers, MPI_Win win) {
    MPI_Group origins = group_of(previous_rank()), targets = group_of(next_rank());
    for (int round = 1; round < 5; ++round) {
      OK(MPI_Win_start(targets, 0, win));
      numbers.base[0] = 100;
      OK(MPI_Win_post(origins, 0, win));
      OK(MPI_Accumulate(&round, 1, MPI_INT, next_rank(), numbers.at(next_rank()), 1, MPI_INT, MPI_SUM, win));
      OK(MPI_Win_complete(win));
      if (round % 2 == 0) OK(MPI_Win_wait(win));
      for (int over = round % 2 == 0; over == 0;) OK(MPI_Win_test(win, &over));
      CHECK(numbers.base[0] == 100 + round);
    }
    OK(MPI_Group_free(&origins));
    OK(MPI_Group_free(&targets));
  });
}

TEST_CASE("an access out of range is an error, and writes nothing") {
  static constexpr int length = 30000;
  on_each_flavour<int>(length, [](auto& numbers, MPI_Win win) {
    const int next = next_rank();
    std::vector<int> ones(length + 1, 1);
    const Strided sparse(2, length);
    // The target of a dynamic window is the one to find out.
    const auto outcome = [&](int code) { return code != MPI_SUCCESS ? code : MPI_Win_flush(next, win); };
    OK(MPI_Win_lock_all(0, win));
    for (const auto [first, count] : {std::pair{length, 1}, {-1, 2}, {length - 1, 2}, {0, length + 1}}) {
      const MPI_Aint place = numbers.at(next, first);
      FAILS(MPI_ERR_RMA_RANGE,
            outcome(MPI_Put(ones.data(), count, MPI_INT, next, place, count, MPI_INT, win)));
      FAILS(MPI_ERR_RMA_RANGE,
            outcome(MPI_Get(ones.data(), count, MPI_INT, next, place, count, MPI_INT, win)));
      FAILS(MPI_ERR_RMA_RANGE,
            outcome(MPI_Accumulate(ones.data(), count, MPI_INT, next, place, count, MPI_INT, MPI_SUM, win)));
    }
    FAILS(MPI_ERR_RMA_RANGE,
          outcome(MPI_Put(ones.data(), 2, MPI_INT, next, numbers.at(next), 1, sparse.type, win)));
    FAILS(MPI_ERR_RMA_RANGE, outcome(MPI_Put(ones.data(), 1, MPI_INT, next, INT64_MAX, 1, MPI_INT, win)));
    MPI_Request request = MPI_REQUEST_NULL;
    const int code =
        MPI_Rput(ones.data(), 1, MPI_INT, next, numbers.at(next, length), 1, MPI_INT, win, &request);
    FAILS(MPI_ERR_RMA_RANGE, code != MPI_SUCCESS ? code : MPI_Wait(&request, MPI_STATUS_IGNORE));
    FAILS(MPI_ERR_RANK, MPI_Put(ones.data(), 1, MPI_INT, size_of(), 0, 1, MPI_INT, win));
    FAILS(MPI_ERR_TRUNCATE, MPI_Put(ones.data(), 2, MPI_INT, next, numbers.at(next), 1, MPI_INT, win));
    FAILS(MPI_ERR_TYPE, MPI_Put(ones.data(), 1, MPI_FLOAT, next, numbers.at(next), 1, MPI_INT, win));
    FAILS(MPI_ERR_COUNT, MPI_Put(ones.data(), 1, MPI_INT, next, numbers.at(next), -1, MPI_INT, win));
    OK(MPI_Win_unlock_all(win));
    OK(MPI_Barrier(MPI_COMM_WORLD));
    CHECK(std::count(numbers.base, numbers.base + length, 0) == length);
    CHECK(std::ranges::count(ones, 1) == length + 1);
  });
}

TEST_CASE("a call outside its epoch is an error") {
  Numbers<int> numbers(Made::allocated, 1);
  MPI_Win win = numbers.win;
  const int one = 1;
  const auto put = [&](int rank) { return MPI_Put(&one, 1, MPI_INT, rank, 0, 1, MPI_INT, win); };
  for (const int code : {put(0), MPI_Win_unlock(0, win), MPI_Win_unlock_all(win), MPI_Win_complete(win),
                         MPI_Win_wait(win), MPI_Win_flush(0, win)})
    CHECK(code == MPI_ERR_RMA_SYNC);
  OK(MPI_Win_fence(MPI_MODE_NOSUCCEED, win));
  FAILS(MPI_ERR_RMA_SYNC, put(0));
  OK(MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win));
  for (const int code : {MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win), MPI_Win_lock_all(0, win),
                         MPI_Win_fence(0, win), MPI_Win_free(&win)})
    CHECK(code == MPI_ERR_RMA_SYNC);
  if (size_of() > 1) FAILS(MPI_ERR_RMA_SYNC, put(1));
  OK(MPI_Win_unlock(0, win));
  FAILS(MPI_ERR_LOCKTYPE, MPI_Win_lock(0, 0, 0, win));
  FAILS(MPI_ERR_ASSERT, MPI_Win_lock_all(1, win));
  FAILS(MPI_ERR_RMA_FLAVOR, MPI_Win_attach(win, numbers.own.data(), 4));
  OK(MPI_Barrier(MPI_COMM_WORLD));
  CHECK(numbers.base[0] == 0);
}

TEST_CASE("a window that one rank cannot make fails on all") {
  void* base = nullptr;
  MPI_Win win = MPI_WIN_NULL;
  const bool last = rank_in() == size_of() - 1;
  for (const auto allocate : {MPI_Win_allocate, one_host() ? MPI_Win_allocate_shared : MPI_Win_allocate}) {
    FAILS(MPI_ERR_NO_MEM,
          allocate(last ? MPI_Aint{1} << 50 : 8, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win));
    FAILS(MPI_ERR_SIZE, allocate(last ? -1 : 8, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win));
    FAILS(MPI_ERR_DISP, allocate(8, last ? 0 : 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win));
  }
}

TEST_CASE("the parts of a shared window follow one another") {
  if (!one_host()) return;
  Numbers<int> numbers(Made::shared, 3);
  numbers.base[2] = rank_in();
  OK(MPI_Win_fence(0, numbers.win));
  int* first = nullptr;
  MPI_Aint size = 0;
  int unit = 0;
  OK(MPI_Win_shared_query(numbers.win, MPI_PROC_NULL, &size, &unit, &first));
  CHECK(size == 3 * sizeof(int));
  for (int rank = 0; rank < size_of(); ++rank) CHECK(first[3 * rank + 2] == rank);
}

TEST_CASE("attached ranges cannot overlap, and are detached once") {
  Numbers<int> numbers(Made::dynamic, 4);
  FAILS(MPI_ERR_RMA_ATTACH, MPI_Win_attach(numbers.win, numbers.base + 3, 8));
  FAILS(MPI_ERR_BASE, MPI_Win_detach(numbers.win, numbers.base + 1));
  OK(MPI_Win_detach(numbers.win, numbers.base));
  FAILS(MPI_ERR_BASE, MPI_Win_detach(numbers.win, numbers.base));
}

TEST_CASE("memory freed under a window lasts as long as the window") {
  constexpr int length = 200000;
  int* base = nullptr;
  MPI_Win win = MPI_WIN_NULL;
  OK(MPI_Alloc_mem(length * sizeof(int), MPI_INFO_NULL, &base));
  base[length - 1] = rank_in() + 7;
  OK(MPI_Win_create(base, length * sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &win));
  OK(MPI_Free_mem(base));
  int value = 0;
  OK(MPI_Win_fence(0, win));
  OK(MPI_Get(&value, 1, MPI_INT, next_rank(), length - 1, 1, MPI_INT, win));
  OK(MPI_Win_fence(0, win));
  CHECK(value == next_rank() + 7);
  OK(MPI_Win_free(&win));
}

TEST_CASE("creating and freeing leaves memory and descriptors flat") {
  const auto cycle = [](int times) {
    for (int time = 0; time < times; ++time) {
      on_each_flavour<int>(1, [](auto& numbers, MPI_Win win) {
        OK(MPI_Win_fence(0, win));
        OK(MPI_Put(numbers.own.data(), 1, MPI_INT, next_rank(), numbers.at(next_rank()), 1, MPI_INT, win));
      });
    }
  };
  cycle(5);
  const long pages = resident_pages(), open = descriptors();
  cycle(size_of() > 2 ? 5 : 100);
  if (!quarantining) CHECK(resident_pages() - pages < 600);  // rings fill as they are used
  CHECK(descriptors() <= open + 1);                          // the first sleep opens one
}
