// The time for each message when the one that matches is the last of a long queue.
#include <numeric>
#include <string>
#include <vector>
#include "harness.hpp"

namespace benchmark {
namespace {

// Rank 0 sends values[tag] with each tag. The queue is built in rising order of tags, and is matched
// in falling order.
template <class Build, class Match>
double per_message(int depth, Build build, Match match) {
  std::vector<int> values(depth, -1);
  if (rank() == 0) std::iota(values.begin(), values.end(), 0);
  std::vector<MPI_Request> requests(depth, MPI_REQUEST_NULL);
  const double seconds = seconds_per([&] {
    for (int tag = 0; tag < depth; ++tag) build(&values[tag], tag, &requests[tag]);
    MPI_Barrier(MPI_COMM_WORLD);
    for (int tag = depth - 1; tag >= 0; --tag) match(&values[tag], tag);
    MPI_Waitall(depth, requests.data(), MPI_STATUSES_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
  });
  for (int tag = 0; tag < depth; ++tag) expect(values[tag] == tag);
  return seconds / depth;
}

double posted(int depth) {
  const bool sender = rank() == 0;
  return per_message(
      depth,
      [=](int* value, int tag, MPI_Request* request) {
        if (!sender) MPI_Irecv(value, 1, MPI_INT, 0, tag, MPI_COMM_WORLD, request);
      },
      [=](int* value, int tag) {
        if (sender) MPI_Send(value, 1, MPI_INT, 1, tag, MPI_COMM_WORLD);
      });
}

double unexpected(int depth) {
  const bool sender = rank() == 0;
  return per_message(
      depth,
      [=](int* value, int tag, MPI_Request* request) {
        if (sender) MPI_Isend(value, 1, MPI_INT, 1, tag, MPI_COMM_WORLD, request);
      },
      [=](int* value, int tag) {
        if (!sender) MPI_Recv(value, 1, MPI_INT, 0, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      });
}

}  // namespace

Cases matching_at(int depth) {
  const std::string deep = ", " + std::to_string(depth) + " deep";
  return {{"posted" + deep, [=] { return posted(depth); }},
          {"unexpected" + deep, [=] { return unexpected(depth); }}};
}

Cases matching_cases() { return matching_at(4000); }

}  // namespace benchmark
