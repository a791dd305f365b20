// Point-to-point calls and requests, as a C program sees them.
#include <array>
#include <chrono>
#include <ctime>
#include <numeric>
#include <thread>
#include <vector>
#include "ranks.hpp"

namespace {

const auto world = MPI_COMM_WORLD;
int next() { return (rank_in() + 1) % size_of(); }
int previous() { return (rank_in() + size_of() - 1) % size_of(); }

std::vector<int> counting(int size, int first) {
  std::vector<int> numbers(size);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

int count_in(const MPI_Status& status) {
  int count = -1;
  OK(MPI_Get_count(&status, MPI_INT, &count));
  return count;
}

// On both sides of each change of protocol.
constexpr std::array lengths{0, 1, 8, 9, 20, 21, 4096, 4097, 8192, 16384, 16385, 300001};

}  // namespace

TEST_CASE("every mode delivers every size, whichever side comes first") {
  OK(MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0));
  for (const auto start_send : {MPI_Isend, MPI_Issend, MPI_Ibsend}) {
    for (const int length : lengths) {
      for (const bool probing : {false, true}) {
        const std::vector<int> out = counting(length, rank_in());
        std::vector<int> in(length + 1, -1);
        MPI_Request requests[2];
        MPI_Status statuses[2];
        if (!probing) OK(MPI_Irecv(in.data(), length + 1, MPI_INT, previous(), 3, world, &requests[0]));
        OK(start_send(out.data(), length, MPI_INT, next(), 3, world, &requests[1]));
        if (probing) {
          MPI_Message message;
          OK(MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, world, &message, &statuses[0]));
          CHECK(count_in(statuses[0]) == length);
          OK(MPI_Imrecv(in.data(), length + 1, MPI_INT, &message, &requests[0]));
          CHECK(message == MPI_MESSAGE_NULL);
        }
        OK(MPI_Waitall(2, requests, statuses));
        CHECK(statuses[0].MPI_SOURCE == previous());
        CHECK(statuses[0].MPI_TAG == 3);
        CHECK(count_in(statuses[0]) == length);
        CHECK(in.back() == -1);
        in.pop_back();
        CHECK(in == counting(length, previous()));
      }
    }
  }
  void* address = nullptr;
  int size = -1;
  OK(MPI_Buffer_detach(&address, &size));
  CHECK(address == MPI_BUFFER_AUTOMATIC);
}

TEST_CASE("standard sends of 64 KiB return before any receive is posted") {
  constexpr int length = 16384;
  constexpr int messages = 150;
  for (int index = 0; index < messages; ++index) {
    OK(MPI_Send(counting(length, index).data(), length, MPI_INT, next(), 0, world));
  }
  std::vector<int> in(length);
  for (int index = 0; index < messages; ++index) {
    OK(MPI_Recv(in.data(), length, MPI_INT, previous(), 0, world, MPI_STATUS_IGNORE));
    CHECK(in == counting(length, index));
  }
}

TEST_CASE("a buffer can be sent and replaced") {
  for (const int length : lengths) {
    std::vector<int> numbers = counting(length, rank_in());
    OK(MPI_Sendrecv_replace(numbers.data(), length, MPI_INT, next(), 1, previous(), 1, world,
                            MPI_STATUS_IGNORE));
    CHECK(numbers == counting(length, previous()));
    MPI_Request request;
    MPI_Status status;
    OK(MPI_Isendrecv_replace(numbers.data(), length, MPI_INT, previous(), 2, next(), 2, world, &request));
    OK(MPI_Wait(&request, &status));
    CHECK(status.MPI_SOURCE == next());
    CHECK(numbers == counting(length, rank_in()));
  }
}

TEST_CASE("persistent requests outlive their datatype, and are passed over while inactive") {
  int out = 0;
  int in = 0;
  MPI_Datatype type;
  OK(MPI_Type_dup(MPI_INT, &type));
  MPI_Request requests[2];
  OK(MPI_Recv_init(&in, 1, type, previous(), 4, world, &requests[0]));
  OK(MPI_Ssend_init(&out, 1, type, next(), 4, world, &requests[1]));
  OK(MPI_Type_free(&type));
  for (out = 1; out < 5; ++out) {
    OK(MPI_Startall(2, requests));
    FAILS(MPI_ERR_REQUEST, MPI_Start(&requests[0]));
    int index = 0;
    int completed = -1;
    for (; index != MPI_UNDEFINED; ++completed) OK(MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE));
    CHECK(completed == 2);
    CHECK(in == out);
  }
  for (MPI_Request& request : requests) OK(MPI_Request_free(&request));
}

TEST_CASE("a copy of a completed request is stale, even when others like it are live") {
  MPI_Request requests[2];
  for (MPI_Request& request : requests) OK(MPI_Isend(nullptr, 0, MPI_INT, MPI_PROC_NULL, 0, world, &request));
  MPI_Request copy = requests[0];
  OK(MPI_Wait(&requests[0], MPI_STATUS_IGNORE));
  FAILS(MPI_ERR_REQUEST, MPI_Wait(&copy, MPI_STATUS_IGNORE));
  OK(MPI_Wait(&requests[1], MPI_STATUS_IGNORE));
}

TEST_CASE("one failed request among several is marked in its status") {
  const int out[2] = {1, 2};
  int in[3] = {};
  MPI_Request requests[3];
  MPI_Status statuses[3];
  for (int tag = 0; tag < 3; ++tag) {
    statuses[tag].MPI_ERROR = -1;
    OK(MPI_Irecv(&in[tag], 1, MPI_INT, previous(), tag, world, &requests[tag]));
    OK(MPI_Send(out, tag == 1 ? 2 : 1, MPI_INT, next(), tag, world));
  }
  FAILS(MPI_ERR_IN_STATUS, MPI_Waitall(3, requests, statuses));
  CHECK(statuses[0].MPI_ERROR == MPI_SUCCESS);
  CHECK(statuses[1].MPI_ERROR == MPI_ERR_TRUNCATE);
  CHECK(statuses[2].MPI_ERROR == MPI_SUCCESS);
}

TEST_CASE("an empty message needs neither a buffer nor a datatype") {
  OK(MPI_Sendrecv(nullptr, 0, MPI_DATATYPE_NULL, next(), 0, nullptr, 0, MPI_DATATYPE_NULL, previous(), 0,
                  world, MPI_STATUS_IGNORE));
}

TEST_CASE("an empty partition has not arrived before it is ready") {
  MPI_Request requests[2];
  OK(MPI_Precv_init(nullptr, 2, 0, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_INFO_NULL, &requests[0]));
  OK(MPI_Psend_init(nullptr, 2, 0, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_INFO_NULL, &requests[1]));
  OK(MPI_Startall(2, requests));
  int arrived = 1;
  OK(MPI_Parrived(requests[0], 0, &arrived));
  CHECK(arrived == 0);
  OK(MPI_Pready_range(0, 1, requests[1]));
  OK(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
  for (MPI_Request& request : requests) OK(MPI_Request_free(&request));
}

TEST_CASE("a rank that waits leaves its core alone") {
  OK(MPI_Barrier(world));
  const std::clock_t before = std::clock();
  if (rank_in() == 0) std::this_thread::sleep_for(std::chrono::milliseconds(400));
  OK(MPI_Barrier(world));
  CHECK(std::clock() - before < CLOCKS_PER_SEC / 10);
}

TEST_CASE("bad arguments get their classes") {
  int number = 0;
  FAILS(MPI_ERR_RANK, MPI_Send(&number, 1, MPI_INT, size_of(), 0, world));
  FAILS(MPI_ERR_RANK, MPI_Send(&number, 1, MPI_INT, MPI_ANY_SOURCE, 0, world));
  FAILS(MPI_ERR_TAG, MPI_Send(&number, 1, MPI_INT, 0, MPI_ANY_TAG, world));
  FAILS(MPI_ERR_COUNT, MPI_Send(&number, -1, MPI_INT, 0, 0, world));
  FAILS(MPI_ERR_BUFFER, MPI_Send(nullptr, 1, MPI_INT, 0, 0, world));
  FAILS(MPI_ERR_TYPE, MPI_Send(&number, 1, MPI_DATATYPE_NULL, 0, 0, world));
  FAILS(MPI_ERR_COMM, MPI_Send(&number, 1, MPI_INT, 0, 0, MPI_COMM_NULL));
  FAILS(MPI_ERR_ARG, MPI_Irecv(&number, 1, MPI_INT, 0, 0, world, nullptr));
  FAILS(MPI_ERR_ARG, MPI_Iprobe(0, 0, world, nullptr, MPI_STATUS_IGNORE));
  FAILS(MPI_ERR_BUFFER, MPI_Bsend(&number, 1, MPI_INT, 0, 0, world));
}

TEST_CASE("a communicator's buffer holds what fits, and a flush frees it") {
  constexpr int length = 100000;
  const std::vector<int> out = counting(length, 7);
  std::vector<int> in(length);
  std::vector<char> room(length * sizeof(int) + MPI_BSEND_OVERHEAD);
  OK(MPI_Comm_attach_buffer(MPI_COMM_SELF, room.data(), room.size()));
  for (int round = 0; round < 2; ++round) {
    OK(MPI_Bsend(out.data(), length, MPI_INT, 0, 0, MPI_COMM_SELF));
    FAILS(MPI_ERR_BUFFER, MPI_Bsend(out.data(), length, MPI_INT, 0, 0, MPI_COMM_SELF));
    MPI_Request flush;
    int flushed = 1;
    OK(MPI_Comm_iflush_buffer(MPI_COMM_SELF, &flush));
    OK(MPI_Test(&flush, &flushed, MPI_STATUS_IGNORE));
    CHECK(flushed == 0);
    OK(MPI_Recv(in.data(), length, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE));
    OK(MPI_Wait(&flush, MPI_STATUS_IGNORE));
    CHECK(in == out);
  }
  void* address = nullptr;
  int size = 0;
  OK(MPI_Comm_detach_buffer(MPI_COMM_SELF, &address, &size));
  CHECK(address == room.data());
  CHECK(size == room.size());
}

TEST_CASE("unmatched operations can be cancelled") {
  int number = 0;
  MPI_Request requests[2];
  MPI_Status statuses[2];
  OK(MPI_Irecv(&number, 1, MPI_INT, previous(), 8, world, &requests[0]));
  OK(MPI_Issend(&number, 1, MPI_INT, next(), 9, world, &requests[1]));
  for (MPI_Request& request : requests) OK(MPI_Cancel(&request));
  OK(MPI_Waitall(2, requests, statuses));
  for (const MPI_Status& status : statuses) {
    OK(MPI_Test_cancelled(&status, &number));
    CHECK(number == 1);
  }
}

TEST_CASE("a send that has gone can be cancelled, in any mode, and its twin still arrives") {
  OK(MPI_Comm_attach_buffer(world, MPI_BUFFER_AUTOMATIC, 0));
  for (const int count : {1, 5000, 100000}) {
    for (const auto begin : {MPI_Isend, MPI_Ibsend, MPI_Send_init, MPI_Bsend_init}) {
      std::vector<int> kept(count, 1), recalled(count, 2), got(count);
      MPI_Request requests[2];
      MPI_Status status;
      OK(MPI_Isend(kept.data(), count, MPI_INT, next(), 9, world, &requests[0]));
      OK(begin(recalled.data(), count, MPI_INT, next(), 9, world, &requests[1]));
      const bool persistent = begin == MPI_Send_init || begin == MPI_Bsend_init;
      if (persistent) OK(MPI_Start(&requests[1]));
      OK(MPI_Cancel(&requests[1]));
      OK(MPI_Wait(&requests[1], &status));
      if (persistent) OK(MPI_Request_free(&requests[1]));
      int flag = 0;
      OK(MPI_Test_cancelled(&status, &flag));
      CHECK(flag == 1);
      OK(MPI_Barrier(world));
      OK(MPI_Recv(got.data(), count, MPI_INT, previous(), 9, world, MPI_STATUS_IGNORE));
      CHECK(got == kept);
      OK(MPI_Wait(&requests[0], MPI_STATUS_IGNORE));
      OK(MPI_Iprobe(previous(), 9, world, &flag, MPI_STATUS_IGNORE));
      CHECK(flag == 0);
      OK(MPI_Barrier(world));
    }
  }
  void* address = nullptr;
  int size = 0;
  OK(MPI_Comm_detach_buffer(world, &address, &size));
}

TEST_CASE("partitions match in the order of initialisation, however each side divides them") {
  constexpr int length = 3 * 5 * 2 * 4001;
  MPI_Datatype triple;
  OK(MPI_Type_contiguous(3, MPI_INT, &triple));
  OK(MPI_Type_commit(&triple));
  std::vector<int> out[2] = {counting(length, 0), counting(length, 9)};
  std::vector<int> in[2] = {std::vector<int>(length), std::vector<int>(length)};
  MPI_Request requests[4];
  OK(MPI_Precv_init(in[0].data(), 5, length / 15, triple, previous(), 0, world, MPI_INFO_NULL, &requests[0]));
  OK(MPI_Precv_init(in[1].data(), 2, length / 2, MPI_INT, previous(), 0, world, MPI_INFO_NULL, &requests[1]));
  for (const int which : {0, 1}) {
    OK(MPI_Psend_init(out[which].data(), 30, length / 30, MPI_INT, next(), 0, world, MPI_INFO_NULL,
                      &requests[2 + which]));
  }
  for (int round = 0; round < 2; ++round) {
    for (int which = 3; which >= 0; --which) OK(MPI_Start(&requests[which]));
    OK(MPI_Pready_range(15, 29, requests[3]));
    for (int arrived = 0; arrived == 0;) OK(MPI_Parrived(requests[1], 1, &arrived));
    CHECK(in[1].back() == out[1].back());
    FAILS(MPI_ERR_REQUEST, MPI_Pready(15, requests[3]));
    FAILS(MPI_ERR_ARG, MPI_Pready(30, requests[3]));
    OK(MPI_Pready_range(0, 14, requests[3]));
    for (int partition = 29; partition >= 0; --partition) OK(MPI_Pready(partition, requests[2]));
    OK(MPI_Waitall(4, requests, MPI_STATUSES_IGNORE));
    for (const int which : {0, 1}) {
      CHECK(in[which] == out[which]);
      ++out[which].back();
    }
  }
  for (MPI_Request& request : requests) OK(MPI_Request_free(&request));
  OK(MPI_Type_free(&triple));
}

TEST_CASE("a generalised request ends at the later of its completion and its freeing") {
  int frees = 0;
  const auto query = [](void*, MPI_Status* status) { return MPI_Status_set_elements(status, MPI_INT, 5); };
  const auto free = [](void* count) { return ++*static_cast<int*>(count) * MPI_SUCCESS; };
  MPI_Request request;
  OK(MPI_Grequest_start(query, free, nullptr, &frees, &request));
  MPI_Request copy = request;
  OK(MPI_Request_free(&request));
  CHECK(frees == 0);
  OK(MPI_Grequest_complete(copy));
  CHECK(frees == 1);

  OK(MPI_Grequest_start(query, free, nullptr, &frees, &request));
  std::thread completer([request] {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));  // by then the waiter sleeps
    MPI_Grequest_complete(request);
  });
  MPI_Status status;
  OK(MPI_Wait(&request, &status));
  completer.join();
  CHECK(count_in(status) == 5);
  CHECK(frees == 2);
}
