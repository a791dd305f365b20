// What an algorithm is written with. It takes a Team first and gives a Task: it posts messages and
// awaits team.settled(), or returns finish(team). In a blocking call neither suspends.
module;
#include <coroutine>
#include <exception>
#include <span>
#include <utility>
export module belay.collective.team;
export import belay.collective.exchange;

export namespace belay::core {

// The ranks that an algorithm talks to: this rank's own group, a part of that, or the remote group.
struct Team {
  static Team local(Exchange& exchange) {
    const Context& context = exchange.context;
    return {exchange, context.rank(), context.size(), context.inter() ? Lane::local : Lane::collective,
            false};
  }
  static Team remote(Exchange& exchange) {
    const Context& context = exchange.context;
    return {exchange, context.rank(), context.peers().size(), Lane::collective, true};
  }

  // Some of the ranks of a whole group, which become ranks 0, 1 and so on. This rank is the one at `place`.
  [[nodiscard]] Team part(std::span<const Rank> ranks, Rank place) const {
    return {exchange, place, static_cast<int>(ranks.size()), lane, false, ranks.data()};
  }
  [[nodiscard]] Rank in_group(Rank member) const { return members != nullptr ? members[member] : member; }

  void send(const Data& data, Rank to) const { exchange.send(data, in_group(to), lane); }
  void receive(const Data& data, Rank from, const Fold& fold = {}) const {
    exchange.receive(data, in_group(from), lane, fold);
  }
  void copy(const Data& from, const Data& to) const { exchange.copy(from, to); }
  [[nodiscard]] Exchange::Settled settled() const { return {exchange}; }
  [[nodiscard]] const Tuning& tuning() const { return exchange.tuning; }

  // The rank at a distance of at most `size` around the ring.
  [[nodiscard]] Rank after(int distance) const {
    return rank + distance - (distance >= size - rank ? size : 0);
  }
  [[nodiscard]] Rank before(int distance) const { return rank - distance + (distance > rank ? size : 0); }

  Exchange& exchange;
  Rank rank;  // in its own group, or in the part
  int size;
  Lane lane;
  bool across;
  const Rank* members = nullptr;  // of a part
};

// An algorithm, or a part of one, that has started. Nothing is pending when it ends.
class [[nodiscard]] Task {
 public:
  struct promise_type : Pooled {
    explicit promise_type(const Team& team, const auto&... /*arguments*/) : exchange(team.exchange) {}

    struct Return : std::suspend_always {
      std::coroutine_handle<> caller;
      [[nodiscard]] std::coroutine_handle<> await_suspend(std::coroutine_handle<> /*ended*/) const noexcept {
        return caller ? caller : std::noop_coroutine();
      }
    };

    Task get_return_object() { return Task(std::coroutine_handle<promise_type>::from_promise(*this)); }
    std::suspend_never initial_suspend() { return {}; }
    Return final_suspend() noexcept { return {{}, caller}; }
    void return_void() {}
    void unhandled_exception() { exchange.fail(std::current_exception()); }

    Exchange& exchange;
    std::coroutine_handle<> caller;
  };

  // Nothing to do.
  Task() = default;
  Task(Task&& other) noexcept : frame_(std::exchange(other.frame_, nullptr)) {}
  ~Task() {
    if (frame_) frame_.destroy();
  }

  [[nodiscard]] bool done() const { return !frame_ || frame_.done(); }

  [[nodiscard]] bool await_ready() const { return done(); }
  void await_suspend(std::coroutine_handle<> caller) const { frame_.promise().caller = caller; }
  void await_resume() const {}

 private:
  explicit Task(std::coroutine_handle<promise_type> frame) : frame_(frame) {}

  std::coroutine_handle<promise_type> frame_;
};

[[gnu::noinline]] Task finish_later(Team team) { co_await team.settled(); }

// The end of an algorithm that has posted its last message. A function that returns this need not be a
// coroutine, which saves a short call its frame and the copies of its arguments.
Task finish(const Team& team) {
  if (team.exchange.settle_without_suspending()) return {};
  return finish_later(team);
}

Task send_to(const Team& team, const Data& data, Rank to) {
  team.send(data, to);
  return finish(team);
}

Task receive_from(const Team& team, const Data& data, Rank from) {
  team.receive(data, from);
  return finish(team);
}

Task trade(const Team& team, const Data& out, const Data& in, Rank partner) {
  team.send(out, partner);
  return receive_from(team, in, partner);
}

}  // namespace belay::core
