// Info objects, through C.
#include <array>
#include <filesystem>
#include <string>
#include "ranks.hpp"

TEST_CASE("keys keep the order in which they were first set, also in a copy") {
  MPI_Info info, copy;
  OK(MPI_Info_create(&info));
  for (const char* key : {"c", "a", "b", "c"}) OK(MPI_Info_set(info, key, key));
  OK(MPI_Info_delete(info, "a"));
  OK(MPI_Info_dup(info, &copy));
  OK(MPI_Info_set(info, "b", "changed"));
  OK(MPI_Info_free(&info));
  CHECK(info == MPI_INFO_NULL);

  int keys = 0;
  OK(MPI_Info_get_nkeys(copy, &keys));
  std::string order;
  for (int number = 0; number < keys; ++number) {
    std::array<char, MPI_MAX_INFO_KEY> key{};
    OK(MPI_Info_get_nthkey(copy, number, key.data()));
    order += key.data();
  }
  CHECK(order == "cb");
  CHECK(value_in(copy, "b") == "b");
  OK(MPI_Info_free(&copy));
}

TEST_CASE("a value is cut to the room given, and a missing one changes nothing") {
  MPI_Info info;
  OK(MPI_Info_create(&info));
  OK(MPI_Info_set(info, "key", "value"));
  std::string room = "#######";
  int flag = 0, length = 0;
  OK(MPI_Info_get_string(info, "key", &length, nullptr, &flag));
  CHECK(length == 6);
  length = 3;
  OK(MPI_Info_get_string(info, "key", &length, room.data(), &flag));
  CHECK(room == std::string("va\0####", 7));
  CHECK(length == 6);
  OK(MPI_Info_get(info, "key", 3, room.data(), &flag));
  CHECK(room == std::string("val\0###", 7));
  OK(MPI_Info_get_valuelen(info, "key", &length, &flag));
  CHECK(length == 5);

  OK(MPI_Info_get_string(info, "other", &length, room.data(), &flag));
  CHECK(flag == 0);
  CHECK(length == 5);
  CHECK(room == std::string("val\0###", 7));
  OK(MPI_Info_free(&info));
}

TEST_CASE("bad arguments to info calls") {
  MPI_Info info;
  OK(MPI_Info_create(&info));
  std::array<char, MPI_MAX_INFO_KEY> room{};
  int flag = 0, length = -1;
  FAILS(MPI_ERR_ARG, MPI_Info_create(nullptr));
  FAILS(MPI_ERR_ARG, MPI_Info_set(info, nullptr, "value"));
  FAILS(MPI_ERR_INFO_KEY, MPI_Info_set(info, "", "value"));
  FAILS(MPI_ERR_INFO_KEY, MPI_Info_set(info, std::string(MPI_MAX_INFO_KEY, 'k').c_str(), "value"));
  FAILS(MPI_ERR_INFO_VALUE, MPI_Info_set(info, "key", std::string(MPI_MAX_INFO_VAL, 'v').c_str()));
  FAILS(MPI_ERR_INFO_NOKEY, MPI_Info_delete(info, "key"));
  FAILS(MPI_ERR_ARG, MPI_Info_get_nthkey(info, 0, room.data()));
  FAILS(MPI_ERR_ARG, MPI_Info_get_string(info, "key", &length, room.data(), &flag));
  FAILS(MPI_ERR_ARG, MPI_Info_get(info, "key", -1, room.data(), &flag));
  FAILS(MPI_ERR_INFO, MPI_Info_set(MPI_INFO_NULL, "key", "value"));

  MPI_Info stale = info, environment = MPI_INFO_ENV;
  OK(MPI_Info_free(&info));
  FAILS(MPI_ERR_INFO, MPI_Info_free(&stale));
  FAILS(MPI_ERR_INFO, MPI_Info_free(&info));
  FAILS(MPI_ERR_INFO, MPI_Info_free(&environment));
  FAILS(MPI_ERR_INFO, MPI_Info_set(environment, "key", "value"));
}

TEST_CASE("the environment's info tells how the process was launched") {
  CHECK(value_in(MPI_INFO_ENV, "maxprocs") == std::to_string(size_of()));
  CHECK(value_in(MPI_INFO_ENV, "command").ends_with("rank_tests"));
  CHECK(value_in(MPI_INFO_ENV, "wdir") == std::filesystem::current_path().string());

  std::string command = "solver", option = "-x", file = "in.txt";
  std::array<char*, 4> words{command.data(), option.data(), file.data(), nullptr};
  MPI_Info info;
  OK(MPI_Info_create_env(3, words.data(), &info));
  CHECK(value_in(info, "command") == "solver");
  CHECK(value_in(info, "argv") == "-x in.txt");
  CHECK(value_in(info, "wdir") == value_in(MPI_INFO_ENV, "wdir"));
  OK(MPI_Info_free(&info));
}
