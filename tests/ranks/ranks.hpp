// What the tests in this folder share. Include it before any import.
#pragma once
#include <doctest/doctest.h>
#include <mpi.h>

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
