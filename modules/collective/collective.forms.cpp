// One algorithm serves the blocking, nonblocking and persistent form of a call.
module;
#include <array>
#include <exception>
#include <iterator>
#include <limits>
#include <string>
#include <utility>
module belay.collective.collective;
import belay.collective.across;
import belay.collective.all;
import belay.collective.direct;
import belay.collective.levels;
import belay.collective.reduce;
import belay.collective.rooted;
import belay.collective.scan;
import belay.collective.traffic;
import belay.message.persistent;

namespace belay::core {
namespace {

using Pattern = Collective::Pattern;

[[clang::always_inline]] Task begin(Exchange& exchange) {
  const Collective& call = exchange.call;
  if (exchange.context.inter() && !call.local) return run_across(Team::remote(exchange), call);
  const Team team = Team::local(exchange);
  if (!exchange.hosts().empty() && gains_from_levels(team)) [[unlikely]]
    return run_in_levels(team);
  const Data& send = call.send.first();
  const Data& receive = call.receive.first();
  switch (call.pattern) {
    case Pattern::barrier: return barrier(team);
    case Pattern::gather: return gather(team, send, call.receive, call.root, call.has_arrays());
    case Pattern::scatter: return scatter(team, call.send, receive, call.root, call.has_arrays());
    case Pattern::allgather: return allgather(team, send, call.receive);
    case Pattern::alltoall: return alltoall(team, call.send, call.receive);
    case Pattern::reduce_scatter: return reduce_scatter(team, call.send, receive);
    case Pattern::neighbour_allgather:
    case Pattern::neighbour_alltoall: return exchange_with_neighbours(team, call);
    default: break;
  }
  exchange.agree_on(receive.bytes());
  switch (call.pattern) {
    case Pattern::broadcast: return broadcast(team, receive, call.root);
    case Pattern::reduce: return reduce(team, send, receive, call.root);
    case Pattern::allreduce: return allreduce(team, send, receive);
    default:
      return scan(team, send, receive, call.pattern == Pattern::scan ? Prefix::inclusive : Prefix::exclusive);
  }
}

// A call that owns what its description borrowed.
class Kept : public Object {
 public:
  Kept(const Heap& heap, const Context& context, const Collective& borrowed, Tag tag)
      : call(borrowed),
        tag(tag),
        send_(call.send, blocks_for(context, call.neighbours.destinations)),
        receive_(call.receive, blocks_for(context, call.neighbours.sources)),
        reduction_(call.reduction != nullptr ? Ref(*call.reduction) : nullptr),
        memory_{heap.holder_of(call.send.first().base), heap.holder_of(call.receive.first().base)} {}

  Collective call;
  const Tag tag;

 private:
  [[nodiscard]] int blocks_for(const Context& context, const auto& neighbours) const {
    if (call.pattern >= Pattern::neighbour_allgather) return static_cast<int>(std::size(neighbours));
    return call.local || call.pattern == Pattern::reduce_scatter ? context.size() : context.peers().size();
  }

  Blocks::Keeper send_;
  Blocks::Keeper receive_;
  Ref<const Reduction> reduction_;
  std::array<Ref<Block>, 2> memory_;  // in case the buffers are from MPI_Alloc_mem
};

// It owns itself until its algorithm ends.
class Running final : public Request, Continuation {
 public:
  Running(Engine& engine, const Context& context, Ref<Kept> kept)
      : Request(&context),
        Continuation(engine.ready()),
        kept_(std::move(kept)),
        exchange_(engine, context, kept_->call, kept_->tag, this),
        algorithm_(begin(exchange_)) {
    retain();
    finish_if_done();
  }

  bool let_go() override {
    if (done()) return true;
    unlink();
    exchange_.fail(std::make_exception_ptr(
        Error(ErrorClass::other, "The collective call was abandoned before it was complete.")));
    resume();
    return true;
  }
  [[nodiscard]] std::string describe() const override { return exchange_.awaited(); }

 private:
  void resume() noexcept override {
    exchange_.resume();
    finish_if_done();
  }

  void finish_if_done() {
    if (!algorithm_.done()) return;
    if (exchange_.failed()) set_error(exchange_.error());
    complete();
    release();
  }

  Ref<Kept> kept_;
  Exchange exchange_;
  Task algorithm_;
};

}  // namespace

void run_collective(Engine& engine, const Context& context, const Collective& call) {
  Exchange exchange(engine, context, call, context.next_collective_tag());
  const Task algorithm = begin(exchange);
  if (exchange.failed()) [[unlikely]]
    std::rethrow_exception(exchange.failure());
  engine.poll_now_and_then();
}

Ref<Request> start_collective(Engine& engine, const Context& context, const Collective& call) {
  return start_collective(engine, context, call, context.next_collective_tag());
}

Ref<Request> start_collective(Engine& engine, const Context& context, const Collective& call, Tag tag) {
  return make<Running>(engine, context, make<Kept>(engine.heap(), context, call, tag));
}

Ref<Request> persistent_collective(Engine& engine, const Context& context, const Collective& call) {
  // It may outlive a full cycle of the tags, so it takes a negative one, which no other form uses.
  const Tag tag = std::numeric_limits<Tag>::min() + context.next_collective_tag() % (1 << 30);
  return make_persistent(
      engine, context,
      [&engine, &context, kept = make<Kept>(engine.heap(), context, call, tag)]() -> Ref<Request> {
        shown(engine, context, kept->call);
        return make<Running>(engine, context, kept);
      });
}

}  // namespace belay::core
