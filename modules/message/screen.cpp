// Which packets from the network make sense. The protocols use a packet's fields only after this, and check
// for themselves that a transfer which it names is in progress with its sender.
module;
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
export module belay.message.screen;
export import belay.message.protocol;
export import belay.transport.transport;

namespace belay::core {

// Far above any machine's memory, and low enough that sums cannot overflow.
constexpr Bytes longest_message = Bytes{1} << 56;

export bool well_formed(const Header& header, std::span<const std::byte> payload, int ranks) {
  const bool envelope = header.source >= 0 && header.source < ranks && header.tag != any_tag;
  const auto terms_within = [&](Bytes most) {
    Terms terms;
    if (payload.size() != sizeof terms) return false;
    std::memcpy(&terms, payload.data(), sizeof terms);
    return terms.size >= 0 && terms.size <= most;
  };
  switch (static_cast<Packet>(header.kind)) {
    case Packet::eager: return envelope && header.size <= eager_limit && payload.size() <= header.size;
    case Packet::offer: return envelope && terms_within(longest_message);
    case Packet::loose_offer: return envelope && terms_within(eager_limit);
    case Packet::accept:
    case Packet::accept_at: return terms_within(longest_message);
    case Packet::eager_rest:
    case Packet::data: return !payload.empty();
    case Packet::credit: return header.subject <= UINT32_MAX;
    case Packet::recall:
    case Packet::recalled: return terms_within(1);
    case Packet::placed:
    case Packet::fetch:
    case Packet::fetched: return false;  // these are about shared memory
  }
  return false;
}

}  // namespace belay::core
