// What a running program can ask about the library, sessions beside the world, and handles as integers.
#include <unistd.h>
#include <array>
#include <cstdint>
#include <string>
#include <thread>
#include "ranks.hpp"

TEST_CASE("versions and sizes") {
  int major = 0, minor = -1, length = 0;
  OK(MPI_Get_version(&major, &minor));
  CHECK(std::pair(major, minor) == std::pair(5, 0));
  OK(MPI_Abi_get_version(&major, &minor));
  CHECK(std::pair(major, minor) == std::pair(1, 0));
  FAILS(MPI_ERR_ARG, MPI_Get_version(&major, nullptr));
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> words{};
  OK(MPI_Get_library_version(words.data(), &length));
  CHECK(std::string(words.data(), length).starts_with("Belay " BELAY_VERSION));

  MPI_Info info;
  OK(MPI_Abi_get_info(&info));
  CHECK(value_in(info, "mpi_count_size") == "8");
  OK(MPI_Info_free(&info));
}

TEST_CASE("Fortran's types are known, and fixed") {
  MPI_Info info;
  OK(MPI_Abi_get_fortran_info(&info));
  CHECK(value_in(info, "mpi_double_precision_size") == "8");
  CHECK(value_in(info, "mpi_complex32_supported") == "true");
  FAILS(MPI_ERR_ABI, MPI_Abi_set_fortran_info(info));
  OK(MPI_Info_free(&info));

  std::int16_t yes = 7, no = 7;
  int known = 0;
  OK(MPI_Abi_get_fortran_booleans(sizeof yes, &yes, &no, &known));
  CHECK(std::tuple(yes, no, known) == std::tuple(1, 0, 1));
  FAILS(MPI_ERR_ARG, MPI_Abi_get_fortran_booleans(3, &yes, &no, &known));
  FAILS(MPI_ERR_ABI, MPI_Abi_set_fortran_booleans(sizeof yes, &yes, &no));
}

TEST_CASE("the host and its clock") {
  std::array<char, MPI_MAX_PROCESSOR_NAME> name{}, expected{};
  int length = 0;
  OK(MPI_Get_processor_name(name.data(), &length));
  gethostname(expected.data(), expected.size());
  CHECK(std::string(name.data(), length) == expected.data());

  const double start = MPI_Wtime();
  usleep(2000);
  CHECK(MPI_Wtime() - start >= 0.002);
  CHECK((MPI_Wtick() > 0 && MPI_Wtick() <= 0.01));

  MPI_Info resources;
  OK(MPI_Get_hw_resource_info(&resources));
  CHECK(value_in(resources, "hwloc://Machine") == "true");
  OK(MPI_Info_free(&resources));
}

TEST_CASE("only the thread that initialised is the main one, and it does so once") {
  int level = 0, here = 0, there = 1;
  OK(MPI_Query_thread(&level));
  CHECK(level == MPI_THREAD_MULTIPLE);
  OK(MPI_Is_thread_main(&here));
  std::thread(MPI_Is_thread_main, &there).join();
  CHECK(std::pair(here, there) == std::pair(1, 0));
  FAILS(MPI_ERR_OTHER, MPI_Init(nullptr, nullptr));
}

TEST_CASE("a handle survives the trip through an integer, and a stale one stays stale") {
  CHECK(MPI_Comm_toint(MPI_COMM_WORLD) == 257);
  CHECK(MPI_Type_fromint(MPI_Type_toint(MPI_INT)) == MPI_INT);
  CHECK(MPI_Errhandler_fromint(MPI_Errhandler_toint(MPI_ERRORS_RETURN)) == MPI_ERRORS_RETURN);
  CHECK(MPI_File_fromint(MPI_File_toint(MPI_FILE_NULL)) == MPI_FILE_NULL);
  CHECK(MPI_Group_fromint(MPI_Group_toint(MPI_GROUP_EMPTY)) == MPI_GROUP_EMPTY);
  CHECK(MPI_Message_fromint(MPI_Message_toint(MPI_MESSAGE_NO_PROC)) == MPI_MESSAGE_NO_PROC);
  CHECK(MPI_Op_fromint(MPI_Op_toint(MPI_SUM)) == MPI_SUM);
  CHECK(MPI_Request_fromint(MPI_Request_toint(MPI_REQUEST_NULL)) == MPI_REQUEST_NULL);
  CHECK(MPI_Session_fromint(MPI_Session_toint(MPI_SESSION_NULL)) == MPI_SESSION_NULL);
  CHECK(MPI_Win_fromint(MPI_Win_toint(MPI_WIN_NULL)) == MPI_WIN_NULL);
  CHECK(MPI_Win_f2c(MPI_Win_c2f(MPI_WIN_NULL)) == MPI_WIN_NULL);

  MPI_Info info, successor;
  OK(MPI_Info_create(&info));
  const MPI_Fint integer = MPI_Info_c2f(info);
  CHECK(MPI_Info_toint(info) == integer);
  CHECK(MPI_Info_f2c(integer) == info);
  int number = 0;
  FAILS(MPI_ERR_COMM, MPI_Comm_rank(MPI_Comm_fromint(integer), &number));
  OK(MPI_Info_free(&info));
  OK(MPI_Info_create(&successor));
  CHECK(MPI_Info_toint(successor) != integer);
  FAILS(MPI_ERR_INFO, MPI_Info_get_nkeys(MPI_Info_fromint(integer), &number));
  FAILS(MPI_ERR_INFO, MPI_Info_get_nkeys(MPI_Info_fromint(-5), &number));
  OK(MPI_Info_free(&successor));
}

TEST_CASE("a session has the world and this process as its sets") {
  MPI_Session session;
  OK(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session));
  int sets = 0;
  OK(MPI_Session_get_num_psets(session, MPI_INFO_NULL, &sets));
  REQUIRE(sets == 2);
  for (int number = 0; number < sets; ++number) {
    std::array<char, MPI_MAX_PSET_NAME_LEN> name{};
    int room = name.size(), size = 0;
    OK(MPI_Session_get_nth_pset(session, MPI_INFO_NULL, number, &room, name.data()));
    CHECK(std::string(name.data(), room - 1) == (number == 0 ? "mpi://WORLD" : "mpi://SELF"));
    MPI_Group group;
    OK(MPI_Group_from_session_pset(session, name.data(), &group));
    OK(MPI_Group_size(group, &size));
    CHECK(size == (number == 0 ? size_of() : 1));
    MPI_Info info;
    OK(MPI_Session_get_pset_info(session, name.data(), &info));
    CHECK(value_in(info, "mpi_size") == std::to_string(size));
    OK(MPI_Info_free(&info));
    OK(MPI_Group_free(&group));
  }
  MPI_Group group;
  int room = 0;
  FAILS(MPI_ERR_ARG, MPI_Group_from_session_pset(session, "mpi://ELSEWHERE", &group));
  FAILS(MPI_ERR_ARG, MPI_Session_get_nth_pset(session, MPI_INFO_NULL, sets, &room, nullptr));

  MPI_Session stale = session;
  OK(MPI_Session_finalize(&session));
  CHECK(session == MPI_SESSION_NULL);
  FAILS(MPI_ERR_SESSION, MPI_Session_finalize(&stale));
}

TEST_CASE("a session gives the thread level asked for") {
  MPI_Info hints, used;
  MPI_Session session;
  OK(MPI_Info_create(&hints));
  OK(MPI_Info_set(hints, "thread_level", "many"));
  FAILS(MPI_ERR_INFO_VALUE, MPI_Session_init(hints, MPI_ERRORS_RETURN, &session));
  OK(MPI_Info_set(hints, "thread_level", "MPI_THREAD_FUNNELED"));
  OK(MPI_Session_init(hints, MPI_ERRORS_RETURN, &session));
  OK(MPI_Session_get_info(session, &used));
  CHECK(value_in(used, "thread_level") == "MPI_THREAD_FUNNELED");
  OK(MPI_Info_free(&used));
  OK(MPI_Info_free(&hints));
  OK(MPI_Session_finalize(&session));
}
