// The messages of one collective call on one rank.
//
// A call that has failed goes on through its algorithm without waiting or touching data. It sends
// empty messages that say so, and leaves receives that swallow what others send. So this rank can
// report the error at once, and the others neither hang nor take garbage for a result.
module;
#include <coroutine>
#include <exception>
#include <memory>
#include <span>
#include <string>
#include <utility>
export module belay.collective.exchange;
export import belay.collective.identity;
export import belay.message.engine;

export namespace belay::core {

class Exchange {
 public:
  // With a `waker`, waiting suspends the algorithm, and the waker must call resume(). Without, it blocks.
  Exchange(Engine& engine, const Context& context, const Collective& call, Tag tag,
           Continuation* waker = nullptr)
      : context(context),
        call(call),
        tuning(call.tuning != nullptr          ? *call.tuning
               : !engine.one_host()            ? usual_tuning
               : engine.crowded()              ? crowded_tuning
               : engine.settings().fabric_only ? usual_tuning
                                               : one_host_tuning),
        engine_(engine),
        waker_(waker),
        tag_(tag),
        identity_(call, context.rank()) {}
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;
  ~Exchange() { release_buffers(); }

  // Has every rank check that `total` is the same everywhere, if it is long enough to be sent in pieces.
  void agree_on(Bytes total) {
    if (total >= tuning.long_message) identity_.add_total(total);
  }

  void send(const Data& data, Rank to, Lane lane) {
    if (failed()) [[unlikely]]
      return send_failure(address(to, lane));
    if (Ref<Request> request = engine_.send(context, data, address(to, lane))) {
      pending_.push(*new Pending(std::move(request), data, address(to, lane), Pending::sending));
    }
  }

  // The message must fill `data` exactly.
  void receive(const Data& data, Rank from, Lane lane, const Fold& fold = {}) {
    if (failed()) [[unlikely]]
      return swallow(address(from, lane));
    Ref<Request> request = engine_.receive(context, data, address(from, lane), fold);
    pending_.push(*new Pending(std::move(request), data, address(from, lane), Pending::receiving));
  }

  // A message from this rank to itself. Nothing moves if `from` and `to` are the same.
  void copy(const Data& from, const Data& to) {
    if (failed() || (from.base == to.base && from.type == to.type && from.count == to.count)) return;
    if (from.bytes() != to.bytes() || (from.type != to.type && !compatible(from, to))) [[unlikely]]
      return refuse_copy(from, to);
    core::copy(from, to);
  }

  // See Job::Place.
  [[nodiscard]] std::span<const int> hosts() const { return engine_.place().hosts; }

  // Whether a send is still reading `data`.
  [[nodiscard]] bool sending(const Data& data) const {
    return pending_.find([&](const Pending& pending) {
      return pending.direction == Pending::sending && pending.data.base == data.base;
    }) != nullptr;
  }

  // Awaits every send and receive so far.
  struct Settled {
    Exchange& exchange;

    bool await_ready() { return exchange.settle(); }
    void await_suspend(std::coroutine_handle<> algorithm) { exchange.suspended_ = algorithm; }
    void await_resume() {}
  };

  bool settle_without_suspending() { return pending_.empty() || (waker_ == nullptr && settle()); }

  void resume() {
    if (settle()) suspended_.resume();
  }

  // The first failure is kept.
  void fail(std::exception_ptr failure) noexcept;
  [[nodiscard]] bool failed() const { return static_cast<bool>(failure_); }
  [[nodiscard]] const std::exception_ptr& failure() const { return failure_; }
  // The same, as a request reports it.
  [[nodiscard]] Error error() const;

  // Only an exception leaves anything pending when a buffer goes.
  void release_buffers() noexcept {
    if (!pending_.empty()) [[unlikely]]
      let_go_of_pending();
  }

  // "rank 0 of the remote group", where that needs saying.
  [[nodiscard]] std::string name_of_peer(Address peer) const;
  [[nodiscard]] std::string awaited() const;

  const Context& context;
  const Collective& call;
  const Tuning& tuning;

 private:
  struct Pending : Link<>, Pooled {
    enum Direction { sending, receiving };

    Pending(Ref<Request> request, const Data& data, Address peer, Direction direction)
        : request(std::move(request)), data(copy_of(data)), peer(peer), direction(direction) {}

    Ref<Request> request;
    Data data;
    Address peer;
    Direction direction;
  };

  [[nodiscard]] Address address(Rank rank, Lane lane) const { return {rank, tag_, lane, identity_.bits()}; }

  // False if the waker must wait.
  bool settle() {
    while (Pending* next = pending_.first()) {
      Request& request = *next->request;
      if (waker_ == nullptr) {
        engine_.wait(request);
      } else if (!request.done()) {
        request.then(*waker_);
        return false;
      }
      const std::unique_ptr<Pending> finished(pending_.pop());
      if (request.error() != nullptr || (next->direction == Pending::receiving &&
                                         request.status().bytes != next->data.bytes())) [[unlikely]] {
        diagnose(*next);
      }
    }
    return true;
  }

  [[nodiscard]] bool compatible(const Data& from, const Data& to) const;
  [[gnu::cold]] void refuse_copy(const Data& from, const Data& to);
  [[gnu::cold]] void diagnose(const Pending& pending);
  [[gnu::cold]] void send_failure(Address to);
  [[gnu::cold]] void swallow(Address from);
  [[gnu::cold]] void let_go_of_pending() noexcept;

  Engine& engine_;
  Continuation* waker_;
  Tag tag_;
  Identity identity_;
  List<Pending> pending_;
  std::coroutine_handle<> suspended_;
  std::exception_ptr failure_;
};

}  // namespace belay::core
