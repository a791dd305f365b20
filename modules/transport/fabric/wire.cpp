// What this job's messages look like on the network, and how to tell them from anything else.
module;
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string>
#include <string_view>
export module belay.transport.fabric.wire;
export import belay.transport.transport;

export namespace belay::core {

// How to reach a rank. It is published through the launcher, and is the payload of the first message to each
// peer. That can then answer without asking the launcher, which it cannot do while in the launcher's barrier.
struct Contact {
  static constexpr std::size_t longest_host = 64;
  static constexpr std::size_t longest_name = 256;

  std::uint16_t watch_port = 0;  // 0 for none
  std::string host;
  std::string name;  // of its endpoint

  [[nodiscard]] std::string encode() const {
    return std::string(reinterpret_cast<const char*>(&watch_port), sizeof watch_port) + host + '\0' + name;
  }

  static std::optional<Contact> decode(std::string_view bytes) {
    Contact contact;
    const std::size_t end = bytes.find('\0', sizeof watch_port);
    if (end == std::string_view::npos) return std::nullopt;
    std::memcpy(&contact.watch_port, bytes.data(), sizeof watch_port);
    contact.host = bytes.substr(sizeof watch_port, end - sizeof watch_port);
    contact.name = bytes.substr(end + 1);
    if (contact.host.size() > longest_host || contact.name.empty() || contact.name.size() > longest_name)
      return std::nullopt;
    std::ranges::replace_if(contact.host, [](char letter) { return letter < ' ' || letter > '~'; }, '?');
    return contact;
  }
};

struct Front {
  std::uint64_t token;
  Process from;
  std::uint32_t sequence;
  Header header;  // unused in a peer's first message
};

struct Frame {
  Front front;
  std::span<const std::byte> payload;

  [[nodiscard]] std::string_view greeting() const {
    return {reinterpret_cast<const char*>(payload.data()), payload.size()};
  }
};

// The layer above says which packets make sense in a job of so many ranks.
using Screen = bool (*)(const Header& header, std::span<const std::byte> payload, int ranks);

// What has come from one peer.
struct Inflow {
  std::uint32_t received = 0;
  bool greeted = false;
};

enum class Admission : std::uint8_t { drop, early, greeting, packet };

class Gate {
 public:
  // Messages match buffers in order, but may complete out of it, by fewer than `buffers` places.
  Gate(std::uint64_t token, int ranks, std::uint32_t buffers, Screen screen)
      : token_(token), ranks_(ranks), buffers_(buffers), screen_(screen) {}

  // Nothing, unless the message proves itself part of this job.
  [[nodiscard]] std::optional<Frame> open(std::span<const std::byte> message) const {
    Frame frame;
    if (message.size() < sizeof(Front)) return std::nullopt;
    std::memcpy(&frame.front, message.data(), sizeof(Front));
    frame.payload = message.subspan(sizeof(Front));
    if (frame.front.token != token_ || index_of(frame.front.from) >= static_cast<std::size_t>(ranks_))
      return std::nullopt;
    return frame;
  }

  // One that is dropped leaves no trace, so the peer's true message still finds its place.
  Admission admit(const Frame& frame, Inflow& inflow) const {
    const std::uint32_t ahead = frame.front.sequence - inflow.received;
    if (ahead != 0) return ahead < buffers_ ? Admission::early : Admission::drop;
    const bool greeting = !inflow.greeted;
    if (greeting ? !Contact::decode(frame.greeting()) : !screen_(frame.front.header, frame.payload, ranks_))
      return Admission::drop;
    inflow = {inflow.received + 1, true};
    return greeting ? Admission::greeting : Admission::packet;
  }

 private:
  std::uint64_t token_;
  int ranks_;
  std::uint32_t buffers_;
  Screen screen_;
};

}  // namespace belay::core
