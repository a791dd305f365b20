// Starting and ending the engine of this process.
module;
#include <sched.h>
#include <unistd.h>
#include <cstdio>
#include <cstdlib>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
module belay.comm.runtime;
import belay.base.fail;
import belay.collective.collective;
import belay.comm.attributes;
import belay.datatype.reduction;
import belay.message.start;

namespace belay::core {
namespace {

class Raised {
 public:
  explicit Raised(bool& flag) : flag_(flag) { flag_ = true; }
  Raised(const Raised&) = delete;
  Raised& operator=(const Raised&) = delete;
  ~Raised() { flag_ = false; }

 private:
  bool& flag_;
};

template <class T, class Id>
void define(Registry& registry, Id id, const T& object) {
  registry.define(static_cast<Handle>(id), Ref<const T>(object));
}

void define_types_and_operations(Registry& registry) {
  for (const TypeFacts& facts : predefined_types()) define(registry, facts.id, predefined_type(facts.id));
  for (const Operator id : predefined_operators()) define(registry, id, predefined_reduction(id));
}

std::string indented(std::string_view message) {
  std::string lines = "  ";
  for (const char letter : message) lines += letter == '\n' ? "\n  " : std::string(1, letter);
  return lines;
}

}  // namespace

Runtime::Runtime() {
  for (const Reaction id : {Reaction::fatal, Reaction::abort, Reaction::return_code}) {
    define(registry, id, predefined_errhandler(id));
  }
  registry.define(empty_group_handle, make<Group>(Process{}, 0));
}

void Runtime::start() {
  while (changing_) lock.without(::sched_yield);
  if (!engine_) {
    const Raised starting(changing_);
    define_types_and_operations(registry);
    engine_ = start_engine(lock);
    const Job::Place& place = engine_->place();
    rank_ = world_rank(place.self);
    world_ = make<Communicator>(*engine_, ContextId::world, make<Group>(Process{}, place.size), *rank_);
    self_ = make<Communicator>(*engine_, ContextId::self, make<Group>(place.self, 1), 0);
    world_->name = "MPI_COMM_WORLD";
    self_->name = "MPI_COMM_SELF";
  }
  in_use_ = engine_.get();
}

void Runtime::open_world() {
  start();
  if (worlds_++ > 0) return;
  world_thread_ = __builtin_thread_pointer();
  registry.define(world_handle, world_);
  registry.define(self_handle, self_);
}

void Runtime::close_world() {
  if (worlds_ == 1) {
    Attributes(*self_).clear();
    Attributes(*world_).clear();
    if (kept_by_process_ != 0) run_collective(*engine_, *world_, Collective::barrier());
    registry.define(world_handle, Ref<Communicator>());
    registry.define(self_handle, Ref<Communicator>());
  }
  --worlds_;
  release_if_unused();
}

bool Runtime::world_opened_by_this_thread() const { return world_thread_ == __builtin_thread_pointer(); }

void Runtime::open_session() {
  start();
  ++sessions_;
  if (std::exchange(kept_by_process_, ::getpid()) == 0) std::atexit(finish_at_exit);
}

void Runtime::close_session() {
  --sessions_;
  release_if_unused();
}

void Runtime::release_if_unused() {
  if (worlds_ > 0 || sessions_ > 0) return;
  // Each kind comes before those that its objects use.
  for (const Kind kind : {Kind::request, Kind::message, Kind::window, Kind::file, Kind::comm}) {
    registry.remove_all(kind);
  }
  in_use_ = nullptr;
  if (kept_by_process_ == 0) finish();
}

void Runtime::finish() {
  const Raised finishing(changing_);
  engine_->finish();
  world_ = nullptr;
  self_ = nullptr;
  engine_.reset();
}

// A process that exits with something open has failed, and the launcher must see that.
void Runtime::finish_at_exit() {
  Runtime& self = runtime();
  if (self.kept_by_process_ != ::getpid()) return;  // a forked child is no rank
  const Guard guard(self.lock);
  if (!self.engine_ || self.in_use_ != nullptr) return;
  try {
    self.finish();
  } catch (const Error& error) {
    self.die("exit", name_of(error.error_class()), error.what(), static_cast<int>(error.error_class()));
  }
}

void Runtime::refuse() const {
  if (rank_) {
    fail(ErrorClass::other,
         "MPI has been finalised. Make this call before MPI_Finalize, or while a session is open.");
  }
  fail(ErrorClass::other, "MPI has not been initialised. Call MPI_Init or MPI_Session_init first.");
}

void Runtime::die(std::string_view call, std::string_view cause, std::string_view message, int code) {
  const std::string report =
      text("belay: {}{}: {}\n{}\n", rank_ ? text("rank {}: ", *rank_) : "", call, cause, indented(message));
  std::fflush(nullptr);
  std::fputs(report.c_str(), stderr);
  if (engine_) engine_->abort(code);
  std::fflush(stderr);
  ::_exit(code != 0 && code % 256 == 0 ? 1 : code);
}

}  // namespace belay::core
