// What the engine needs of a transport: packets that reach each peer reliably and in order.
module;
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
export module belay.transport.transport;
export import belay.base.quantities;
export import belay.datatype.data;
export import belay.transport.region;

export namespace belay::core {

// The front of every packet. Only `frame` means anything to a transport.
struct Header {
  std::uint64_t subject = 0;  // the context of a first packet, or the transfer that a later one is part of
  Rank source = 0;
  Tag tag = 0;
  std::uint32_t signature = 0;
  std::uint32_t call = 0;  // which collective call a message is part of
  std::uint32_t kind : 8 = 0;
  std::uint32_t size : 24 = 0;  // of a whole eager message
  std::uint32_t frame = 0;
};
static_assert(sizeof(Header) == 32);

// A window on the packed form of some data. A transport packs it straight into its own memory.
struct Payload {
  const Data* data = nullptr;
  Bytes offset = 0;
  Bytes size = 0;
};

class Sink {
 public:
  // The payload is valid for the call. False asks for a pause in the packets from this peer, until
  // the next poll.
  virtual bool deliver(Process from, const Header& header, std::span<const std::byte> payload) = 0;

 protected:
  ~Sink() = default;
};

// What a rank says before it sleeps. When every rank of a job sleeps and the counts balance, no
// packet is left to wake one.
struct Stall {
  std::string_view waiting_for;
  std::uint64_t packets_sent = 0;
  std::uint64_t packets_received = 0;
  bool needs_room = false;  // a send was refused
};

// How to sleep until a transport needs attention.
struct Alarm {
  int descriptor = -1;
  int timeout_ms = -1;  // -1 for none
};

class Transport {
 public:
  Transport() = default;
  Transport(const Transport&) = delete;
  Transport& operator=(const Transport&) = delete;
  virtual ~Transport() = default;

  [[nodiscard]] virtual bool reaches(Process peer) const = 0;
  // The largest payload; a multiple of 64, so that no packet ends inside a number.
  [[nodiscard]] virtual Bytes packet_size() const = 0;

  // False when there is no room now: poll, then retry.
  virtual bool send(Process to, const Header& header, Payload payload) = 0;
  // True if anything happened.
  virtual bool poll(Sink& sink) = 0;

  // Whatever a poll after this call misses will raise the alarm.
  virtual Alarm before_sleep(const Stall& /*stall*/) { return {.timeout_ms = 0}; }
  virtual void after_sleep() {}

  // From now on a peer that goes away is no error.
  virtual void expect_disconnections() {}
};

}  // namespace belay::core
