// The tool information interface.
#include <array>
#include <string>
#include "ranks.hpp"

namespace {

struct Tools {
  Tools() {
    int provided = 0;
    OK(MPI_T_init_thread(MPI_THREAD_MULTIPLE, &provided));
    CHECK(provided == MPI_THREAD_MULTIPLE);
  }
  Tools(const Tools&) = delete;
  ~Tools() { CHECK(MPI_T_finalize() == MPI_SUCCESS); }
};

std::string setting(const char* name) {
  int index = -1, room = 0;
  MPI_T_cvar_handle handle = MPI_T_CVAR_HANDLE_NULL;
  OK(MPI_T_cvar_get_index(name, &index));
  OK(MPI_T_cvar_handle_alloc(index, nullptr, &handle, &room));
  std::string value(room, '?');
  OK(MPI_T_cvar_read(handle, value.data()));
  FAILS(MPI_T_ERR_CVAR_SET_NEVER, MPI_T_cvar_write(handle, value.data()));
  const MPI_T_cvar_handle stale = handle;
  OK(MPI_T_cvar_handle_free(&handle));
  FAILS(MPI_T_ERR_INVALID_HANDLE, MPI_T_cvar_read(stale, value.data()));
  return value.substr(0, value.find('\0'));
}

}  // namespace

TEST_CASE("without a profiler, MPI_Pcontrol accepts any level and arguments") {
  OK(MPI_Pcontrol(2, "phase", 1.5));
}

TEST_CASE("nothing works before MPI_T_init_thread") {
  int number = 0;
  FAILS(MPI_T_ERR_NOT_INITIALIZED, MPI_T_cvar_get_num(&number));
  FAILS(MPI_T_ERR_NOT_INITIALIZED, MPI_T_finalize());
}

TEST_CASE("the categories list every variable, and names are cut to fit") {
  const Tools tools;
  int controls = 0, quantities = 0, categories = 0, listed = 0;
  OK(MPI_T_cvar_get_num(&controls));
  OK(MPI_T_pvar_get_num(&quantities));
  OK(MPI_T_category_get_num(&categories));
  for (int category = 0; category < categories; ++category) {
    std::array<char, 64> name{};
    std::array<int, 64> indices{};
    int room = 64, own_controls = 0, own_quantities = 0, found = -1, variable_class = 0;
    OK(MPI_T_category_get_info(category, name.data(), &room, nullptr, nullptr, &own_controls, &own_quantities,
                               nullptr));
    OK(MPI_T_category_get_index(name.data(), &found));
    CHECK(found == category);
    OK(MPI_T_category_get_cvars(category, 64, indices.data()));
    for (int at = 0; at < own_controls; ++at, ++listed) {
      OK(MPI_T_cvar_get_info(indices[at], name.data(), &(room = 7), nullptr, nullptr, nullptr, nullptr,
                             nullptr, nullptr, nullptr));
      CHECK((std::string(name.data()) == "BELAY_" && room > 7));
    }
    OK(MPI_T_category_get_pvars(category, 64, indices.data()));
    for (int at = 0; at < own_quantities; ++at, ++listed) {
      OK(MPI_T_pvar_get_info(indices[at], name.data(), &(room = 64), nullptr, &variable_class, nullptr,
                             nullptr, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr));
      OK(MPI_T_pvar_get_index(name.data(), variable_class, &found));
      CHECK(found == indices[at]);
    }
  }
  CHECK(listed == controls + quantities);
  CHECK(setting("BELAY_UNEXPECTED_MIB") == "64");
  FAILS(MPI_T_ERR_INVALID_NAME, MPI_T_cvar_get_index("BELAY_NOTHING", &listed));
  FAILS(MPI_T_ERR_INVALID_INDEX, MPI_T_category_get_num_events(categories, &listed));
  FAILS(MPI_T_ERR_INVALID, MPI_T_cvar_get_num(nullptr));
}

TEST_CASE("there are no enumerations, events, sources or nested categories, and nothing changes") {
  const Tools tools;
  int events = -1, sources = -1, own_events = -1, changes = -1, number = -1;
  OK(MPI_T_event_get_num(&events));
  OK(MPI_T_source_get_num(&sources));
  OK(MPI_T_category_get_num_events(0, &own_events));
  OK(MPI_T_category_changed(&changes));
  OK(MPI_T_category_get_events(0, 1, &number));
  OK(MPI_T_category_get_categories(0, 1, &number));
  CHECK((events == 0 && sources == 0 && own_events == 0 && changes == 0 && number == -1));

  MPI_Count time = 0;
  MPI_Info info = MPI_INFO_NULL;
  MPI_T_source_order order{};
  MPI_T_event_registration none = nullptr;
  const MPI_T_cb_safety safety = MPI_T_CB_REQUIRE_NONE;
  FAILS(MPI_T_ERR_INVALID_NAME, MPI_T_event_get_index("message_arrived", &number));
  for (const int code : {
           MPI_T_event_get_info(0, nullptr, nullptr, nullptr, nullptr, nullptr, &events, nullptr, &info,
                                nullptr, nullptr, nullptr),
           MPI_T_event_handle_alloc(0, nullptr, info, &none),
           MPI_T_source_get_info(0, nullptr, nullptr, nullptr, nullptr, &order, &time, &time, &info),
           MPI_T_source_get_timestamp(0, &time),
       }) {
    CHECK(code == MPI_T_ERR_INVALID_INDEX);
  }
  for (const int code : {
           MPI_T_enum_get_info(MPI_T_ENUM_NULL, &number, nullptr, nullptr),
           MPI_T_enum_get_item(MPI_T_ENUM_NULL, 0, &number, nullptr, nullptr),
           MPI_T_event_callback_get_info(none, safety, &info),
           MPI_T_event_callback_set_info(none, safety, info),
           MPI_T_event_handle_get_info(none, &info),
           MPI_T_event_handle_set_info(none, info),
           MPI_T_event_handle_free(none, nullptr, nullptr),
           MPI_T_event_register_callback(none, safety, info, nullptr, nullptr),
           MPI_T_event_set_dropped_handler(none, nullptr),
           MPI_T_event_copy(nullptr, &number),
           MPI_T_event_read(nullptr, 0, &number),
           MPI_T_event_get_source(nullptr, &number),
           MPI_T_event_get_timestamp(nullptr, &time),
       }) {
    CHECK(code == MPI_T_ERR_INVALID_HANDLE);
  }
}

TEST_CASE("counters follow the traffic while they are started, and levels follow the queues") {
  const Tools tools;
  MPI_T_pvar_session session = MPI_T_PVAR_SESSION_NULL;
  OK(MPI_T_pvar_session_create(&session));
  const auto meter = [&](const char* name, int variable_class) {
    int index = -1, count = 0;
    MPI_T_pvar_handle handle = MPI_T_PVAR_HANDLE_NULL;
    OK(MPI_T_pvar_get_index(name, variable_class, &index));
    OK(MPI_T_pvar_handle_alloc(session, index, nullptr, &handle, &count));
    return handle;
  };
  const auto read = [&](MPI_T_pvar_handle handle, decltype(MPI_T_pvar_read)* how = MPI_T_pvar_read) {
    unsigned long long value = 0;
    OK(how(session, handle, &value));
    return value;
  };
  MPI_T_pvar_handle near = meter("bytes_sent_shared_memory", MPI_T_PVAR_CLASS_AGGREGATE);
  MPI_T_pvar_handle far = meter("bytes_sent_fabric", MPI_T_PVAR_CLASS_AGGREGATE);
  MPI_T_pvar_handle posted = meter("posted_receives", MPI_T_PVAR_CLASS_LEVEL);
  std::array<char, 100> bytes{};
  const auto pass_on = [&] {
    OK(MPI_Sendrecv_replace(bytes.data(), 100, MPI_CHAR, (rank_in() + 1) % size_of(), 0, MPI_ANY_SOURCE, 0,
                            MPI_COMM_WORLD, MPI_STATUS_IGNORE));
  };
  pass_on();
  OK(MPI_T_pvar_start(session, MPI_T_PVAR_ALL_HANDLES));
  pass_on();
  OK(MPI_T_pvar_stop(session, MPI_T_PVAR_ALL_HANDLES));
  pass_on();
  const bool fabric = one_host() ? size_of() > 1 && setting("BELAY_TRANSPORT") == "fabric" : read(far) > 0;
  CHECK(read(fabric ? near : far) == 0);
  CHECK(read(fabric ? far : near, MPI_T_pvar_readreset) == 100);
  CHECK(read(near) + read(far) == 0);
  const unsigned long long seven = 7;
  OK(MPI_T_pvar_write(session, near, &seven));
  CHECK(read(near) == 7);
  OK(MPI_T_pvar_reset(session, near));
  CHECK(read(near) == 0);

  const auto before = read(posted);
  MPI_Request request = MPI_REQUEST_NULL;
  OK(MPI_Irecv(nullptr, 0, MPI_INT, 0, 0, MPI_COMM_SELF, &request));
  CHECK(read(posted) == before + 1);
  OK(MPI_Send(nullptr, 0, MPI_INT, 0, 0, MPI_COMM_SELF));
  OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
  FAILS(MPI_T_ERR_PVAR_NO_STARTSTOP, MPI_T_pvar_stop(session, posted));
  FAILS(MPI_T_ERR_PVAR_NO_WRITE, MPI_T_pvar_reset(session, posted));
  OK(MPI_T_pvar_handle_free(session, &posted));
  FAILS(MPI_T_ERR_INVALID_HANDLE, MPI_T_pvar_start(session, posted));
  OK(MPI_T_pvar_session_free(&session));
  FAILS(MPI_T_ERR_INVALID_SESSION, MPI_T_pvar_start(session, near));
}
