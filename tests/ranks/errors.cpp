// Which handler gets an error, and the codes and strings of errors.
#include <array>
#include <stdexcept>
#include <string>
#include <thread>
#include <utility>
#include <vector>
#include "ranks.hpp"

namespace {

using Calls = std::vector<std::pair<void*, int>>;
Calls calls;

template <class Handle>
void record(Handle* object, int* code, ...) {
  calls.emplace_back(*object, *code);
}

void forgive(MPI_Comm* /*comm*/, int* code, ...) { *code = MPI_SUCCESS; }

// A duplicate of the world, with a handler that the user has already freed.
MPI_Comm comm_with(MPI_Comm_errhandler_function* function) {
  MPI_Comm comm;
  MPI_Errhandler handler;
  OK(MPI_Comm_dup(MPI_COMM_WORLD, &comm));
  OK(MPI_Comm_create_errhandler(function, &handler));
  OK(MPI_Comm_set_errhandler(comm, handler));
  OK(MPI_Errhandler_free(&handler));
  return comm;
}

std::string string_of(int code) {
  std::array<char, MPI_MAX_ERROR_STRING> words{};
  int length = 0;
  OK(MPI_Error_string(code, words.data(), &length));
  return {words.data(), static_cast<std::size_t>(length)};
}

int class_of(int code) {
  int error_class = -1;
  OK(MPI_Error_class(code, &error_class));
  return error_class;
}

}  // namespace

TEST_CASE("an error goes once to its communicator's handler") {
  MPI_Comm comm = comm_with(record);
  FAILS(MPI_ERR_ARG, MPI_Comm_rank(comm, nullptr));
  OK(MPI_Comm_call_errhandler(comm, MPI_ERR_IO));
  FAILS(MPI_ERR_UNSUPPORTED_OPERATION, MPI_Comm_connect("port", MPI_INFO_NULL, 0, comm, nullptr));
  CHECK(std::exchange(calls, {}) ==
        Calls{{comm, MPI_ERR_ARG}, {comm, MPI_ERR_IO}, {comm, MPI_ERR_UNSUPPORTED_OPERATION}});
  OK(MPI_Comm_free(&comm));
}

TEST_CASE("a call returns the code that its handler leaves") {
  MPI_Comm comm = comm_with(forgive);
  OK(MPI_Comm_rank(comm, nullptr));
  OK(MPI_Comm_free(&comm));
}

TEST_CASE("the calls outside the subset are refused") {
  const MPI_Comm self = MPI_COMM_SELF;
  const MPI_Info none = MPI_INFO_NULL;
  std::array<char, MPI_MAX_PORT_NAME> port{};
  MPI_Comm made = MPI_COMM_NULL;
  for (const int code : {
           MPI_Open_port(none, port.data()),
           MPI_Close_port("port"),
           MPI_Publish_name("service", none, "port"),
           MPI_Lookup_name("service", none, port.data()),
           MPI_Unpublish_name("service", none, "port"),
           MPI_Comm_accept("port", none, 0, self, &made),
           MPI_Comm_join(-1, &made),
           MPI_Comm_spawn("true", MPI_ARGV_NULL, 1, none, 0, self, &made, MPI_ERRCODES_IGNORE),
           MPI_Comm_spawn_multiple(0, nullptr, MPI_ARGVS_NULL, nullptr, nullptr, 0, self, &made, nullptr),
           MPI_Register_datarep("own", nullptr, nullptr, nullptr, nullptr),
           MPI_Register_datarep_c("own", nullptr, nullptr, nullptr, nullptr),
       }) {
    CHECK(code == MPI_ERR_UNSUPPORTED_OPERATION);
  }
}

TEST_CASE("an error with no valid object goes to MPI_COMM_SELF") {
  MPI_Comm comm = comm_with(record);
  MPI_Errhandler handler;
  OK(MPI_Comm_get_errhandler(comm, &handler));
  OK(MPI_Comm_set_errhandler(MPI_COMM_SELF, handler));
  OK(MPI_Errhandler_free(&handler));
  MPI_Comm stale = comm;
  OK(MPI_Comm_free(&comm));

  int rank = 0;
  for (MPI_Comm bad : {stale, MPI_COMM_NULL, MPI_Comm{}, reinterpret_cast<MPI_Comm>(MPI_INT),
                       reinterpret_cast<MPI_Comm>(&rank)}) {
    FAILS(MPI_ERR_COMM, MPI_Comm_rank(bad, &rank));
    CHECK(std::exchange(calls, {}) == Calls{{MPI_COMM_SELF, MPI_ERR_COMM}});
  }
  FAILS(MPI_ERR_ARG, MPI_Comm_free(nullptr));
  CHECK(std::exchange(calls, {}) == Calls{{MPI_COMM_SELF, MPI_ERR_ARG}});
  OK(MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN));
}

TEST_CASE("a session's handler gets its errors, even those of its creation") {
  MPI_Errhandler handler;
  MPI_Session session;
  OK(MPI_Session_create_errhandler(record, &handler));
  FAILS(MPI_ERR_ERRHANDLER, MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler));
  FAILS(MPI_ERR_ARG, MPI_Session_init(MPI_INFO_NULL, handler, nullptr));
  OK(MPI_Session_init(MPI_INFO_NULL, handler, &session));
  FAILS(MPI_ERR_ARG, MPI_Session_get_info(session, nullptr));
  OK(MPI_Session_call_errhandler(session, MPI_ERR_IO));
  CHECK(std::exchange(calls, {}) ==
        Calls{{MPI_SESSION_NULL, MPI_ERR_ARG}, {session, MPI_ERR_ARG}, {session, MPI_ERR_IO}});
  MPI_Errhandler replaced = handler;
  OK(MPI_Session_set_errhandler(session, MPI_ERRORS_RETURN));
  OK(MPI_Session_get_errhandler(session, &replaced));
  CHECK(replaced == MPI_ERRORS_RETURN);
  OK(MPI_Session_finalize(&session));
  OK(MPI_Errhandler_free(&handler));
}

TEST_CASE("each handler that a call gives out is freed once") {
  MPI_Comm comm = comm_with(record);
  MPI_Errhandler first, second;
  OK(MPI_Comm_get_errhandler(comm, &first));
  OK(MPI_Comm_get_errhandler(comm, &second));
  MPI_Errhandler stale = first;
  OK(MPI_Errhandler_free(&first));
  OK(MPI_Errhandler_free(&second));
  FAILS(MPI_ERR_ERRHANDLER, MPI_Errhandler_free(&stale));
  FAILS(MPI_ERR_ERRHANDLER, MPI_Errhandler_free(&first));
  FAILS(MPI_ERR_ARG, MPI_Comm_create_errhandler(nullptr, &first));
  OK(MPI_Comm_get_errhandler(MPI_COMM_WORLD, &first));
  CHECK(first == MPI_ERRORS_RETURN);
  OK(MPI_Errhandler_free(&first));
  OK(MPI_Comm_free(&comm));
}

namespace {
void free_it(MPI_Comm* comm, int* /*code*/, ...) { OK(MPI_Comm_free(comm)); }
void throw_it(MPI_Comm* /*comm*/, int* code, ...) { throw std::range_error(std::to_string(*code)); }
int throw_in_copy(MPI_Comm, int, void*, void*, void*, int*) { throw std::range_error("no copy"); }
}  // namespace

TEST_CASE("a handler may free its communicator, or throw") {
  MPI_Comm comm = comm_with(free_it);
  FAILS(MPI_ERR_ARG, MPI_Comm_rank(comm, nullptr));
  FAILS(MPI_ERR_COMM, MPI_Barrier(comm));

  comm = comm_with(throw_it);
  CHECK_THROWS_AS(MPI_Comm_rank(comm, nullptr), std::range_error);
  OK(MPI_Comm_free(&comm));
}

TEST_CASE("an exception from any other callback becomes an error") {
  int key = 0;
  MPI_Comm copy;
  OK(MPI_Comm_create_keyval(throw_in_copy, MPI_COMM_NULL_DELETE_FN, &key, nullptr));
  OK(MPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr));
  FAILS(MPI_ERR_OTHER, MPI_Comm_dup(MPI_COMM_SELF, &copy));
  CHECK(string_of(MPI_ERR_OTHER).find("no copy") != std::string::npos);
  OK(MPI_Comm_delete_attr(MPI_COMM_SELF, key));
  OK(MPI_Comm_free_keyval(&key));
}

TEST_CASE("other threads can call MPI while a callback waits for them") {
  static int served = 0;
  static constexpr auto serve = [] {
    std::thread([] { served += MPI_Barrier(MPI_COMM_SELF) == MPI_SUCCESS ? 1 : 0; }).join();
    return MPI_SUCCESS;
  };
  struct Waiting {
    static void handler(MPI_Comm* /*comm*/, int* /*code*/, ...) { serve(); }
  };
  MPI_Comm comm = comm_with(Waiting::handler), copy;
  FAILS(MPI_ERR_ARG, MPI_Comm_rank(comm, nullptr));
  CHECK(served == 1);

  int key = 0;
  const auto on_copy = [](MPI_Comm, int, void*, void*, void*, int* copied) { return *copied = serve(); };
  OK(MPI_Comm_create_keyval(on_copy, [](MPI_Comm, int, void*, void*) { return serve(); }, &key, nullptr));
  OK(MPI_Comm_set_attr(comm, key, nullptr));
  OK(MPI_Comm_dup(comm, &copy));
  OK(MPI_Comm_free(&copy));
  OK(MPI_Comm_free(&comm));
  OK(MPI_Comm_free_keyval(&key));
  CHECK(served == 3);

  MPI_Request request;
  OK(MPI_Grequest_start([](void*, MPI_Status*) { return serve(); }, [](void*) { return serve(); },
                        [](void*, int) { return serve(); }, nullptr, &request));
  OK(MPI_Cancel(&request));
  OK(MPI_Grequest_complete(request));
  OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
  CHECK(served == 6);
}

TEST_CASE("every predefined class is its own code, and has a string") {
  for (int code = MPI_SUCCESS; code <= MPI_ERR_ABI; ++code) {
    CHECK(class_of(code) == code);
    CHECK(string_of(code).starts_with("MPI_"));
  }
  CHECK(class_of(MPI_T_ERR_INVALID) == MPI_T_ERR_INVALID);
  int error_class = 0;
  for (const int code : {-1, MPI_ERR_ABI + 1, MPI_ERR_LASTCODE + 100}) {
    FAILS(MPI_ERR_ARG, MPI_Error_class(code, &error_class));
  }
}

TEST_CASE("the user adds codes, and removes them in the opposite order") {
  int error_class = 0, code = 0, io_code = 0, flag = 0;
  int* last_used = nullptr;
  OK(MPI_Add_error_class(&error_class));
  OK(MPI_Add_error_code(error_class, &code));
  OK(MPI_Add_error_code(MPI_ERR_IO, &io_code));
  OK(MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_LASTUSEDCODE, static_cast<void*>(&last_used), &flag));
  CHECK((MPI_ERR_LASTCODE < error_class && error_class <= *last_used));
  CHECK(class_of(code) == error_class);
  CHECK(class_of(io_code) == MPI_ERR_IO);
  CHECK(string_of(code).empty());
  OK(MPI_Add_error_string(code, "first"));
  OK(MPI_Add_error_string(code, "second"));
  CHECK(string_of(code) == "second");

  FAILS(MPI_ERR_ARG, MPI_Add_error_code(code, &flag));
  FAILS(MPI_ERR_ARG, MPI_Add_error_string(MPI_ERR_IO, "mine"));
  FAILS(MPI_ERR_ARG, MPI_Add_error_string(code, std::string(MPI_MAX_ERROR_STRING, 'x').c_str()));
  FAILS(MPI_ERR_ARG, MPI_Remove_error_class(error_class));
  FAILS(MPI_ERR_ARG, MPI_Remove_error_code(code));
  FAILS(MPI_ERR_ARG, MPI_Remove_error_code(error_class));
  FAILS(MPI_ERR_ARG, MPI_Remove_error_string(io_code));

  OK(MPI_Remove_error_string(code));
  OK(MPI_Remove_error_code(code));
  OK(MPI_Remove_error_code(io_code));
  OK(MPI_Remove_error_class(error_class));
  FAILS(MPI_ERR_ARG, MPI_Error_class(code, &flag));
}
