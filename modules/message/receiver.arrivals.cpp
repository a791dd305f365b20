// Messages that come before their receive, or in several packets.
module;
#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
module belay.message.receiver;
import belay.base.copy;
import belay.base.fail;

namespace belay::core {

[[clang::always_inline]] Arrival::Arrival(Peer& peer, const Header& header, Bytes size, Stage stage)
    : peer(peer),
      signature(Signature{header.signature}),
      stage(stage),
      number(peer.messages_received),
      expected(size) {
  envelope = {header.subject, header.source, header.tag};
  status = status_of(header, size);
}

static_assert(sizeof(Arrival) <= 4 * cache_line);

[[clang::always_inline]] Arrival::~Arrival() { drop_buffer(); }

void Arrival::make_buffer() {
  const bool small = status.bytes <= std::ssize(small_buffer);
  buffer = small ? small_buffer.data() : static_cast<std::byte*>(take_block(status.bytes));
}

void Arrival::drop_buffer() {
  if (buffer != nullptr && buffer != small_buffer.data()) return_block(buffer, status.bytes);
  buffer = nullptr;
}

bool Arrival::take(std::span<const std::byte> bytes) {
  bytes = bytes.first(std::min<std::size_t>(bytes.size(), expected - received));
  if (receive) {
    receive->store(received, bytes);
  } else if (!bytes.empty()) {
    move_bytes(buffer + received, bytes.data(), bytes.size());
  }
  return count(std::ssize(bytes));
}

bool Arrival::count(Bytes size) {
  received += std::clamp<Bytes>(size, 0, expected - received);
  if (received == expected && receive) receive->complete();
  return received == expected;
}

void Receiver::cancel_posted() {
  while (Posted* receive = posted_.oldest()) static_cast<Receive*>(receive)->cancel();
}

Receiver::~Receiver() {
  while (Unexpected* message = unexpected_.find_if([](const Unexpected&) { return true; }))
    withdraw(*message);
}

Ref<Arrival> Receiver::withdraw(Unexpected& message) {
  unexpected_.remove(message);
  return Ref<Arrival>::adopt(static_cast<Arrival*>(&message));
}

std::string Receiver::describe_unmatched(const Context* context) const {
  const auto oldest_of = [this](bool users_only) {
    return static_cast<const Arrival*>(unexpected_.find_if([=](const Unexpected& message) {
      return !users_only || !of_collective(static_cast<const Arrival&>(message).status.call);
    }));
  };
  const Arrival* oldest = oldest_of(true);
  if (oldest == nullptr) oldest = oldest_of(false);
  if (oldest == nullptr) return "";
  const std::uint64_t channel = oldest->envelope.channel;
  const bool here =
      context != nullptr && channel >> lane_bits == channel_of(*context, Lane::user) >> lane_bits;
  const std::string sender =
      here ? text("rank {}", oldest->status.source) : text("world rank {}", world_rank(oldest->peer.process));
  const std::string deed = of_collective(oldest->status.call) ? "began a collective call"
                                                              : text("sent tag {}", oldest->status.tag);
  return text(" (unmatched: {} {}{})", sender, deed,
              here || context == nullptr ? "" : " on another communicator");
}

Ref<Message> Receiver::claim(Envelope pattern) {
  Unexpected* message = unexpected_.find(pattern);
  return message == nullptr ? nullptr : withdraw(*message);
}

Ref<Request> Receiver::receive_claimed(Message& message, const Data& data) {
  auto& arrival = static_cast<Arrival&>(message);
  const Address from{.rank = message.status.source, .tag = message.status.tag, .call = message.status.call};
  Ref<Receive> receive = prepare(*message.context, from, data);
  deliver(arrival, *receive);
  return receive;
}

void Receiver::deliver_waiting(Unexpected& message, Receive& receive) {
  const Ref<Arrival> arrival = withdraw(message);
  if (arrival->stage != Arrival::Stage::eager || arrival->received != arrival->expected)
    return deliver(*arrival, receive);
  receive.take_whole(arrival->status, arrival->signature, arrival->buffer, check_types_);
  refund(*arrival);
}

void Receiver::deliver(Arrival& arrival, Receive& receive) {
  receive.match(arrival.status, arrival.signature, check_types_);
  receive.store(0, {arrival.buffer, static_cast<std::size_t>(arrival.received)});
  arrival.drop_buffer();
  arrival.receive = receive;
  refund(arrival);
  if (std::exchange(arrival.stage, Arrival::Stage::matched) == Arrival::Stage::offered)
    accept(arrival, receive.wanted());
  if (arrival.received == arrival.expected) receive.complete();
}

[[clang::always_inline]] void Receiver::refund(const Arrival& arrival) {
  if (arrival.stage == Arrival::Stage::eager) {
    peers_.repay(arrival.peer, cost_of(arrival.status.bytes));
  } else if (arrival.stage == Arrival::Stage::borrowed) {
    budget_ += cost_of(arrival.status.bytes);
    accept_loose_offers();
  }
}

void Receiver::accept(Arrival& arrival, Bytes size) {
  arrival.Link<Loose>::unlink();
  arrival.expected = size;
  const std::optional<Location> place = expose(arrival);
  if (place) arrival.receive->lend();
  const Terms terms{size > 0 ? transfers_.add(arrival) : 0, size, place.value_or(Location{})};
  peers_.tell(arrival.peer, header_of(place ? Packet::accept_at : Packet::accept, arrival.offer), terms);
}

void Receiver::accept_loose_offers() {
  while (!loose_offers_.empty() && cost_of(loose_offers_.first()->status.bytes) <= budget_) {
    Arrival& arrival = *loose_offers_.first();
    arrival.make_buffer();
    arrival.stage = Arrival::Stage::borrowed;
    budget_ -= cost_of(arrival.status.bytes);
    accept(arrival, arrival.status.bytes);
  }
}

void Receiver::hold_eager(Peer& peer, const Header& header, std::span<const std::byte> bytes,
                          Receive* receive) {
  const Ref<Arrival> arrival = make<Arrival>(peer, header, Bytes{header.size}, Arrival::Stage::eager);
  if (receive != nullptr) {
    deliver(*arrival, *receive);
  } else {
    arrival->make_buffer();
    arrival->retain();
    unexpected_.push(*arrival);
  }
  if (!arrival->take(bytes)) peer.arriving = arrival;
}

bool Receiver::on_eager_rest(Peer& peer, std::span<const std::byte> bytes) {
  auto* arrival = static_cast<Arrival*>(peer.arriving.get());
  if (arrival == nullptr || !arrival->take(bytes)) return true;
  const bool served = static_cast<bool>(arrival->receive);
  peer.arriving = nullptr;
  return !served || !posted_.empty();
}

void Receiver::on_offer(Peer& peer, const Header& header, Terms terms) {
  ++peer.messages_received;
  Ref<Arrival> arrival = make<Arrival>(peer, header, terms.size, Arrival::Stage::offered);
  arrival->offer = terms.transfer;
  if (const Ref<Receive> receive = take_posted(header)) {
    deliver(*arrival, *receive);
    return;
  }
  if (static_cast<Packet>(header.kind) == Packet::loose_offer) loose_offers_.push(*arrival);
  unexpected_.push(*arrival.detach());
  accept_loose_offers();
}

void Receiver::on_data(Peer& peer, std::uint64_t transfer, std::span<const std::byte> bytes) {
  Arrival* arrival = transfers_.find(transfer);
  if (arrival != nullptr && &arrival->peer == &peer && arrival->take(bytes)) transfers_.remove(transfer);
}

// A message that has been matched or claimed is past recall. The data of one that was accepted early may
// still come, and ends with its buffer.
void Receiver::on_recall(Peer& peer, std::uint64_t number, Terms terms) {
  Unexpected* found = unexpected_.find_if([&](const Unexpected& message) {
    const auto& arrival = static_cast<const Arrival&>(message);
    return &arrival.peer == &peer && arrival.number == number;
  });
  std::uint64_t open_offer = 0;
  if (found != nullptr) {
    const Ref<Arrival> arrival = withdraw(*found);
    if (arrival->stage == Arrival::Stage::offered) open_offer = arrival->offer;
    refund(*arrival);
  }
  peers_.tell(peer, header_of(Packet::recalled, open_offer),
              {.transfer = terms.transfer, .size = found != nullptr ? 1 : 0});
}

}  // namespace belay::core
