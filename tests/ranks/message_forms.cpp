// Each way to send, receive, probe for and complete a message, in both widths.
#include <array>
#include <utility>
#include <vector>
#include "widths.hpp"

namespace {

const MPI_Comm world = MPI_COMM_WORLD;

// Every rank passes three ints to the next. Each message has a tag and values of its own.
struct Ring {
  using Values = std::array<int, 4>;

  [[nodiscard]] Values message_of(int sender) const { return {sender, tag, sender + tag, -1}; }
  void turn() {
    ++tag;
    out = message_of(rank);
    in.fill(-1);
  }
  void check_status() const {
    Size count;
    OK(SIZED(MPI_Get_count, &status, MPI_INT, count));
    CHECK((status.MPI_SOURCE == previous && status.MPI_TAG == tag && count.value() == 3));
  }
  void received(int code) {
    OK(code);
    check_status();
    CHECK(in == message_of(previous));
    OK(MPI_Wait(&sending, MPI_STATUS_IGNORE));
  }

  // After this even a ready send may start.
  void post() {
    turn();
    OK(SIZED(MPI_Irecv, in.data(), 4, MPI_INT, previous, tag, world, &receiving));
    OK(MPI_Barrier(world));
  }
  void sent(int code) {
    OK(code);
    received(MPI_Wait(&receiving, &status));
  }
  void prepared(int code) {
    OK(code);
    sent(MPI_Start(&sending));
    --tag;  // the request keeps its own
    post();
    sent(MPI_Start(&sending));
    OK(MPI_Request_free(&sending));
  }
  void send() {
    turn();
    OK(MPI_Isend(out.data(), 3, MPI_INT, next, tag, world, &sending));
  }

  const bool large = each_width();
  const int rank = rank_in(), next = (rank + 1) % size_of(), previous = (rank + size_of() - 1) % size_of();
  int tag = 0;
  Values out{}, in{};
  MPI_Request sending = MPI_REQUEST_NULL, receiving = MPI_REQUEST_NULL;
  MPI_Status status{};
};

}  // namespace

#define IN_EVERY_FORM(Name, name)                                               \
  post();                                                                       \
  sent(SIZED(MPI_##Name, out.data(), 3, MPI_INT, next, tag, world));            \
  post();                                                                       \
  sent(SIZED(MPI_I##name, out.data(), 3, MPI_INT, next, tag, world, &sending)); \
  post();                                                                       \
  prepared(SIZED(MPI_##Name##_init, out.data(), 3, MPI_INT, next, tag, world, &sending))

TEST_CASE_FIXTURE(Ring, "each mode of sending") {
  IN_EVERY_FORM(Send, send);
  IN_EVERY_FORM(Ssend, ssend);
  IN_EVERY_FORM(Rsend, rsend);
  OK(SIZED(MPI_Buffer_attach, MPI_BUFFER_AUTOMATIC, 0));
  IN_EVERY_FORM(Bsend, bsend);
  void* address = nullptr;
  Size size;
  OK(SIZED(MPI_Buffer_detach, &address, size));
  CHECK(address == MPI_BUFFER_AUTOMATIC);
}

TEST_CASE_FIXTURE(Ring, "each way of receiving") {
  send();
  OK(MPI_Probe(previous, MPI_ANY_TAG, world, &status));
  check_status();
  received(SIZED(MPI_Recv, in.data(), 4, MPI_INT, previous, MPI_ANY_TAG, world, &status));

  send();
  OK(SIZED(MPI_Recv_init, in.data(), 4, MPI_INT, previous, tag, world, &receiving));
  sent(MPI_Start(&receiving));
  OK(MPI_Request_free(&receiving));

  MPI_Message message = MPI_MESSAGE_NULL;
  send();
  for (int found = 0; found == 0;) OK(MPI_Improbe(previous, tag, world, &found, &message, &status));
  check_status();
  received(SIZED(MPI_Mrecv, in.data(), 4, MPI_INT, &message, &status));
  send();
  OK(MPI_Mprobe(previous, tag, world, &message, MPI_STATUS_IGNORE));
  sent(SIZED(MPI_Imrecv, in.data(), 4, MPI_INT, &message, &receiving));
  CHECK(message == MPI_MESSAGE_NULL);
}

TEST_CASE_FIXTURE(Ring, "sending and receiving in one call") {
  turn();
  received(SIZED(MPI_Sendrecv, out.data(), 3, MPI_INT, next, tag, in.data(), 2, MPI_2INT, previous, tag,
                 world, &status));
  turn();
  sent(SIZED(MPI_Isendrecv, out.data(), 3, MPI_INT, next, tag, in.data(), 2, MPI_2INT, previous, tag, world,
             &receiving));
  turn();
  in = out;
  received(SIZED(MPI_Sendrecv_replace, in.data(), 3, MPI_INT, next, tag, previous, tag, world, &status));
  turn();
  in = out;
  sent(SIZED(MPI_Isendrecv_replace, in.data(), 3, MPI_INT, next, tag, previous, tag, world, &receiving));
}

TEST_CASE("a flush makes room in the buffer of the process, a session or a communicator") {
  const bool large = each_width();
  MPI_Session session = MPI_SESSION_NULL;
  MPI_Group group = MPI_GROUP_NULL;
  MPI_Comm comm = MPI_COMM_NULL;
  OK(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session));
  OK(MPI_Group_from_session_pset(session, "mpi://SELF", &group));
  OK(MPI_Comm_create_from_group(group, "buffers", MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm));

  constexpr int length = 200'000, room = length + MPI_BSEND_OVERHEAD;  // too long to go at once
  const std::vector<char> out(length, 'x');
  std::vector<char> buffer(room);
  MPI_Request flush = MPI_REQUEST_NULL;
  const auto exercise = [&](auto start_flush, auto wait_for_flush, auto detach) {
    std::vector<char> first(length), second(length);
    int done = 1;
    OK(MPI_Bsend(out.data(), length, MPI_CHAR, 0, 0, comm));
    OK(start_flush());
    OK(MPI_Test(&flush, &done, MPI_STATUS_IGNORE));
    CHECK(done == 0);
    OK(MPI_Recv(first.data(), length, MPI_CHAR, 0, 0, comm, MPI_STATUS_IGNORE));
    OK(MPI_Wait(&flush, MPI_STATUS_IGNORE));

    MPI_Request receive = MPI_REQUEST_NULL;
    OK(MPI_Bsend(out.data(), length, MPI_CHAR, 0, 0, comm));
    OK(MPI_Irecv(second.data(), length, MPI_CHAR, 0, 0, comm, &receive));
    OK(wait_for_flush());
    buffer.assign(room, '?');
    OK(MPI_Wait(&receive, MPI_STATUS_IGNORE));
    CHECK((first == out && second == out));

    void* address = nullptr;
    Size size;
    OK(detach(&address, size));
    CHECK((address == buffer.data() && size.value() == room));
  };
  OK(SIZED(MPI_Buffer_attach, buffer.data(), room));
  exercise([&] { return MPI_Buffer_iflush(&flush); }, [] { return MPI_Buffer_flush(); },
           [&](void* address, Size& size) { return SIZED(MPI_Buffer_detach, address, size); });
  OK(SIZED(MPI_Session_attach_buffer, session, buffer.data(), room));
  exercise(
      [&] { return MPI_Session_iflush_buffer(session, &flush); },
      [&] { return MPI_Session_flush_buffer(session); },
      [&](void* address, Size& size) { return SIZED(MPI_Session_detach_buffer, session, address, size); });
  OK(SIZED(MPI_Comm_attach_buffer, comm, buffer.data(), room));
  exercise([&] { return MPI_Comm_iflush_buffer(comm, &flush); }, [&] { return MPI_Comm_flush_buffer(comm); },
           [&](void* address, Size& size) { return SIZED(MPI_Comm_detach_buffer, comm, address, size); });
  OK(MPI_Comm_free(&comm));
  OK(MPI_Group_free(&group));
  OK(MPI_Session_finalize(&session));
}

TEST_CASE("each way of completing several requests finds those that are done") {
  std::array<MPI_Request, 4> requests{};
  std::array<MPI_Status, 4> statuses{};
  std::array<int, 4> indices{};
  int flag = -1, index = -1, count = -1;
  for (int tag = 0; tag < 4; ++tag) OK(MPI_Irecv(nullptr, 0, MPI_INT, 0, tag, MPI_COMM_SELF, &requests[tag]));
  const auto deliver = [](int tag) { OK(MPI_Ssend(nullptr, 0, MPI_INT, 0, tag, MPI_COMM_SELF)); };

  deliver(2);
  OK(MPI_Request_get_status(requests[2], &flag, statuses.data()));
  CHECK((flag == 1 && statuses[0].MPI_TAG == 2));
  OK(MPI_Request_get_status_any(4, requests.data(), &index, &flag, MPI_STATUS_IGNORE));
  CHECK((flag == 1 && index == 2));
  OK(MPI_Request_get_status_some(4, requests.data(), &count, indices.data(), MPI_STATUSES_IGNORE));
  CHECK((count == 1 && indices[0] == 2));
  OK(MPI_Request_get_status_all(4, requests.data(), &flag, MPI_STATUSES_IGNORE));
  CHECK(flag == 0);
  OK(MPI_Testall(4, requests.data(), &flag, statuses.data()));
  CHECK((flag == 0 && requests[2] != MPI_REQUEST_NULL));
  OK(MPI_Testany(4, requests.data(), &index, &flag, MPI_STATUS_IGNORE));
  CHECK((flag == 1 && index == 2 && requests[2] == MPI_REQUEST_NULL));

  deliver(3);
  OK(MPI_Testsome(4, requests.data(), &count, indices.data(), statuses.data()));
  CHECK((count == 1 && indices[0] == 3 && statuses[0].MPI_TAG == 3));
  deliver(1);
  OK(MPI_Waitsome(4, requests.data(), &count, indices.data(), statuses.data()));
  CHECK((count == 1 && indices[0] == 1 && statuses[0].MPI_TAG == 1));
  deliver(0);
  statuses[0].MPI_ERROR = MPI_ERR_OTHER;
  OK(MPI_Testall(4, requests.data(), &flag, statuses.data()));
  CHECK((flag == 1 && statuses[0].MPI_TAG == 0 && statuses[0].MPI_ERROR == MPI_SUCCESS));
}

TEST_CASE("a request that is freed while it is active still delivers its message") {
  const int next = (rank_in() + 1) % size_of(), previous = (rank_in() + size_of() - 1) % size_of();
  for (const int length : {1, 5000, 300'000}) {
    for (const bool persistent : {false, true}) {
      const std::vector<int> out(length, rank_in());
      std::vector<int> in(length, -1);
      MPI_Request request = MPI_REQUEST_NULL;
      const auto abandon = [&](int code) {
        OK(code);
        if (persistent) OK(MPI_Start(&request));
        OK(MPI_Request_free(&request));
        CHECK(request == MPI_REQUEST_NULL);
      };
      abandon(
          (persistent ? MPI_Send_init : MPI_Isend)(out.data(), length, MPI_INT, next, 0, world, &request));
      OK(MPI_Recv(in.data(), length, MPI_INT, previous, 0, world, MPI_STATUS_IGNORE));
      CHECK(std::exchange(in, std::vector<int>(length, -1)) == std::vector<int>(length, previous));

      abandon(
          (persistent ? MPI_Recv_init : MPI_Irecv)(in.data(), length, MPI_INT, previous, 1, world, &request));
      OK(MPI_Ssend(out.data(), length, MPI_INT, next, 1, world));
      // This follows all of that message's data.
      OK(MPI_Sendrecv(nullptr, 0, MPI_INT, next, 2, nullptr, 0, MPI_INT, previous, 2, world,
                      MPI_STATUS_IGNORE));
      CHECK(in == std::vector<int>(length, previous));
    }
  }
}

TEST_CASE("partitions are made ready from a list") {
  const std::array<int, 3> out{7, 8, 9}, order{2, 0, 1};
  std::array<int, 3> in{};
  std::array<MPI_Request, 2> requests{};
  OK(MPI_Precv_init(in.data(), 3, 1, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_INFO_NULL, &requests[0]));
  OK(MPI_Psend_init(out.data(), 3, 1, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_INFO_NULL, &requests[1]));
  OK(MPI_Startall(2, requests.data()));
  OK(MPI_Pready_list(3, order.data(), requests[1]));
  OK(MPI_Waitall(2, requests.data(), MPI_STATUSES_IGNORE));
  CHECK(in == out);
  for (MPI_Request& request : requests) OK(MPI_Request_free(&request));
}

TEST_CASE("a status gives back what was set in it, and counts basic elements") {
  const bool large = each_width();
  MPI_Status status{};
  int source = 0, tag = 0, error = 0, cancelled = 0;
  OK(MPI_Status_set_source(&status, 5));
  OK(MPI_Status_set_tag(&status, 6));
  OK(MPI_Status_set_error(&status, MPI_ERR_IO));
  OK(MPI_Status_set_cancelled(&status, 1));
  OK(SIZED(MPI_Status_set_elements, &status, MPI_2INT, 3));
  OK(MPI_Status_get_source(&status, &source));
  OK(MPI_Status_get_tag(&status, &tag));
  OK(MPI_Status_get_error(&status, &error));
  OK(MPI_Test_cancelled(&status, &cancelled));
  CHECK((source == 5 && tag == 6 && error == MPI_ERR_IO && cancelled == 1));
  Size elements, pairs;
  OK(SIZED(MPI_Get_elements, &status, MPI_2INT, elements));
  OK(SIZED(MPI_Get_count, &status, MPI_2INT, pairs));
  CHECK((elements.value() == 3 && pairs.value() == MPI_UNDEFINED));

  MPI_Count many = 0;
  OK(MPI_Status_set_elements_x(&status, MPI_2INT, MPI_Count{1} << 40));
  OK(MPI_Get_elements_x(&status, MPI_INT, &many));
  CHECK(many == MPI_Count{1} << 40);
}
