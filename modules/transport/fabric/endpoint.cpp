// This rank's one libfabric endpoint. Packets, registered memory and windows all share it.
module;
#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
export module belay.transport.fabric.endpoint;
export import belay.base.settings;
export import belay.datatype.reduction;
export import belay.job.job;
export import belay.transport.transport;

export namespace belay::core {

// Something in flight. It stays where it is until it has completed, or the endpoint has stopped.
class Operation {
 public:
  // `size` is that of a received message.
  virtual void completed(Bytes size) = 0;

 protected:
  ~Operation() = default;

 private:
  friend class Endpoint;
  struct Scratch {
    std::array<void*, 8> provider{};  // an fi_context2
    Operation* operation = nullptr;
    Process peer{-1};
  } scratch_;
};

// An atomic operation on `count` numbers, which fetches their old values.
struct Atomic {
  Predefined type;
  Operator operation;
  Count count;
  const std::byte* operand;
  const std::byte* expected;  // null, unless it replaces only what equals this
  std::byte* result;
};

class Endpoint : public std::enable_shared_from_this<Endpoint> {
 public:
  enum class Access { local, remote };
  struct Counts {
    std::int64_t registrations = 0;  // that are live
    std::int64_t writes = 0;
    std::int64_t reads = 0;
    std::int64_t atomics = 0;
    std::int64_t sends = 0;
    std::int64_t notices = 0;      // sent, less those received
    std::int64_t completions = 0;  // of all but receives

    // Summed over the ranks, it is 0 when nothing but injected packets can be on its way.
    [[nodiscard]] std::int64_t unsettled() const {
      return writes + reads + atomics + sends + notices - completions;
    }
  };

  // Every rank of the job calls this. `stranger` is the next rank on another host, if there is one.
  Endpoint(Job& job, const Settings& settings, std::optional<Process> stranger);
  Endpoint(const Endpoint&) = delete;
  Endpoint& operator=(const Endpoint&) = delete;
  ~Endpoint();

  // What was chosen and why, in indented lines.
  [[nodiscard]] const std::string& explanation() const;
  // A random number that only the ranks of this job know.
  [[nodiscard]] std::uint64_t token() const;
  [[nodiscard]] Bytes largest_transfer() const;
  [[nodiscard]] Bytes largest_injection() const;
  // The most elements in one Atomic. 0 unless the provider has every operation that MPI has for the type.
  [[nodiscard]] Count largest_atomic(Predefined type) const;
  [[nodiscard]] const Counts& counts() const;

  // A peer's contact is fetched from the launcher on first use, unless that peer has introduced itself.
  [[nodiscard]] std::string contact() const;
  void introduce(Process peer, std::string_view contact);

  // The key is random, unless the provider chooses it.
  Ref<Region> register_memory(std::span<std::byte> bytes, Access access);
  // Null where the provider needs no registration for the local side of an operation.
  Ref<Region> register_local(std::span<const std::byte> bytes);
  // The same, for bytes that the operation changes.
  Ref<Region> register_room(std::span<std::byte> room);

  // Each gives false when there is no room now: poll, then retry. `region` holds the local bytes.
  bool inject(Process to, std::span<const std::byte> bytes);
  bool send(Process to, std::span<const std::byte> bytes, const Region* region, Operation& operation);
  bool receive(std::span<std::byte> room, const Region* region, Operation& operation);
  // The target's on_notice gets `notice` when the bytes are in place.
  bool write(Process to, std::span<const std::byte> bytes, const Region* region, Location target,
             std::uint32_t notice, Operation& operation);
  // These three complete when they have taken effect at the peer, in any order.
  bool put(Process to, std::span<const std::byte> bytes, const Region* region, Location target,
           Operation& operation);
  bool get(Process from, std::span<std::byte> room, const Region* region, Location source,
           Operation& operation);
  bool update(Process at, const Atomic& atomic, const Region* region, Location target, Operation& operation);

  // Runs the completions that are due. True if there were any. It ends the job if a peer is lost.
  bool poll();
  std::function<void(std::uint32_t notice)> on_notice;

  Alarm before_sleep();
  void expect_disconnections();
  // Abandons all operations. Regions may be dropped later, but nothing else may be done.
  void stop();

 private:
  struct State;

  static void* context_of(Operation& operation, Process peer);
  [[gnu::noinline]] void read_error();

  std::unique_ptr<State> state_;
};

}  // namespace belay::core
