// Carrying out a collective call, in either mode.
module;
#include <array>
#include <cstddef>
#include <memory>
#include <source_location>
#include <span>
#include <string>
#include <utility>
#include <vector>
module belay.api.call;
import belay.api.plan;
import belay.check.checker;
import belay.collective.sparse;
import belay.collective.traffic;

namespace belay::detail {
namespace {

using core::Ref;

const char* name_of(Pattern pattern) {
  static constexpr std::array names{
      "Comm::barrier",           "Comm::broadcast", "Comm::gather", "Comm::scatter",
      "Comm::allgather",         "Comm::alltoall",  "Comm::reduce", "Comm::allreduce",
      "Comm::reduce_scatter",    "Comm::scan",      "Comm::exscan", "Comm::neighbour_allgather",
      "Comm::neighbour_alltoall"};
  return names[static_cast<int>(pattern) - 1];
}

Ref<const core::Reduction> reduction_of(const Call& call, Mode mode) {
  if (!reduces(call.pattern)) return nullptr;
  const Operation& operation = call.operation;
  if (operation.name != Operator::callable)
    return core::predefined_reduction(static_cast<core::Operator>(operation.name));
  using Callable = std::unique_ptr<void, void (*)(void*)>;
  Callable callable = mode == Mode::blocking
                          ? Callable(operation.callable, [](void*) {})
                          : Callable(operation.keep(operation.callable), operation.destroy);
  return core::user_reduction(
      [apply = operation.apply, callable = std::move(callable)](const void* left, void* right,
                                                                core::Count count, const core::Datatype&) {
        apply(callable.get(), static_cast<const std::byte*>(left), static_cast<std::byte*>(right), count);
      },
      false);
}

// The sizes, and then the data. It owns itself until both have moved.
class Uneven final : public core::Request, core::Continuation {
 public:
  Uneven(const core::Communicator& comm, const Call& call)
      : Request(&comm),
        Continuation(comm.engine().ready()),
        engine_(comm.engine()),
        call_(call),
        plan_(core::Plan(comm, call_)),
        step_(core::start_collective(engine_, comm, plan_.exchange_sizes())),
        data_tag_(comm.next_collective_tag()) {
    retain();
    resume();
  }

  bool let_go() override {
    if (done()) return true;
    unlink();
    step_->forget_continuation();
    step_->let_go();
    end();
    return true;
  }
  [[nodiscard]] std::string describe() const override { return step_->describe(); }

 private:
  void resume() noexcept override {
    try {
      for (; step_->done();
           step_ = core::start_collective(engine_, *context(), shown(engine_, *context(), plan_.unevenly()),
                                          data_tag_)) {
        step_->raise_error();
        if (std::exchange(sized_, true)) return end();
      }
      step_->then(*this);
    } catch (const Error& error) {
      set_error(error);
      end();
    }
  }

  void end() {
    complete();
    release();
  }

  core::Engine& engine_;
  Call call_;
  core::UnevenPlan plan_;
  Ref<core::Request> step_;
  core::Tag data_tag_;
  bool sized_ = false;
};

}  // namespace

void barrier(Handle handle, Where where) {
  core::api_call(name_of(Pattern::barrier), where, [&](core::Engine& engine) {
    const auto& comm = core::object_at<core::Communicator>(handle);
    core::run_collective(engine, comm, shown(engine, comm, core::Collective::barrier()));
  });
}

void run(const Call& call, Where where) {
  core::api_call(name_of(call.pattern), where, [&](core::Engine& engine) {
    const auto& comm = core::object_at<core::Communicator>(call.comm);
    const core::Plan plan(comm, call);
    if (plan.even()) {
      const Ref<const core::Reduction> reduction = reduction_of(call, Mode::blocking);
      const core::Collective even = plan.evenly(reduction.get());
      shown(engine, comm, even);
      core::Checker* checker = core::runtime().checker();
      return checker != nullptr ? checker->run(comm, even) : core::run_collective(engine, comm, even);
    }
    core::UnevenPlan steps(plan);
    core::run_collective(engine, comm, steps.exchange_sizes());
    core::run_collective(engine, comm, shown(engine, comm, steps.unevenly()));
  });
}

Pending start(const Call& call, Where where, LedgerId output, LedgerId input) {
  return core::api_call(name_of(call.pattern), where, [&](core::Engine& engine) {
    const auto begin = [&]() -> Ref<core::Request> {
      const auto& comm = core::object_at<core::Communicator>(call.comm);
      if (call.pattern == Pattern::barrier)
        return core::start_collective(engine, comm, shown(engine, comm, core::Collective::barrier()));
      const core::Plan plan(comm, call);
      if (!plan.even()) return core::make<Uneven>(comm, call);
      return core::start_collective(
          engine, comm, shown(engine, comm, plan.evenly(reduction_of(call, Mode::nonblocking).get())));
    };
    return core::launch(begin, where, output, input);
  });
}

Pending start(const Sparse& call, Where where) {
  return core::api_call("Comm::sparse_alltoall", where, [&](core::Engine& engine) {
    const auto& comm = core::object_at<core::Communicator>(call.comm);
    std::vector<core::Addressed> messages;
    for (const Parcel& parcel : std::span(call.parcels, call.count)) {
      if (parcel.to < 0 || parcel.to >= comm.size()) core::reject_rank(comm, parcel.to);
      messages.push_back({parcel.to, core::data_of(parcel.data)});
    }
    core::Inbox inbox{
        [&comm, next = call.next, state = call.state, kept = Destination()](core::Address from) mutable {
          return core::receive_into(kept = next(state), comm.engine(), comm, from);
        },
        [arrived = call.arrived, state = call.state](core::Rank source) { arrived(state, source); }};
    return Pending(core::start_sparse_exchange(engine, comm, messages, std::move(inbox)).detach());
  });
}

}  // namespace belay::detail
