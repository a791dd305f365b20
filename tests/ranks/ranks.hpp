// What the tests in this folder share. Include it before any import.
#pragma once
#include <doctest/doctest.h>
#include <mpi.h>
#include <string>

// An error code is its class, unless the user has added it.
#define OK(...) REQUIRE((__VA_ARGS__) == MPI_SUCCESS)
#define FAILS(error_class, ...) CHECK((__VA_ARGS__) == (error_class))

inline int rank_in(MPI_Comm comm = MPI_COMM_WORLD) {
  int rank = -1;
  OK(MPI_Comm_rank(comm, &rank));
  return rank;
}

inline int size_of(MPI_Comm comm = MPI_COMM_WORLD) {
  int size = -1;
  OK(MPI_Comm_size(comm, &size));
  return size;
}

inline bool one_host() {
  MPI_Comm host = MPI_COMM_NULL;
  OK(MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host));
  const bool whole = size_of(host) == size_of();
  OK(MPI_Comm_free(&host));
  return whole;
}

inline std::string value_in(MPI_Info info, const char* key) {
  std::string value(MPI_MAX_INFO_VAL, '\0');
  int room = MPI_MAX_INFO_VAL, found = 0;
  OK(MPI_Info_get_string(info, key, &room, value.data(), &found));
  return found != 0 ? value.substr(0, room - 1) : "(no such key)";
}
