// Starting and ending the engine of this process.
module;
#include <sched.h>
#include <unistd.h>
#include <cstdlib>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>
module belay.comm.runtime;
import belay.base.fail;
import belay.check.checker;
import belay.collective.collective;
import belay.collective.identity;
import belay.comm.attributes;
import belay.comm.recorder;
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

bool on_any_rank(const Communicator& comm, bool here) {
  int any = here ? 1 : 0;
  const Data result{displaced(&any, 0), 1, &predefined_type(Predefined::int_)};
  Collective call = Collective::allreduce(&any, result, predefined_reduction(Operator::max));
  call.root = leaving_world;
  run_collective(comm.engine(), comm, call);
  return any != 0;
}

// Never destroyed, like the runtime.
Recorder& recorder() {
  static auto* const made = new Recorder;
  return *made;
}

std::vector<Ref<const Context>> all_communicators(const Registry& registry, const Context& world,
                                                  const Context& self) {
  std::vector<Ref<const Context>> all{world, self};
  for (const auto& [handle, made] : history().survivors()) {
    if (const auto* comm = registry.find<Communicator>(handle)) all.emplace_back(*comm);
  }
  return all;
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
    if (engine_->settings().check) checker_ = std::make_unique<Checker>(*engine_);
    if (engine_->settings().profile || !engine_->settings().trace.empty()) {
      recorder().begin(*world_);
      engine_->set_witness(&recorder());
    }
  }
  use(engine_.get());
}

void Runtime::use(Engine* engine) {
  in_use_ = engine;
  watched_ = engine != nullptr && (checker_ || engine->witness() != nullptr);
  unwatched_ = watched_ ? nullptr : engine;
}

Engine& Runtime::enter_watched(const char* call) {
  Engine& engine = running_engine();
  engine.set_call(call);
  if (Witness* witness = engine.witness()) witness->enter(call);
  if (checker_) checker_->enter(call);
  return engine;
}

void Runtime::leave_watched(const char* call) noexcept {
  if (checker_) checker_->leave(call);
  if (Witness* witness = in_use_->witness()) witness->leave(call);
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
    // A session may go on using anything.
    if (checker_ && keeper_ == 0) checker_->begin_closing(all_communicators(registry, *world_, *self_));
    if (on_any_rank(*world_, keeper_ != 0)) keep_until_exit();
    if (checker_) checker_->end_closing(keeper_ == 0);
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
  if (checker_) checker_->set_threading(Threading::multiple);
  keep_until_exit();
}

void Runtime::keep_until_exit() {
  if (std::exchange(keeper_, ::getpid()) == 0) std::atexit(finish_at_exit);
}

void Runtime::close_session() {
  --sessions_;
  release_if_unused();
}

void Runtime::release_if_unused() {
  if (worlds_ > 0 || sessions_ > 0) return;
  if (keeper_ != 0 && !exiting_) engine_->drain();  // it will not be polled again for a long time
  // Each kind comes before those that its objects use.
  for (const Kind kind : {Kind::request, Kind::message, Kind::window, Kind::file, Kind::comm}) {
    registry.remove_all(kind);
  }
  if (Witness* witness = engine_->witness()) witness->leave(engine_->call());
  use(nullptr);
  if (keeper_ == 0 || exiting_) finish();
}

void Runtime::finish() {
  const Raised finishing(changing_);
  if (engine_->witness() != nullptr) {
    engine_->set_witness(nullptr);
    recorder().end(*world_);
  }
  engine_->finish();
  checker_.reset();
  world_ = nullptr;
  self_ = nullptr;
  engine_.reset();
}

// Whatever is still open may be closed by a later exit handler. If not, the launcher sees a failure.
void Runtime::finish_at_exit() {
  Runtime& self = runtime();
  if (self.keeper_ != ::getpid()) return;  // a forked child is no rank
  const Guard guard(self.lock);
  self.exiting_ = true;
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

}  // namespace belay::core
