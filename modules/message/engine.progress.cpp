// The engine joins the two halves of the protocols to the transports, and drives them.
module;
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <memory>
#include <new>
#include <optional>
#include <span>
#include <string>
#include <utility>
module belay.message.engine;
import belay.base.fail;
import belay.message.idler;
import belay.message.receiver;
import belay.message.sender;

namespace belay::core {
namespace {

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

struct Engine::State final : Sink, Progress {
  State(const char*& call, Lock& lock, Parts given)
      : parts(std::move(given)),
        place(parts.job->place()),
        credit(allowance(parts.settings.unexpected_budget, place.size)),
        peers({parts.near.get(), parts.far.get(), parts.settings.fabric_only && parts.far}, place.self,
              place.size, credit),
        sender(peers, *parts.heap),
        receiver(peers, *parts.heap, parts.settings.unexpected_budget - credit * place.size,
                 parts.settings.type_check),
        idler(*this, call, lock, *parts.job, *parts.near, parts.far.get(), parts.crowded, parts.home) {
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

  [[clang::always_inline]] bool deliver(Process from, const Header& header,
                                        std::span<const std::byte> payload) override {
    Peer& peer = peers[from];
    ++peer.packets_received;
    if (static_cast<Packet>(header.kind) == Packet::eager) [[likely]]
      return receiver.on_eager(peer, header, payload);
    return deliver_other(peer, header, payload);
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
      case Packet::recall: receiver.on_recall(peer, header.subject, terms); break;
      case Packet::recalled: sender.on_recalled(peer, header.subject, terms); break;
      default: break;
    }
    return true;
  }

  [[clang::always_inline]] bool poll() override {
    bool busy = inlets != nullptr ? inlets->poll(*this) : parts.near->poll(*this);
    if (parts.far) busy |= parts.far->poll(*this);
    if (peers.backlogged()) busy |= peers.flush();
    while (Continuation* next = ready.pop()) {
      next->resume();
      busy = true;
    }
    if (busy) idler.note_progress();
    return busy;
  }

  [[nodiscard]] Stall stall() const override {
    const Endpoint* fabric = parts.heap->fabric();
    return {.packets_sent = peers.packets_sent() + (fabric != nullptr ? fabric->counts().unsettled() : 0),
            .packets_received = peers.packets_received(),
            .needs_room = peers.backlogged()};
  }

  [[nodiscard]] std::string describe_wait(const Request* subject) const override {
    return text("{}{}", subject != nullptr ? " waits for " + subject->describe() : "",
                receiver.describe_unmatched(subject != nullptr ? subject->context() : nullptr));
  }

  static inline Continuation::Queue& abandoned = *new Continuation::Queue;
  Parts parts;
  Inlets* inlets = inlets_of(*parts.near);
  Job::Place place;
  Bytes credit;
  Continuation::Queue ready;
  Peers peers;
  Sender sender;
  Receiver receiver;
  Idler idler;
  Ref<Request> finished = finished_with({});
  std::uint64_t contexts_made = 0;
  unsigned calls_without_poll = 0;
  bool one_host = true;
  Ref<Object> send_buffer;
};

Engine::Engine(Lock& lock, Parts parts) : state_(std::make_unique<State>(call_, lock, std::move(parts))) {}
Engine::~Engine() = default;

const Settings& Engine::settings() const { return state_->parts.settings; }
const Job::Place& Engine::place() const { return state_->place; }
bool Engine::shares_host(Process process) const { return state_->parts.near->reaches(process); }
bool Engine::one_host() const { return state_->one_host; }
bool Engine::near(Process process) const { return state_->peers.near(process); }
Heap& Engine::heap() const { return *state_->parts.heap; }
Ref<Object>& Engine::send_buffer() { return state_->send_buffer; }
Vigil& Engine::vigil() { return state_->idler.vigil; }
bool Engine::first_to_report() { return state_->idler.first_to_report(); }
bool Engine::crowded() const { return state_->parts.crowded; }
Continuation::Queue& Engine::ready() { return state_->ready; }
Ref<Request> Engine::finished() { return state_->finished; }

Counters Engine::counters() const {
  return {.bytes_sent_near = state_->peers.bytes_sent(true),
          .bytes_sent_far = state_->peers.bytes_sent(false),
          .packets_sent = state_->peers.packets_sent(),
          .packets_received = state_->peers.packets_received(),
          .posted_receives = state_->receiver.posted(),
          .unexpected_messages = state_->receiver.unexpected()};
}

ContextId Engine::new_context_id() {
  constexpr auto first = static_cast<std::uint64_t>(ContextId::self) + 1;
  return ContextId{first + state_->contexts_made++ * place().size + index_of(place().self)};
}

[[clang::always_inline]] Ref<Request> Engine::send(const Context& context, const Data& data, Address to,
                                                   SendMode mode) {
  if (to.rank == proc_null) [[unlikely]]
    return mode == SendMode::standard ? nullptr : finished();
  if (witness_ != nullptr && to.lane == Lane::user) [[unlikely]]
    witness_->sent(context, to, data.bytes());
  return state_->sender.send(context, data, to, mode);
}

Ref<Request> Engine::last_sent(const Context& context, Address to) {
  return to.rank == proc_null ? finished() : state_->sender.last_sent(context, to);
}

[[clang::always_inline]] Ref<Request> Engine::receive(const Context& context, const Data& data, Address from,
                                                      const Fold& fold) {
  if (from.rank == proc_null) [[unlikely]]
    return finished_with({.source = proc_null});
  Receiver& receiver = state_->receiver;
  Ref<Receive> receive = receiver.prepare(context, from, data, fold);
  if (witness_ != nullptr && from.lane == Lane::user) [[unlikely]]
    receive->show_to(*witness_, call_);
  receiver.post(*receive);
  return receive;
}

[[clang::always_inline]] Ref<Request> Engine::receive(const Context& context, Ref<Landing> landing,
                                                      Address from, const Room& room) {
  if (from.rank == proc_null) return finished_with({.source = proc_null});
  Ref<Receive> receive =
      state_->receiver.prepare(context, from, room.data, {}, std::move(landing), room.subject);
  if (witness_ != nullptr && from.lane == Lane::user) [[unlikely]]
    receive->show_to(*witness_, call_);
  state_->receiver.post(*receive);
  return receive;
}

Ref<Request> Engine::receive(Message& claimed, const Data& data) {
  if (witness_ != nullptr) witness_->matched(call_, *claimed.context, claimed.status);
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

[[gnu::noinline]] bool Engine::poll() { return state_->poll(); }

void Engine::poll_politely() {
  if (!poll()) state_->idler.give_way();
}

void Engine::poll_now_and_then() {
  if (++state_->calls_without_poll % calls_per_courtesy_poll == 0) [[unlikely]]
    poll();
}

void Engine::poll_or_idle(Idleness& idleness, const Request* subject) {
  if (poll()) {
    idleness = {};
  } else {
    state_->idler.idle(idleness, subject);
  }
}

// The loop of wait_until, with the poll inlined: returning from it is on the path of every reply.
[[gnu::noinline]] void Engine::wait(const Request& request) {
  State& state = *state_;
  for (Idleness idleness; !request.done();) {
    if (state.poll()) {
      idleness = {};
    } else {
      state.idler.idle(idleness, &request);
    }
  }
}

void Engine::take_back(Request& request) {
  try {
    if (!request.let_go()) wait(request);
  } catch (const std::bad_alloc&) {  // callers are already failing, and the buffer is about to go
    std::fputs(
        "belay: MPI_ERR_NO_MEM\n  A call failed, and no memory is left to keep its unsent data. Raise the "
        "memory limit.\n",
        stderr);
    abort(static_cast<int>(ErrorClass::no_mem));
  }
}

void Engine::drain() {
  wait_until([this] { return state_->sender.idle() && !state_->peers.backlogged(); });
}

void Engine::finish() {
  state_->idler.begin_finishing();
  Job& job = *state_->parts.job;
  job.enter_barrier();
  // A peer that is past the barrier closes its connections, and one that dies ends the job anyway.
  if (state_->parts.far) state_->parts.far->expect_disconnections();
  wait_until([&] { return job.barrier_passed(); });
  job.leave();
}

void Engine::abort(int code) { state_->parts.job->abort(code); }

}  // namespace belay::core
