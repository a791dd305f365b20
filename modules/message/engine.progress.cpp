// The engine joins the two halves of the protocols to the transports, and drives them.
module;
#include <sched.h>
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>
module belay.message.engine;
import belay.base.fail;
import belay.base.fence;
import belay.base.system;
import belay.message.receiver;
import belay.message.reports;
import belay.message.sender;
import belay.message.sleep;
import belay.transport.shm.deadlock;

namespace belay::core {
namespace {

// A reply usually comes within this many polls, some tens of microseconds. After them a rank offers
// its core to others between polls.
constexpr int polls_before_yield = 1000;
// Waking takes tens of microseconds, which is a small part of a wait that has lasted this long.
constexpr double seconds_before_sleep = 2e-3;
// A yield that finds nothing else to run is back sooner than this.
constexpr double seconds_of_idle_yield = 2e-6;
// One that takes this long went to a process that computes. That keeps the core for a whole time slice,
// while a sleeper that is woken gets it back at once, so after two in a row the rank sleeps instead.
constexpr double seconds_of_lost_turn = 1e-3;
constexpr double seconds_of_sleeping_at_once = 50e-3;
constexpr unsigned calls_per_courtesy_poll = 64;

[[gnu::noinline]] Ref<Request> finished_with(Status status) {
  struct Finished : Request {
    explicit Finished(Status status) : Request(nullptr) {
      status_ = status;
      complete();
    }
  };
  return make<Finished>(status);
}

}  // namespace

struct Engine::State final : Sink {
  State(Lock& lock, Parts given)
      : lock(lock),
        parts(std::move(given)),
        place(parts.job->place()),
        credit(allowance(parts.settings.unexpected_budget, place.size)),
        peers({parts.near.get(), parts.far.get(), parts.settings.fabric_only && parts.far}, place.self,
              place.size, credit),
        sender(peers, *parts.heap),
        receiver(peers, *parts.heap, parts.settings.unexpected_budget - credit * place.size,
                 parts.settings.type_check),
        dormitory(lock) {
    for (int rank = 0; one_host && rank < place.size; ++rank) one_host = parts.near->reaches(Process{rank});
    if (Endpoint* fabric = parts.heap->fabric()) {
      fabric->on_notice = [this](std::uint32_t notice) { receiver.on_notice(notice); };
    }
  }
  // The provider must let go of the transfers before they end.
  ~State() {
    if (Endpoint* fabric = parts.heap->fabric()) fabric->stop();
    // Work that was abandoned half done owns itself, and can never run again. It stays reachable, so that
    // it is not in the leak report of a user's program.
    receiver.cancel_posted();
    while (Continuation* work = ready.pop()) abandoned.push(*work);
  }

  bool deliver(Process from, const Header& header, std::span<const std::byte> payload) override {
    ++packets_received;
    if (static_cast<Packet>(header.kind) == Packet::eager) [[likely]] {
      return receiver.on_eager(peers[from], header, payload);
    }
    return deliver_other(peers[from], header, payload);
  }

  [[gnu::noinline]] bool deliver_other(Peer& peer, const Header& header, std::span<const std::byte> payload) {
    Terms terms;
    if (payload.size() == sizeof terms) std::memcpy(&terms, payload.data(), sizeof terms);
    switch (static_cast<Packet>(header.kind)) {
      case Packet::eager_rest: return receiver.on_eager_rest(peer, payload);
      case Packet::offer:
      case Packet::loose_offer: receiver.on_offer(peer, header, terms); break;
      case Packet::accept: sender.on_accept(peer, header.subject, terms, false); break;
      case Packet::accept_at: sender.on_accept(peer, header.subject, terms, true); break;
      case Packet::placed: receiver.on_placed(header.subject, terms.size); break;
      case Packet::fetch: receiver.on_fetch(peer, header.subject, terms); break;
      case Packet::fetched: sender.on_returned(peer, header.subject); break;
      case Packet::data: receiver.on_data(peer, header.subject, payload); break;
      case Packet::credit: peer.credit += static_cast<Bytes>(header.subject); break;
      case Packet::recall: receiver.on_recall(peer, header.subject); break;
      case Packet::recalled: sender.on_recalled(peer, header.subject); break;
      default: break;
    }
    return true;
  }

  [[clang::always_inline]] bool poll() {
    bool busy = parts.near->poll(*this);
    if (parts.far) busy |= parts.far->poll(*this);
    if (peers.backlogged()) busy |= peers.flush();
    while (Continuation* next = ready.pop()) {
      next->resume();
      busy = true;
    }
    // This thread may have done what a sleeping one waits for.
    if (busy && dormitory.occupied()) [[unlikely]]
      dormitory.wake();
    return busy;
  }

  // Whoever would end the wait may need this core, or the lock.
  [[nodiscard]] bool in_the_way() const { return parts.crowded || core_wanted || lock.shared(); }

  // Gives the time after it.
  double yield() {
    const double before = monotonic_seconds();
    lock.without(::sched_yield);
    const double after = monotonic_seconds();
    core_wanted = after - before > seconds_of_idle_yield;
    const bool lost = after - before > seconds_of_lost_turn;
    if (lost && last_turn_lost && !parts.far) sleep_at_once_until = after + seconds_of_sleeping_at_once;
    last_turn_lost = lost;
    fruitless_sleeps = 0;
    return after;
  }

  // Some providers leave their descriptor readable for good. After a sleep that brought nothing, the rank
  // naps instead, for a small part of the time that it has waited.
  Alarm far_alarm(const Stall& stall) {
    constexpr int longest_nap_ms = 8;
    fruitless_sleeps = std::min(fruitless_sleeps + 1, longest_nap_ms * longest_nap_ms);
    if (fruitless_sleeps == 1) return parts.far->before_sleep(stall);
    return {.timeout_ms = std::max(1, fruitless_sleeps / longest_nap_ms)};
  }

  [[gnu::noinline]] void sleep(const char* call, const Request* subject) {
    if (dormitory.occupied()) {
      dormitory.follow_watcher();
      return;
    }
    const std::string waiting_for =
        text("{}{}{}", call, subject != nullptr ? " waits for " + subject->describe() : "",
             receiver.describe_unmatched(subject != nullptr ? subject->context() : nullptr));
    const Stall stall{waiting_for, peers.packets_sent(), packets_received, peers.backlogged()};
    std::vector<Alarm> alarms{parts.near->before_sleep(stall)};
    if (parts.far) alarms.push_back(far_alarm(stall));
    if (finishing) alarms.push_back({.descriptor = parts.job->descriptor()});
    if (!poll()) {
      std::optional<Stuck> stuck;
      if (const std::span<Board> boards = boards_of(*parts.near);
          only_a_packet_can_wake() && !boards.empty()) {
        stuck.emplace(boards, boards[index_of(place.self)], stall, finishing);
        if (const std::vector<std::string> waits = stuck->deadlock(); !waits.empty()) end_deadlocked(waits);
      }
      dormitory.watch(alarms);
    }
    parts.near->after_sleep();
  }

  // Another thread might yet make a call, and what libfabric has in flight is not counted.
  [[nodiscard]] bool only_a_packet_can_wake() const {
    return !parts.far && !peers.backlogged() && thread_count() == 1;
  }

  [[noreturn]] void end_deadlocked(std::span<const std::string> waits) const {
    std::fflush(nullptr);
    std::fputs(deadlock_report(waits).c_str(), stderr);
    parts.job->abort(static_cast<int>(ErrorClass::other));
  }

  static inline Continuation::Queue& abandoned = *new Continuation::Queue;
  Lock& lock;
  Parts parts;
  Job::Place place;
  Bytes credit;
  Continuation::Queue ready;
  Peers peers;
  Sender sender;
  Receiver receiver;
  Dormitory dormitory;
  Ref<Request> finished = finished_with({});
  std::uint64_t contexts_made = 0;
  std::uint64_t packets_received = 0;
  unsigned calls_without_poll = 0;
  bool one_host = true;
  Ref<Object> send_buffer;
  double sleep_at_once_until = 0;
  bool last_turn_lost = false;
  int fruitless_sleeps = 0;
  bool finishing = false;
  bool core_wanted = false;  // something else ran during the last yield, perhaps the very rank awaited
};

Engine::Engine(Lock& lock, Parts parts) : state_(std::make_unique<State>(lock, std::move(parts))) {}
Engine::~Engine() = default;

const Settings& Engine::settings() const { return state_->parts.settings; }
const Job::Place& Engine::place() const { return state_->place; }
bool Engine::shares_host(Process process) const { return state_->parts.near->reaches(process); }
bool Engine::one_host() const { return state_->one_host; }
bool Engine::near(Process process) const { return state_->peers.near(process); }
Heap& Engine::heap() const { return *state_->parts.heap; }
Ref<Object>& Engine::send_buffer() { return state_->send_buffer; }
bool Engine::crowded() const { return state_->parts.crowded; }
Continuation::Queue& Engine::ready() { return state_->ready; }
Ref<Request> Engine::finished() { return state_->finished; }

Counters Engine::counters() const {
  return {.bytes_sent_near = state_->peers.bytes_sent(true),
          .bytes_sent_far = state_->peers.bytes_sent(false),
          .packets_sent = state_->peers.packets_sent(),
          .packets_received = state_->packets_received,
          .posted_receives = state_->receiver.posted(),
          .unexpected_messages = state_->receiver.unexpected()};
}

ContextId Engine::new_context_id() {
  constexpr auto first = static_cast<std::uint64_t>(ContextId::self) + 1;
  return ContextId{first + state_->contexts_made++ * place().size + index_of(place().self)};
}

Ref<Request> Engine::send(const Context& context, const Data& data, Address to, SendMode mode) {
  if (to.rank == proc_null) return nullptr;
  return state_->sender.send(context, data, to, mode == SendMode::synchronous);
}

[[clang::always_inline]] Ref<Request> Engine::receive(const Context& context, const Data& data, Address from,
                                                      const Fold& fold) {
  if (from.rank == proc_null) return finished_with({.source = proc_null});
  Receiver& receiver = state_->receiver;
  Ref<Receive> receive = receiver.prepare(context, from, data, fold);
  receiver.post(*receive);
  return receive;
}

Ref<Request> Engine::receive(const Context& context, Ref<Landing> landing, Address from) {
  if (from.rank == proc_null) return finished_with({.source = proc_null});
  Ref<Receive> receive = state_->receiver.prepare(context, from, raw_bytes(nullptr, 0));
  receive->set_extras({}, nullptr, std::move(landing));
  state_->receiver.post(*receive);
  return receive;
}

Ref<Request> Engine::receive(Message& claimed, const Data& data) {
  return state_->receiver.receive_claimed(claimed, data);
}

std::optional<Status> Engine::probe(const Context& context, Address from) {
  if (from.rank == proc_null) return Status{.source = proc_null};
  const Message* message = state_->receiver.probe({channel_of(context, from.lane), from.rank, from.tag});
  return message != nullptr ? std::optional(message->status) : std::nullopt;
}

Status Engine::await(const Context& context, Address from) {
  const Ref<Receive> subject = state_->receiver.prepare(context, from, raw_bytes(nullptr, 0));
  std::optional<Status> found;
  wait_until([&] { return (found = probe(context, from)).has_value(); }, subject.get());
  return found.value_or(Status{});
}

Ref<Message> Engine::claim(const Context& context, Address from) {
  Ref<Message> message = state_->receiver.claim({channel_of(context, from.lane), from.rank, from.tag});
  if (message) message->context = context;
  return message;
}

bool Engine::poll() { return state_->poll(); }

void Engine::poll_politely() {
  if (!poll() && state_->in_the_way()) state_->yield();
}

void Engine::poll_now_and_then() {
  if (++state_->calls_without_poll % calls_per_courtesy_poll == 0) [[unlikely]]
    poll();
}

void Engine::poll_or_idle(Idleness& idleness, const Request* subject) {
  if (poll()) {
    idleness = {};
  } else if (idleness.rounds < polls_before_yield && !state_->in_the_way()) {
    ++idleness.rounds;
    relax();
  } else if (!idleness.drowsy) {
    if (state_->core_wanted && monotonic_seconds() < state_->sleep_at_once_until) {
      idleness.drowsy = true;
      return;
    }
    const double now = state_->yield();
    if (idleness.since == 0) idleness.since = now;
    idleness.drowsy = now > idleness.since + seconds_before_sleep;
  } else {
    state_->sleep(call_, subject);
  }
}

void Engine::wait(const Request& request) {
  wait_until([&] { return request.done(); }, &request);
}

void Engine::take_back(Request& request) {
  if (!request.let_go()) wait(request);
}

void Engine::drain() {
  wait_until([this] { return state_->sender.idle() && !state_->peers.backlogged(); });
}

void Engine::finish() {
  state_->finishing = true;
  Job& job = *state_->parts.job;
  job.enter_barrier();
  // A peer that is past the barrier closes its connections, and one that dies ends the job anyway.
  if (state_->parts.far) state_->parts.far->expect_disconnections();
  for (Idleness idleness{.rounds = polls_before_yield}; !job.barrier_passed();)
    poll_or_idle(idleness, nullptr);
  job.leave();
}

void Engine::abort(int code) { state_->parts.job->abort(code); }

}  // namespace belay::core
