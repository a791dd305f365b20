// The calls into libfabric.
module;
#include <rdma/fabric.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <optional>
#include <random>
#include <span>
#include <string>
#include <string_view>
#include <utility>
module belay.transport.fabric.endpoint;
import belay.base.fail;
import belay.base.list;
import belay.base.system;
import belay.transport.fabric.atomics;
import belay.transport.fabric.completions;
import belay.transport.fabric.directory;
import belay.transport.fabric.provider;

namespace belay::core {
namespace {

Choice restricted(Choice choice, const Settings& settings) {
  fi_info& info = *choice.info;
  info.ep_attr->max_msg_size = std::min<std::size_t>(info.ep_attr->max_msg_size, settings.largest_transfer);
  if (settings.strict_registration) {
    // A layered provider takes its addresses and keys from the one below, which would not follow.
    const bool layered = std::string_view(info.fabric_attr->prov_name).find(';') != std::string_view::npos;
    info.domain_attr->mr_mode |=
        FI_MR_LOCAL | FI_MR_ALLOCATED | (layered ? 0 : FI_MR_VIRT_ADDR | FI_MR_PROV_KEY);
  }
  return choice;
}

bool named_by_socket(const fi_info& info) {
  return info.addr_format == FI_SOCKADDR || info.addr_format == FI_SOCKADDR_IN ||
         info.addr_format == FI_SOCKADDR_IN6;
}

// Under FI_MR_ENDPOINT, an endpoint refuses to close until those that are bound to it have.
struct Binding : Link<Binding> {
  FabricOwner<fid_mr> region;
};

}  // namespace

struct Endpoint::State {
  State(Job& job, const Settings& settings, bool one_host)
      : choice(restricted(choose_provider(settings, one_host), settings)),
        fabric(open_fabric_object<fid_fabric>(
            "open a fabric", [&](auto out) { return libfabric().fabric(info->fabric_attr, out, nullptr); })),
        domain(open_fabric_object<fid_domain>(
            "open a domain", [&](auto out) { return fi_domain(fabric.get(), info, out, nullptr); })),
        directory(job, *info, *domain),
        completions(*info, *fabric, *domain),
        endpoint(open_fabric_object<fid_ep>(
            "open an endpoint", [&](auto out) { return fi_endpoint(domain.get(), info, out, nullptr); })) {
    check_fabric(fi_ep_bind(endpoint.get(), &directory.table().fid, 0), "bind an address vector");
    check_fabric(fi_ep_bind(endpoint.get(), &completions.queue()->fid, FI_TRANSMIT | FI_RECV),
                 "bind a completion queue");
    check_fabric(fi_enable(endpoint.get()), "enable an endpoint");
    std::string name(Contact::longest_name, '\0');
    std::size_t size = name.size();
    check_fabric(fi_getname(&endpoint->fid, name.data(), &size), "name an endpoint");
    name.resize(size);
    // On one host, the launcher sees every death.
    directory.publish(std::move(name),
                      !one_host && named_by_socket(*info) ? static_cast<int>(settings.peer_timeout) : 0);
    choice.explanation += directory.watching()
                              ? text("  lost peers end the job after {} s\n", settings.peer_timeout)
                              : "  lost peers are left to the launcher and the provider\n";
  }

  [[nodiscard]] bool needs(int registration_mode) const {
    return (info->domain_attr->mr_mode & registration_mode) != 0;
  }

  // Providers check neither rule, and a card answers a breach by corrupting data or hanging.
  [[nodiscard]] void* descriptor_of(std::span<const std::byte> bytes, const Region* region) const {
    const bool covered = region != nullptr && bytes.data() >= region->bytes().data() &&
                         bytes.data() + bytes.size() <= region->bytes().data() + region->bytes().size();
    if (bytes.size() > info->ep_attr->max_msg_size || (!covered && needs(FI_MR_LOCAL))) [[unlikely]]
      fail(ErrorClass::intern, "A transfer of {} bytes is too long for libfabric, or is not registered.",
           bytes.size());
    return covered ? region->descriptor() : nullptr;
  }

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

  Choice choice;
  fi_info* info = choice.info.get();
  FabricOwner<fid_fabric> fabric;
  FabricOwner<fid_domain> domain;
  Directory directory;
  Completions completions;
  FabricOwner<fid_ep> endpoint;
  List<Binding, Binding> bindings;
  std::mt19937_64 keys{unguessable_number()};
  std::array<std::optional<Count>, predefined_slots> largest_atomics;  // found on first use
  Counts counts;
  std::uint64_t token = 0;
  bool closing = false;
};

class Endpoint::Registration final : public Region {
 public:
  Registration(std::shared_ptr<Endpoint> owner, std::span<std::byte> bytes, std::uint64_t access)
      : Region(bytes), owner_(std::move(owner)) {
    State& state = *owner_->state_;
    binding_.region = open_fabric_object<fid_mr>("register memory", [&](auto out) {
      int result = -FI_ENOKEY;
      while (result == -FI_ENOKEY) {  // the key is in use
        const auto key = static_cast<std::uint32_t>(state.keys());
        result = fi_mr_reg(state.domain.get(), bytes.data(), bytes.size(), access, 0, key, 0, out, nullptr);
      }
      return result;
    });
    fid_mr* region = binding_.region.get();
    if (state.needs(FI_MR_ENDPOINT)) {
      check_fabric(fi_mr_bind(region, &state.endpoint->fid, 0), "bind memory to an endpoint");
      check_fabric(fi_mr_enable(region), "enable registered memory");
      state.bindings.push(binding_);
    }
    descriptor_ = fi_mr_desc(region);
    start_ = {.address = state.needs(FI_MR_VIRT_ADDR) ? reinterpret_cast<std::uintptr_t>(bytes.data()) : 0,
              .key = fi_mr_key(region)};
    ++state.counts.registrations;
  }
  ~Registration() override { --owner_->state_->counts.registrations; }

 private:
  std::shared_ptr<Endpoint> owner_;
  Binding binding_;
};

Endpoint::Endpoint(Job& job, const Settings& settings, std::optional<Process> stranger) {
  {
    const SignalKeeper signals;
    const LeakExcuse excuse;
    state_ = std::make_unique<State>(job, settings, !stranger);
  }
  const Job::Place& place = job.place();
  const std::string provider = state_->info->fabric_attr->prov_name;
  if (place.self == Process{0}) job.put("fabric", text("{} {}", unguessable_number(), provider));
  job.barrier();
  const std::string agreed = job.get(Process{0}, "fabric");
  state_->token = std::strtoull(agreed.c_str(), nullptr, 10);
  if (const std::string first = agreed.substr(agreed.find(' ') + 1); first != provider) {
    fail(ErrorClass::other,
         "This host's best libfabric provider is {}, but that of rank 0 is {}.\n"
         "Set BELAY_PROVIDER to one that every host has.",
         provider, first);
  }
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
  return make<Registration>(shared_from_this(), bytes, FI_SEND | FI_RECV | FI_READ | FI_WRITE | remote);
}

Ref<Region> Endpoint::register_local(std::span<const std::byte> bytes) {
  if (!state_->needs(FI_MR_LOCAL)) return nullptr;
  return make<Registration>(shared_from_this(), std::span(const_cast<std::byte*>(bytes.data()), bytes.size()),
                            FI_SEND | FI_WRITE);
}

Ref<Region> Endpoint::register_room(std::span<std::byte> room) {
  return state_->needs(FI_MR_LOCAL) ? register_memory(room, Access::local) : nullptr;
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
  return state_->started(
      fi_send(state_->endpoint.get(), bytes.data(), bytes.size(), state_->descriptor_of(bytes, region),
              state_->address_of(to), context_of(operation, to)),
      to, state_->counts.sends);
}

bool Endpoint::receive(std::span<std::byte> room, const Region* region, Operation& operation) {
  const ssize_t result =
      fi_recv(state_->endpoint.get(), room.data(), room.size(), state_->descriptor_of(room, region),
              FI_ADDR_UNSPEC, context_of(operation, Process{-1}));
  if (result != -FI_EAGAIN) check_fabric(result, "post a receive");
  return result == 0;
}

bool Endpoint::write(Process to, std::span<const std::byte> bytes, const Region* region, Location target,
                     std::uint32_t notice, Operation& operation) {
  const bool started = state_->started(
      fi_writedata(state_->endpoint.get(), bytes.data(), bytes.size(), state_->descriptor_of(bytes, region),
                   notice, state_->address_of(to), target.address, target.key, context_of(operation, to)),
      to, state_->counts.writes);
  if (started) ++state_->counts.notices;
  return started;
}

bool Endpoint::put(Process to, std::span<const std::byte> bytes, const Region* region, Location target,
                   Operation& operation) {
  const iovec here{const_cast<std::byte*>(bytes.data()), bytes.size()};
  const fi_rma_iov there{target.address, bytes.size(), target.key};
  void* descriptor = state_->descriptor_of(bytes, region);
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
      fi_read(state_->endpoint.get(), room.data(), room.size(), state_->descriptor_of(room, region),
              state_->address_of(from), source.address, source.key, context_of(operation, from));
  return state_->started(result, from, state_->counts.reads);
}

bool Endpoint::update(Process at, const Atomic& atomic, const Region* region, Location target,
                      Operation& operation) {
  const LeakExcuse excuse;
  fid_ep* endpoint = state_->endpoint.get();
  const auto size = static_cast<std::size_t>(atomic.count * predefined_type(atomic.type).size());
  void* descriptor = state_->descriptor_of({atomic.result, size}, region);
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
  while (Binding* binding = state_->bindings.pop()) binding->region.reset();
  state_->endpoint.reset();
}

}  // namespace belay::core
