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
#include <vector>
module belay.transport.fabric.endpoint;
import belay.base.fail;
import belay.base.system;
import belay.transport.fabric.atomics;
import belay.transport.fabric.provider;

namespace belay::core {
namespace {

// Some providers make progress that raises no event, such as retrying a connection.
constexpr int longest_sleep_ms = 100;

}  // namespace

struct Endpoint::State {
  State(Job& job, const Settings& settings, bool one_host)
      : job(job), addresses(job.place().size, FI_ADDR_NOTAVAIL) {
    const SignalKeeper signals;
    const LeakExcuse excuse;
    info = choose_provider(settings, one_host);
    info->ep_attr->max_msg_size =
        std::min<std::size_t>(info->ep_attr->max_msg_size, settings.largest_transfer);
    if (settings.strict_registration) {
      // A layered provider takes its addresses and keys from the one below, which would not follow.
      const bool layered = std::string_view(info->fabric_attr->prov_name).find(';') != std::string_view::npos;
      info->domain_attr->mr_mode |=
          FI_MR_LOCAL | FI_MR_ALLOCATED | (layered ? 0 : FI_MR_VIRT_ADDR | FI_MR_PROV_KEY);
    }
    fabric = open_fabric_object<fid_fabric>(
        "open a fabric", [&](auto out) { return libfabric().fabric(info->fabric_attr, out, nullptr); });
    domain = open_fabric_object<fid_domain>(
        "open a domain", [&](auto out) { return fi_domain(fabric.get(), info.get(), out, nullptr); });
    fi_av_attr table{.type = info->domain_attr->av_type, .count = addresses.size()};
    peers = open_fabric_object<fid_av>(
        "open an address vector", [&](auto out) { return fi_av_open(domain.get(), &table, out, nullptr); });
    open_completions();
    endpoint = open_fabric_object<fid_ep>(
        "open an endpoint", [&](auto out) { return fi_endpoint(domain.get(), info.get(), out, nullptr); });
    check_fabric(fi_ep_bind(endpoint.get(), &peers->fid, 0), "bind an address vector");
    check_fabric(fi_ep_bind(endpoint.get(), &completions->fid, FI_TRANSMIT | FI_RECV),
                 "bind a completion queue");
    check_fabric(fi_enable(endpoint.get()), "enable an endpoint");
    std::size_t size = name.size();
    check_fabric(fi_getname(&endpoint->fid, name.data(), &size), "name an endpoint");
    name.resize(size);
  }

  // Not every provider has a descriptor to sleep on.
  void open_completions() {
    completions = open_fabric_object<fid_cq>("open a completion queue", [&](auto out) {
      fi_cq_attr queue{.format = FI_CQ_FORMAT_DATA, .wait_obj = FI_WAIT_FD};
      if (fi_cq_open(domain.get(), &queue, out, nullptr) == 0) return 0;
      queue.wait_obj = FI_WAIT_NONE;
      return fi_cq_open(domain.get(), &queue, out, nullptr);
    });
    if (fi_control(&completions->fid, FI_GETWAIT, &alarm) != 0) alarm = -1;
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

  fi_addr_t address_of(Process peer) {
    if (addresses[index_of(peer)] == FI_ADDR_NOTAVAIL) [[unlikely]]
      insert(peer, job.get(peer, "endpoint"));
    return addresses[index_of(peer)];
  }

  void insert(Process peer, std::string_view peer_name) {
    std::string padded(peer_name);
    padded.resize(longest_name + 1);
    if (fi_av_insert(peers.get(), padded.data(), 1, &addresses[index_of(peer)], 0, nullptr) != 1) {
      fail(ErrorClass::other, "libfabric refused the address of rank {}.", world_rank(peer));
    }
  }

  [[nodiscard]] bool started(ssize_t result, Process peer) const {
    if (result < 0 && result != -FI_EAGAIN && !closing) [[unlikely]]
      check_fabric(result, text("reach rank {}", world_rank(peer)));
    return result >= 0;
  }
  [[nodiscard]] bool started(ssize_t result, Process peer, std::int64_t& tally) const {
    if (result >= 0) ++tally;
    return started(result, peer);
  }

  static constexpr std::size_t longest_name = 256;

  Job& job;
  FabricOwner<fi_info> info;
  FabricOwner<fid_fabric> fabric;
  FabricOwner<fid_domain> domain;
  FabricOwner<fid_av> peers;
  FabricOwner<fid_cq> completions;
  FabricOwner<fid_ep> endpoint;
  std::string name = std::string(longest_name, '\0');
  std::vector<fi_addr_t> addresses;
  std::mt19937_64 keys{unguessable_number()};
  std::array<std::optional<Count>, predefined_slots> largest_atomics;  // found on first use
  Counts counts;
  std::uint64_t token = 0;
  int alarm = -1;
  bool closing = false;
};

class Endpoint::Registration final : public Region {
 public:
  Registration(std::shared_ptr<Endpoint> owner, std::span<std::byte> bytes, std::uint64_t access)
      : Region(bytes), owner_(std::move(owner)) {
    State& state = *owner_->state_;
    region_ = open_fabric_object<fid_mr>("register memory", [&](auto out) {
      int result = -FI_ENOKEY;
      while (result == -FI_ENOKEY) {  // the key is in use
        const auto key = static_cast<std::uint32_t>(state.keys());
        result = fi_mr_reg(state.domain.get(), bytes.data(), bytes.size(), access, 0, key, 0, out, nullptr);
      }
      return result;
    });
    if (state.needs(FI_MR_ENDPOINT)) {
      check_fabric(fi_mr_bind(region_.get(), &state.endpoint->fid, 0), "bind memory to an endpoint");
      check_fabric(fi_mr_enable(region_.get()), "enable registered memory");
    }
    descriptor_ = fi_mr_desc(region_.get());
    start_ = {.address = state.needs(FI_MR_VIRT_ADDR) ? reinterpret_cast<std::uintptr_t>(bytes.data()) : 0,
              .key = fi_mr_key(region_.get())};
    ++state.counts.registrations;
  }
  ~Registration() override { --owner_->state_->counts.registrations; }

 private:
  std::shared_ptr<Endpoint> owner_;
  FabricOwner<fid_mr> region_;
};

Endpoint::Endpoint(Job& job, const Settings& settings, bool one_host)
    : state_(std::make_unique<State>(job, settings, one_host)) {
  const std::string provider = state_->info->fabric_attr->prov_name;
  job.put("endpoint", state_->name);
  if (job.place().self == Process{0}) job.put("fabric", text("{} {}", unguessable_number(), provider));
  job.barrier();
  const std::string agreed = job.get(Process{0}, "fabric");
  state_->token = std::strtoull(agreed.c_str(), nullptr, 10);
  if (const std::string first = agreed.substr(agreed.find(' ') + 1); first != provider) {
    fail(ErrorClass::other,
         "This host's best libfabric provider is {}, but that of rank 0 is {}.\n"
         "Set BELAY_PROVIDER to one that every host has.",
         provider, first);
  }
}

Endpoint::~Endpoint() = default;

std::uint64_t Endpoint::token() const { return state_->token; }
const std::string& Endpoint::name() const { return state_->name; }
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

void Endpoint::introduce(Process peer, std::string_view name) {
  if (state_->addresses[index_of(peer)] == FI_ADDR_NOTAVAIL) state_->insert(peer, name);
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
      to);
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
  return state_->started(
      fi_writedata(state_->endpoint.get(), bytes.data(), bytes.size(), state_->descriptor_of(bytes, region),
                   notice, state_->address_of(to), target.address, target.key, context_of(operation, to)),
      to);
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
  const ssize_t count = fi_cq_read(state_->completions.get(), entries.data(), entries.size());
  if (count == -FI_EAGAIN) return false;
  if (count == -FI_EAVAIL) {
    read_error();
    return true;
  }
  check_fabric(count, "read its completions");
  for (const fi_cq_data_entry& entry : std::span(entries).first(count)) {
    if ((entry.flags & FI_REMOTE_WRITE) != 0) {
      on_notice(static_cast<std::uint32_t>(entry.data));
    } else {
      static_cast<Operation::Scratch*>(entry.op_context)->operation->completed(static_cast<Bytes>(entry.len));
    }
  }
  return count > 0;
}

// A receive fails when its message is too long or is cut short, and then counts as an empty one.
void Endpoint::read_error() {
  fi_cq_err_entry error{};
  if (fi_cq_readerr(state_->completions.get(), &error, 0) != 1 || error.op_context == nullptr) return;
  const auto& scratch = *static_cast<Operation::Scratch*>(error.op_context);
  if (scratch.peer != Process{-1} && !state_->closing) {
    fail(ErrorClass::proc_aborted, "The connection to rank {} is lost: {}.", world_rank(scratch.peer),
         libfabric().strerror(error.err));
  }
  scratch.operation->completed(0);
}

Alarm Endpoint::before_sleep() {
  if (state_->alarm < 0) return {.timeout_ms = 1};
  fid* queue = &state_->completions->fid;
  const bool quiet = fi_trywait(state_->fabric.get(), &queue, 1) == FI_SUCCESS;
  return {.descriptor = state_->alarm, .timeout_ms = quiet ? longest_sleep_ms : 0};
}

void Endpoint::expect_disconnections() { state_->closing = true; }
void Endpoint::stop() { state_->endpoint.reset(); }

}  // namespace belay::core
