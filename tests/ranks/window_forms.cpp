// Each way to make and access a window, in both widths, and what a window knows about itself.
#include <array>
#include <string>
#include <vector>
#include "widths.hpp"

namespace {

using Pair = std::array<int, 2>;
const MPI_Comm world = MPI_COMM_WORLD;

template <class T>
T attribute(MPI_Win win, int key) {
  T* value = nullptr;
  int found = 0;
  OK(MPI_Win_get_attr(win, key, &value, &found));
  REQUIRE(found == 1);
  return *value;
}

int heard = 0;
void hear(MPI_Win* /*win*/, int* code, ...) { heard = *code; }

int note_deletion(MPI_Win /*win*/, int /*key*/, void* value, void* deleted) {
  static_cast<std::vector<int>*>(deleted)->push_back(*static_cast<int*>(value));
  return MPI_SUCCESS;
}

}  // namespace

TEST_CASE("each access has its effect on the next rank") {
  const bool large = each_width();
  const int next = (rank_in() + 1) % size_of();
  std::array<int, 3> exposed{};
  MPI_Win win = MPI_WIN_NULL;
  OK(SIZED(MPI_Win_create, exposed.data(), sizeof exposed, sizeof(int), MPI_INFO_NULL, world, &win));
  OK(MPI_Win_lock_all(0, win));
  const Pair step{1 + next, 100};
  Pair seen{};
  MPI_Request request = MPI_REQUEST_NULL;
  // The target must then hold `steps` times the step.
  const auto leaves = [&](int steps, int code) {
    OK(code);
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    OK(MPI_Win_flush(next, win));
    Pair held{};
    OK(SIZED(MPI_Get, held.data(), 1, MPI_2INT, next, 1, 2, MPI_INT, win));
    OK(MPI_Win_flush_local_all(win));
    CHECK(held == Pair{steps * step[0], steps * step[1]});
  };
  leaves(1, SIZED(MPI_Put, step.data(), 1, MPI_2INT, next, 1, 2, MPI_INT, win));
  leaves(2, SIZED(MPI_Accumulate, step.data(), 2, MPI_INT, next, 1, 2, MPI_INT, MPI_SUM, win));
  leaves(3, SIZED(MPI_Raccumulate, step.data(), 2, MPI_INT, next, 1, 2, MPI_INT, MPI_SUM, win, &request));
  leaves(4, SIZED(MPI_Get_accumulate, step.data(), 2, MPI_INT, seen.data(), 2, MPI_INT, next, 1, 2, MPI_INT,
                  MPI_SUM, win));
  CHECK(seen[1] == 300);
  leaves(5, SIZED(MPI_Rget_accumulate, step.data(), 2, MPI_INT, seen.data(), 2, MPI_INT, next, 1, 2, MPI_INT,
                  MPI_SUM, win, &request));
  CHECK(seen[1] == 400);
  leaves(1, SIZED(MPI_Rput, step.data(), 1, MPI_2INT, next, 1, 2, MPI_INT, win, &request));
  leaves(1, SIZED(MPI_Rget, seen.data(), 1, MPI_2INT, next, 1, 2, MPI_INT, win, &request));
  CHECK(seen == step);
  OK(MPI_Win_unlock_all(win));
  OK(MPI_Win_free(&win));
  CHECK(exposed == std::array{0, 1 + rank_in(), 100});
}

TEST_CASE("an allocated window knows its size, unit and flavour") {
  const bool large = each_width();
  void* base = nullptr;
  MPI_Win win = MPI_WIN_NULL;
  OK(SIZED(MPI_Win_allocate, 24, 8, MPI_INFO_NULL, world, &base, &win));
  CHECK(attribute<MPI_Aint>(win, MPI_WIN_SIZE) == 24);
  CHECK(attribute<int>(win, MPI_WIN_DISP_UNIT) == 8);
  CHECK(attribute<int>(win, MPI_WIN_CREATE_FLAVOR) == MPI_WIN_FLAVOR_ALLOCATE);
  OK(MPI_Win_free(&win));

  OK(SIZED(MPI_Win_allocate_shared, 12, 4, MPI_INFO_NULL, MPI_COMM_SELF, &base, &win));
  MPI_Aint size = 0;
  Size unit;
  void* queried = nullptr;
  OK(SIZED(MPI_Win_shared_query, win, 0, &size, unit, &queried));
  CHECK((size == 12 && unit.value() == 4 && queried == base));
  OK(MPI_Win_free(&win));
}

TEST_CASE("a window keeps its group, name, hints, handler and attributes") {
  MPI_Win win = MPI_WIN_NULL;
  OK(MPI_Win_create_dynamic(MPI_INFO_NULL, world, &win));
  CHECK(MPI_Win_fromint(MPI_Win_toint(win)) == win);
  MPI_Group group = MPI_GROUP_NULL;
  int number = -1;
  OK(MPI_Win_get_group(win, &group));
  OK(MPI_Group_rank(group, &number));
  CHECK(number == rank_in());
  OK(MPI_Group_free(&group));

  std::array<char, MPI_MAX_OBJECT_NAME> name{};
  OK(MPI_Win_set_name(win, "halo"));
  OK(MPI_Win_get_name(win, name.data(), &number));
  CHECK(std::string(name.data(), number) == "halo");

  MPI_Info hints = MPI_INFO_NULL;
  OK(MPI_Info_create(&hints));
  OK(MPI_Info_set(hints, "accumulate_ordering", "none"));
  OK(MPI_Win_set_info(win, hints));
  OK(MPI_Info_free(&hints));
  OK(MPI_Win_get_info(win, &hints));
  CHECK(value_in(hints, "accumulate_ordering") == "none");
  OK(MPI_Info_free(&hints));

  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  OK(MPI_Win_get_errhandler(win, &handler));
  CHECK(handler == MPI_ERRORS_ARE_FATAL);  // whatever its communicator has
  OK(MPI_Win_create_errhandler(hear, &handler));
  OK(MPI_Win_set_errhandler(win, handler));
  OK(MPI_Errhandler_free(&handler));
  OK(MPI_Win_call_errhandler(win, MPI_ERR_BASE));
  CHECK(heard == MPI_ERR_BASE);

  std::vector<int> deleted;
  int key = MPI_KEYVAL_INVALID, first = 1, second = 2;
  OK(MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, note_deletion, &key, &deleted));
  FAILS(MPI_ERR_KEYVAL, MPI_Comm_set_attr(world, key, &first));
  OK(MPI_Win_set_attr(win, key, &first));
  CHECK(attribute<int>(win, key) == 1);
  OK(MPI_Win_delete_attr(win, key));
  OK(MPI_Win_set_attr(win, key, &second));
  OK(MPI_Win_free_keyval(&key));
  OK(MPI_Win_free(&win));
  CHECK(deleted == std::vector{1, 2});
}
