// Starting operations on the endpoint, and reading their completions.
module;
#include <rdma/fabric.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_eq.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
module belay.transport.fabric.endpoint;
import belay.base.fail;
import belay.transport.fabric.atomics;
import belay.transport.fabric.registrar;
import belay.transport.fabric.resources;

namespace belay::core {

struct Endpoint::State : Resources {
  using Resources::Resources;

  fi_addr_t address_of(Process peer) { return directory.address_of(peer); }

  // A route that is gone may come back. If it does not, the watch ends the job.
  [[nodiscard]] bool started(ssize_t result, Process peer) {
    if (result >= 0) [[likely]] {
      completions.note_progress();
      return true;
    }
    completions.note_refusal();
    const bool outage = result == -FI_ENETUNREACH || result == -FI_EHOSTUNREACH || result == -FI_ENETDOWN;
    if (result != -FI_EAGAIN && !closing && !(outage && directory.watching()))
      lose(peer, static_cast<int>(-result));
    return false;
  }
  [[nodiscard]] bool started(ssize_t result, Process peer, std::int64_t& tally) {
    if (result >= 0) ++tally;
    return started(result, peer);
  }

  [[noreturn]] void lose(Process peer, int error) {
    directory.lose(peer, text("libfabric reports \"{}\"", libfabric().strerror(error)));
  }

  std::array<std::optional<Count>, predefined_slots> largest_atomics;  // found on first use
  Counts counts;
  Registrar registrar{*info, *domain, *endpoint, counts.registrations};
  std::uint64_t token = 0;
  bool closing = false;
};

Endpoint::Endpoint(Job& job, const Settings& settings, std::optional<Process> stranger) {
  {
    const SignalKeeper signals;
    const LeakExcuse excuse;
    state_ = std::make_unique<State>(job, settings, !stranger);
  }
  state_->token = agree_on_token(job, *state_->info);
  const Job::Place& place = job.place();
  if (stranger)
    state_->directory.watch_neighbours(Process{(world_rank(place.self) + 1) % place.size}, *stranger);
}

Endpoint::~Endpoint() = default;

std::uint64_t Endpoint::token() const { return state_->token; }
const std::string& Endpoint::explanation() const { return state_->choice.explanation; }
std::string Endpoint::contact() const { return state_->directory.own().encode(); }
Bytes Endpoint::largest_injection() const { return static_cast<Bytes>(state_->info->tx_attr->inject_size); }
Bytes Endpoint::largest_transfer() const { return static_cast<Bytes>(state_->info->ep_attr->max_msg_size); }
const Endpoint::Counts& Endpoint::counts() const { return state_->counts; }

Count Endpoint::largest_atomic(Predefined type) const {
  std::optional<Count>& known = state_->largest_atomics[slot_of(type)];
  if (!known) {
    const bool offered = (state_->info->caps & FI_ATOMIC) != 0;
    known = std::min(offered ? atomic_limit(*state_->endpoint, type) : 0,
                     largest_transfer() / predefined_type(type).size());
  }
  return *known;
}

void Endpoint::introduce(Process peer, std::string_view contact) {
  state_->directory.introduce(peer, contact);
}

Ref<Region> Endpoint::register_memory(std::span<std::byte> bytes, Access access) {
  const std::uint64_t remote = access == Access::remote ? FI_REMOTE_READ | FI_REMOTE_WRITE : 0;
  return state_->registrar.add(shared_from_this(), bytes, FI_SEND | FI_RECV | FI_READ | FI_WRITE | remote);
}

Ref<Region> Endpoint::register_local(std::span<const std::byte> bytes) {
  if (!state_->registrar.needs(FI_MR_LOCAL)) return nullptr;
  return state_->registrar.add(
      shared_from_this(), std::span(const_cast<std::byte*>(bytes.data()), bytes.size()), FI_SEND | FI_WRITE);
}

Ref<Region> Endpoint::register_room(std::span<std::byte> room) {
  return state_->registrar.needs(FI_MR_LOCAL) ? register_memory(room, Access::local) : nullptr;
}

void* Endpoint::context_of(Operation& operation, Process peer) {
  operation.scratch_.operation = &operation;
  operation.scratch_.peer = peer;
  return &operation.scratch_;
}

bool Endpoint::inject(Process to, std::span<const std::byte> bytes) {
  const LeakExcuse excuse;
  return state_->started(
      fi_inject(state_->endpoint.get(), bytes.data(), bytes.size(), state_->address_of(to)), to);
}

bool Endpoint::send(Process to, std::span<const std::byte> bytes, const Region* region,
                    Operation& operation) {
  const LeakExcuse excuse;
  return state_->started(fi_send(state_->endpoint.get(), bytes.data(), bytes.size(),
                                 state_->registrar.descriptor_of(bytes, region), state_->address_of(to),
                                 context_of(operation, to)),
                         to, state_->counts.sends);
}

bool Endpoint::receive(std::span<std::byte> room, const Region* region, Operation& operation) {
  const ssize_t result =
      fi_recv(state_->endpoint.get(), room.data(), room.size(), state_->registrar.descriptor_of(room, region),
              FI_ADDR_UNSPEC, context_of(operation, Process{-1}));
  if (result != -FI_EAGAIN) check_fabric(result, "post a receive");
  return result == 0;
}

bool Endpoint::write(Process to, std::span<const std::byte> bytes, const Region* region, Location target,
                     std::uint32_t notice, Operation& operation) {
  const bool started = state_->started(
      fi_writedata(state_->endpoint.get(), bytes.data(), bytes.size(),
                   state_->registrar.descriptor_of(bytes, region), notice, state_->address_of(to),
                   target.address, target.key, context_of(operation, to)),
      to, state_->counts.writes);
  if (started) ++state_->counts.notices;
  return started;
}

bool Endpoint::put(Process to, std::span<const std::byte> bytes, const Region* region, Location target,
                   Operation& operation) {
  const iovec here{const_cast<std::byte*>(bytes.data()), bytes.size()};
  const fi_rma_iov there{target.address, bytes.size(), target.key};
  void* descriptor = state_->registrar.descriptor_of(bytes, region);
  const fi_msg_rma message{.msg_iov = &here,
                           .desc = &descriptor,
                           .iov_count = 1,
                           .addr = state_->address_of(to),
                           .rma_iov = &there,
                           .rma_iov_count = 1,
                           .context = context_of(operation, to)};
  const LeakExcuse excuse;
  const ssize_t result = fi_writemsg(state_->endpoint.get(), &message, FI_COMPLETION | FI_DELIVERY_COMPLETE);
  return state_->started(result, to, state_->counts.writes);
}

bool Endpoint::get(Process from, std::span<std::byte> room, const Region* region, Location source,
                   Operation& operation) {
  const ssize_t result =
      fi_read(state_->endpoint.get(), room.data(), room.size(), state_->registrar.descriptor_of(room, region),
              state_->address_of(from), source.address, source.key, context_of(operation, from));
  return state_->started(result, from, state_->counts.reads);
}

bool Endpoint::update(Process at, const Atomic& atomic, const Region* region, Location target,
                      Operation& operation) {
  const LeakExcuse excuse;
  fid_ep* endpoint = state_->endpoint.get();
  const auto size = static_cast<std::size_t>(atomic.count * predefined_type(atomic.type).size());
  void* descriptor = state_->registrar.descriptor_of({atomic.result, size}, region);
  const fi_datatype type = atomic_type(atomic.type);
  const ssize_t result =
      atomic.expected != nullptr
          ? fi_compare_atomic(endpoint, atomic.operand, atomic.count, descriptor, atomic.expected, descriptor,
                              atomic.result, descriptor, state_->address_of(at), target.address, target.key,
                              type, FI_CSWAP, context_of(operation, at))
          : fi_fetch_atomic(endpoint, atomic.operand, atomic.count, descriptor, atomic.result, descriptor,
                            state_->address_of(at), target.address, target.key, type,
                            atomic_operation(atomic.operation), context_of(operation, at));
  return state_->started(result, at, state_->counts.atomics);
}

bool Endpoint::poll() {
  const LeakExcuse excuse;
  std::array<fi_cq_data_entry, 16> entries;
  const ssize_t count = fi_cq_read(state_->completions.queue(), entries.data(), entries.size());
  if (count == -FI_EAGAIN) {
    state_->directory.check_peers(state_->closing);
    return false;
  }
  state_->completions.note_progress();
  if (count == -FI_EAVAIL) {
    read_error();
    return true;
  }
  check_fabric(count, "read its completions");
  for (const fi_cq_data_entry& entry : std::span(entries).first(count)) {
    if ((entry.flags & FI_REMOTE_WRITE) != 0) {
      --state_->counts.notices;
      on_notice(static_cast<std::uint32_t>(entry.data));
    } else {
      const auto& scratch = *static_cast<Operation::Scratch*>(entry.op_context);
      if (scratch.peer != Process{-1}) ++state_->counts.completions;
      scratch.operation->completed(static_cast<Bytes>(entry.len));
    }
  }
  return count > 0;
}

// A receive fails when its message is too long or is cut short, and then counts as an empty one.
void Endpoint::read_error() {
  fi_cq_err_entry error{};
  if (fi_cq_readerr(state_->completions.queue(), &error, 0) != 1 || error.op_context == nullptr) return;
  const auto& scratch = *static_cast<Operation::Scratch*>(error.op_context);
  if (scratch.peer != Process{-1} && !state_->closing) state_->lose(scratch.peer, error.err);
  scratch.operation->completed(0);
}

Alarm Endpoint::before_sleep() { return state_->completions.before_sleep(); }
void Endpoint::expect_disconnections() { state_->closing = true; }

void Endpoint::stop() {
  state_->registrar.close_bound();
  state_->endpoint.reset();
}

}  // namespace belay::core
