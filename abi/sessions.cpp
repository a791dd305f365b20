// Sessions and their process sets.
module;
#include <algorithm>
#include <array>
#include <cctype>
#include <string>
#include <string_view>
export module belay.abi.sessions;
import belay.abi;
import belay.comm.surroundings;

namespace belay::abi {
using namespace core;

constexpr std::array<std::string_view, 2> process_sets{"mpi://WORLD", "mpi://SELF"};
constexpr std::array<std::string_view, 4> thread_levels{"MPI_THREAD_SINGLE", "MPI_THREAD_FUNNELED",
                                                        "MPI_THREAD_SERIALIZED", "MPI_THREAD_MULTIPLE"};

// Programs spell the names of the two sets in either case.
const Group& members_of(std::string_view set) {
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  if (std::ranges::equal(set, process_sets[0], {}, lower, lower)) return runtime().world().group();
  if (std::ranges::equal(set, process_sets[1], {}, lower, lower)) return runtime().self().group();
  fail(ErrorClass::arg, "There is no process set \"{}\". Use {} or {}.", set, process_sets[0],
       process_sets[1]);
}

}  // namespace belay::abi

export namespace belay::abi {

Ref<Session> session_init(const Info& hints, const Errhandler& handler) {
  const std::string_view level = hints.get("thread_level").value_or(thread_levels.back());
  if (std::ranges::count(thread_levels, level) == 0) {
    fail(ErrorClass::info_value, "\"{}\" is not a thread_level. Use {}, {}, {} or {}.", level,
         thread_levels[0], thread_levels[1], thread_levels[2], thread_levels[3]);
  }
  auto in_force = make<Info>();
  in_force->set("thread_level", level);
  in_force->set("mpi_memory_alloc_kinds", memory_kinds);
  auto session = make<Session>();
  session->hints = in_force;
  session->set_errhandler(handler.suited_to(Kind::session));
  runtime().open_session();
  return session;
}

void session_finalize(Held<Session> session) {
  session.get();
  session.release();
  runtime().close_session();
}

Ref<Info> session_get_info(const Session& session) { return session.hints->copy(); }

int session_get_num_psets(const Session& /*session*/, const Info& /*hints*/) { return process_sets.size(); }

std::string_view session_get_nth_pset(const Session& session, const Info& hints, int number) {
  if (number < 0 || number >= session_get_num_psets(session, hints)) {
    fail(ErrorClass::arg, "There is no process set number {}: the session has {}, numbered from 0.", number,
         process_sets.size());
  }
  return process_sets[number];
}

Ref<Info> session_get_pset_info(const Session& /*session*/, std::string_view set) {
  auto info = make<Info>();
  info->set("mpi_size", text("{}", members_of(set).size()));
  return info;
}

Ref<Group> group_from_session_pset(Session& session, std::string_view set) {
  auto group = make<Group>(members_of(set));
  group->set_session(Ref<Session>(session));
  return group;
}

}  // namespace belay::abi
