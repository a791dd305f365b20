// Receiving an accepted message without packets of data.
module;
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
module belay.message.receiver;
import belay.base.error;

namespace belay::core {
namespace {

// Over a network, one write to a buffer on the side beats a few packets. A reduction cuts its vectors into
// segments, so there are few such buffers, and short ones.
bool worth_staging(const Arrival& arrival) {
  return !arrival.peer.near && arrival.receive->folding() && arrival.status.bytes <= 4 * mib;
}

}  // namespace

std::optional<Location> Receiver::expose(Arrival& arrival) {
  if (!arrival.receive || arrival.expected < smallest_direct) return std::nullopt;
  if (worth_staging(arrival)) arrival.make_buffer();
  const std::span<std::byte> room =
      arrival.buffer != nullptr ? std::span(arrival.buffer, arrival.expected) : arrival.receive->plain_room();
  const Block* holder = arrival.receive->memory();
  const bool registered = holder != nullptr && holder->holds(room);
  if (room.empty()) return std::nullopt;
  if (arrival.peer.near) {
    if (!registered) return std::nullopt;
    return Location{static_cast<std::uint64_t>(holder->file_offset(room.data()))};
  }
  if (heap_.fabric() == nullptr) return std::nullopt;
  try {
    arrival.region =
        registered ? *holder->region() : heap_.fabric()->register_memory(room, Endpoint::Access::remote);
  } catch (const Error&) {  // a card may refuse to pin more, and packets still work
    return std::nullopt;
  }
  return arrival.region->location_of(room.data());
}

void Receiver::on_fetch(Peer& peer, std::uint64_t transfer, Terms terms) {
  const Arrival* arrival = transfers_.find(transfer);
  const auto offset = static_cast<Bytes>(terms.place.key);
  visit_shared(*heap_.host(), terms.place, terms.size, [&](Bytes done, std::span<std::byte> part) {
    if (!arrival->receive) return on_data(peer, transfer, part);  // accepted early, and so fetched whole
    arrival->receive->store(offset + done, part);
    on_placed(transfer, std::ssize(part));
  });
  peers_.tell(peer, header_of(Packet::fetched, terms.transfer));
}

void Receiver::on_placed(std::uint64_t transfer, Bytes size) {
  Arrival* arrival = transfers_.find(transfer);
  if (arrival == nullptr || !arrival->receive) return;
  if (arrival->buffer != nullptr && size >= arrival->expected - arrival->received)
    arrival->receive->store(0, std::span(arrival->buffer, arrival->expected));
  if (!arrival->count(size)) return;
  arrival->region = nullptr;
  transfers_.remove(transfer);
}

void Receiver::on_notice(std::uint32_t notice) {
  const std::uint64_t transfer = transfers_.number_ending_in(notice);
  const Arrival* arrival = transfers_.find(transfer);
  if (arrival != nullptr && arrival->region) on_placed(transfer, heap_.fabric()->largest_transfer());
}

}  // namespace belay::core
