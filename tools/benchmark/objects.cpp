// Making an object and freeing it again.
#include <string>
#include <vector>
#include "harness.hpp"

namespace benchmark {
namespace {

// `check` examines one more object, outside the timing.
template <class Handle, class Make, class Free, class Check>
double make_and_free(Make make, Free free, Check check) {
  Handle handle{};
  const double seconds = seconds_per([&] {
    make(&handle);
    free(&handle);
  });
  make(&handle);
  expect(check(handle));
  free(&handle);
  return seconds;
}

int compare_with_world(MPI_Comm comm) {
  int result = MPI_UNEQUAL;
  MPI_Comm_compare(MPI_COMM_WORLD, comm, &result);
  return result;
}

double communicator_dup() {
  return make_and_free<MPI_Comm>([](MPI_Comm* comm) { MPI_Comm_dup(MPI_COMM_WORLD, comm); }, MPI_Comm_free,
                                 [](MPI_Comm comm) { return compare_with_world(comm) == MPI_CONGRUENT; });
}

double communicator_split() {
  const int reversed = size() - rank();
  return make_and_free<MPI_Comm>([=](MPI_Comm* comm) { MPI_Comm_split(MPI_COMM_WORLD, 0, reversed, comm); },
                                 MPI_Comm_free,
                                 [](MPI_Comm comm) { return compare_with_world(comm) == MPI_SIMILAR; });
}

double datatype() {
  constexpr int count = 100;
  return make_and_free<MPI_Datatype>(
      [](MPI_Datatype* type) {
        MPI_Type_vector(count, 1, 2, MPI_DOUBLE, type);
        MPI_Type_commit(type);
      },
      MPI_Type_free,
      [](MPI_Datatype type) {
        int bytes = 0;
        MPI_Type_size(type, &bytes);
        return bytes == count * sizeof(double);
      });
}

double memory() {
  return make_and_free<void*>(
      [](void** base) { MPI_Alloc_mem(4 * KiB, MPI_INFO_NULL, static_cast<void*>(base)); },
      [](void** base) { MPI_Free_mem(*base); }, [](void* base) { return base != nullptr; });
}

double window() {
  if (!windows_supported()) return unsupported;
  void* base = nullptr;
  return make_and_free<MPI_Win>(
      [&](MPI_Win* window) {
        MPI_Win_allocate(4 * KiB, 1, MPI_INFO_NULL, MPI_COMM_WORLD, static_cast<void*>(&base), window);
      },
      MPI_Win_free,
      [&](MPI_Win window) {
        void* attribute = nullptr;
        int found = 0;
        MPI_Win_get_attr(window, MPI_WIN_BASE, static_cast<void*>(&attribute), &found);
        return found != 0 && attribute == base;
      });
}

double live_communicators(int count) {
  std::vector<MPI_Comm> comms(count);
  return seconds_per([&] {
           for (MPI_Comm& comm : comms) MPI_Comm_dup(MPI_COMM_WORLD, &comm);
           expect(compare_with_world(comms.front()) == MPI_CONGRUENT);
           for (MPI_Comm& comm : comms) MPI_Comm_free(&comm);
         }) /
         count;
}

}  // namespace

// The time for each item should stay the same when there are ten times as many.
Cases scale_cases() {
  Cases cases;
  for (const int count : {4000, 40000, 400000}) {
    for (const Case& each : matching_at(count)) cases.push_back(each);
    cases.push_back(
        {"dup and free, " + std::to_string(count) + " live", [=] { return live_communicators(count); }});
  }
  return cases;
}

Cases object_cases() {
  return {{"communicator dup", communicator_dup},
          {"communicator split", communicator_split},
          {"datatype", datatype},
          {"MPI_Alloc_mem", memory},
          {"window", window}};
}

}  // namespace benchmark
