// The buffers of collective calls, and having such calls wait for all ranks.
module;
#include <span>
#include <string>
#include <typeinfo>
#include <utility>
#include <vector>
module belay.check.checker;

namespace belay::core {
namespace {

using Pattern = Collective::Pattern;

// No other call has it: those that count up are positive, and those of persistent calls are far below.
constexpr Tag meeting_tag = -1000;

// Those that are significant on this rank.
class Buffers {
 public:
  Buffers(const Context& context, const Collective& call) {
    const bool root = call.root == (context.inter() ? root_here : context.rank());
    const int peers = context.peers().size();
    switch (call.pattern) {
      case Pattern::barrier: break;
      case Pattern::broadcast: add(call.receive, 1, root ? Use::read : Use::write); break;
      case Pattern::gather:
      case Pattern::allgather:
        add(call.send, 1, Use::read);
        add(call.receive, peers, Use::write);
        break;
      case Pattern::scatter:
      case Pattern::alltoall:
        add(call.send, peers, Use::read);
        add(call.receive, call.pattern == Pattern::scatter ? 1 : peers, Use::write);
        break;
      case Pattern::neighbour_allgather:
      case Pattern::neighbour_alltoall:
        add(call.send, call.neighbours.destinations, Use::read);
        add(call.receive, call.neighbours.sources, Use::write);
        break;
      default: add_reduction(context, call, root);
    }
  }

  std::vector<Lent> list;

 private:
  void add_reduction(const Context& context, const Collective& call, bool root) {
    const bool rooted = call.pattern == Pattern::reduce;
    const bool gets = rooted ? root : call.pattern != Pattern::exscan || context.rank() != 0;
    const bool in_place = gets && call.send.first().base == call.receive.first().base;
    Data operand = call.send.first();
    if (call.pattern == Pattern::reduce_scatter) {
      operand.count = 0;
      for (Rank rank = 0; rank < context.size(); ++rank)
        operand.count += call.send.varying() ? call.send.count(rank) : call.send.first().count;
    }
    if (!rooted || call.root >= 0) {
      const bool overwritten = in_place || (!rooted && operand.base == call.receive.first().base);
      list.emplace_back(operand, overwritten ? Use::write : Use::read);
    }
    if (gets && !in_place) list.emplace_back(call.receive.first(), Use::write);
  }

  void add(const Blocks& blocks, int count, Use use) {
    if (!blocks) return;
    if (!blocks.varying()) list.emplace_back(blocks.run(0, count), use);
    for (int index = 0; blocks.varying() && index < count; ++index) list.emplace_back(blocks[index], use);
  }

  void add(const Blocks& blocks, std::span<const Rank> neighbours, Use use) {
    for (int index = 0; index < std::ssize(neighbours); ++index) {
      if (neighbours[index] != proc_null) list.emplace_back(blocks[index], use);
    }
  }
};

}  // namespace

// The barrier starts first, so that it is not left half done if the call fails on some ranks.
void Checker::run(const Context& context, const Collective& call) {
  const Loan loan = lend(Buffers(context, call).list);
  if (call.pattern == Pattern::barrier || call.pattern == Pattern::allreduce)
    return run_collective(engine_, context, call);
  Ref<Request> meeting = start_collective(engine_, context, Collective::barrier(), meeting_tag);
  run_collective(engine_, context, call);
  if (const Ref<Request> rest = patience_.wait_for(std::move(meeting), "all ranks of " + context.describe()))
    engine_.wait(*rest);
}

Ref<Request> Checker::start(const Context& context, const Collective& call) {
  return borrow(&context, {.buffers = Buffers(context, call).list,
                           .begin = [&] { return start_collective(engine_, context, call); },
                           .collective = true});
}

Ref<Request> Checker::persistent(const Context& context, const Collective& call) {
  std::vector<Lent> buffers = Buffers(context, call).list;
  inspect(buffers);  // a refused call takes no place in the order
  const auto again = [inner = persistent_collective(engine_, context, call)] {
    inner->retire();
    inner->start();
    return inner;
  };
  return borrow(&context, {std::move(buffers), again, true, true});
}

}  // namespace belay::core
