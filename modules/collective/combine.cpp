// The steps that reductions are made of. Operands keep their order, and an algorithm's shape depends
// only on the ranks and the size, so every rank and every run gets the same bits.
module;
#include <algorithm>
#include <coroutine>
#include <exception>
#include <functional>
export module belay.collective.combine;
export import belay.collective.scratch;

export namespace belay::core {

// right = left (op) right.
void combine(const Team& team, const Data& left, const Data& right) {
  if (team.exchange.failed() || right.bytes() == 0) return;
  try {
    team.exchange.call.reduction->apply(left.base, right.base, right.count, *right.type);
  } catch (...) {
    team.exchange.fail(std::current_exception());
  }
}

enum class Side { left, right };

// Where the operand of `other` belongs.
Side side_of(Rank other, const Team& team) { return other < team.rank ? Side::left : Side::right; }

Task absorb_from_copy(Team team, Rank from, Side side, Data mine, Data out) {
  const Vectors message(team, out);
  co_await receive_from(team, message[0], from);
  if (side == Side::left) {
    team.copy(mine, out);
    combine(team, message[0], out);
  } else {
    combine(team, mine, message[0]);
    team.copy(message[0], out);
  }
}

// `out` = the vector of `from` combined with `mine`. `out` may be `mine`, even while that is being sent.
Task absorb(const Team& team, Rank from, Side side, const Data& mine, const Data& out) {
  const Kernel kernel = team.exchange.call.reduction->kernel(*out.type);
  if (kernel == nullptr || team.exchange.sending(out)) return absorb_from_copy(team, from, side, mine, out);
  team.receive(out, from, {kernel, out.type->size(), mine.base, side == Side::left});
  return finish(team);
}

// How many elements of `type` fit in `limit` bytes; at least one.
Count elements_within(Bytes limit, const Datatype& type) {
  return std::max<Count>(1, limit / std::max<Bytes>(1, type.size()));
}

// Not a template, because GCC 16 cannot read back a module that instantiates this coroutine with a lambda.
Task each_segment(Team team, Data mine, Data out, Bytes limit,
                  std::function<Task(const Team&, const Data&, const Data&)> algorithm) {
  const Count length = elements_within(limit, *mine.type);
  for (Count first = 0; first < mine.count; first += length) {
    co_await algorithm(team, clipped(mine, first, length), clipped(out, first, length));
  }
}

// Runs algorithm(team, mine, out) on pieces of at most `limit` bytes, which bounds its temporary memory.
template <class Algorithm>
Task in_segments(const Team& team, const Data& mine, const Data& out, Bytes limit, Algorithm algorithm) {
  if (mine.bytes() <= limit) return algorithm(team, mine, out);
  return each_segment(team, mine, out, limit, algorithm);
}

}  // namespace belay::core
