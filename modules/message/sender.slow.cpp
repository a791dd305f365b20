// Messages that take more than one packet, or must wait for room or for their receiver.
module;
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <span>
#include <string>
#include <utility>
module belay.message.sender;
import belay.base.fail;

namespace belay::core {
namespace {

// The receiver is idle while the first packet is packed. Data that is spread thinly packs slowly, since each
// few bytes cost a cache line, so smaller packets repay their own cost.
Bytes piece_size(const Peer& peer, const Data& data) {
  const bool thin = peer.near && std::abs(data.type->extent()) / 8 >= data.type->size();
  return thin ? round_up(peer.packet_size / 2, cache_line) : peer.packet_size;
}

Packet kind_of(const Header& header) { return static_cast<Packet>(header.kind); }
void set_kind(Header& header, Packet kind) { header.kind = static_cast<std::uint8_t>(kind); }

}  // namespace

void Sent::cancel() {
  if (number_ == 0) return;
  if (tasks_++ == 0) restart();
  sender_.peers_.tell(peer_, header_of(Packet::recall, std::exchange(number_, 0)),
                      {.transfer = sender_.recalls_.add(*this)});
}

std::string Sent::describe() const {
  return text("world rank {} to answer MPI_Cancel", world_rank(peer_.process));
}

Send::Send(Sender& sender, Peer& peer, const Context& context, const Header& header, const Data& data,
           Rank to)
    : Sent(sender, peer, &context, 1),
      header_(header),
      data_(data),
      type_(*data.type),
      memory_(sender.heap_.holder_of(data.base)),
      size_(data.bytes()),
      to_(to),
      tag_(header.tag) {}

bool Send::offering() const {
  return kind_of(header_) == Packet::offer || kind_of(header_) == Packet::loose_offer;
}

bool Send::advance(Peer& peer) {
  if (offering()) return peer.send(header_, Terms{.transfer = offer_, .size = size_});
  do {
    const Bytes size = std::min(size_ - sent_, piece_size(peer, data_));
    if (!peer.send(header_, Payload{.data = &data_, .offset = sent_, .size = size})) return false;
    sent_ += size;
    if (kind_of(header_) == Packet::eager) set_kind(header_, Packet::eager_rest);
  } while (sent_ < size_);
  return true;
}

void Send::dequeued() {
  if (!offering()) end_task();
  release();
}

bool Send::let_go() {
  if (done() || copy_) return true;
  if (lent_) return false;
  const auto size = static_cast<std::size_t>(size_);
  copy_ = std::make_unique_for_overwrite<std::byte[]>(size);
  data_.pack(sent_, std::span(copy_.get(), size).subspan(sent_));
  data_ = raw_bytes(copy_.get(), size_);
  return true;
}

std::string Send::describe() const {
  if (of_collective(header_.call)) return text("rank {} to do its part on {}", to_, context()->describe());
  return text("rank {} to receive {} bytes with tag {} on {}", to_, size_, tag_, context()->describe());
}

Request* Sender::send_longer(Peer& peer, const Context& context, const Data& data, Address to,
                             SendMode mode) {
  const Header header = header_for(context, data, to);
  const Bytes size = data.bytes();
  count(peer, size);
  const bool small = mode != SendMode::synchronous && size <= eager_limit;
  if (small && size <= peer.packet_size && may_go_at_once(peer, size) &&
      peer.send(header, Payload{.data = &data, .size = size})) {
    return gone(peer, size, mode).detach();
  }
  Ref<Send> send = make<Send>(*this, peer, context, header, data, to.rank);
  if (small && cost_of(send->size_) <= peer.credit) {
    peer.credit -= cost_of(send->size_);
  } else {
    set_kind(send->header_, small ? Packet::loose_offer : Packet::offer);
    send->offer_ = offers_.add(*send);
  }
  send->retain();
  peers_.enqueue(peer, peer.ordered, *send);
  return send->done() && mode == SendMode::standard ? nullptr : send.detach();
}

Ref<Send> Sender::answered(const Peer& peer, std::uint64_t offer, bool lent) {
  const Send* send = offers_.find(offer);
  return send != nullptr && &send->peer_ == &peer && !send->linked() && send->lent_ == lent
             ? offers_.remove(offer)
             : nullptr;
}

void Sender::on_accept(Peer& peer, std::uint64_t offer, Terms terms, bool placed) {
  Ref<Send> send = answered(peer, offer);
  if (!send) return;
  send->size_ = std::clamp<Bytes>(terms.size, 0, send->size_);
  if (send->size_ == 0) {
    send->end_task();
    return;
  }
  if (peer.near ? send->size_ >= smallest_direct && copy_directly(*send, terms, placed)
                : placed && write_directly(*send, terms))
    return;
  send->header_ = header_of(Packet::data, terms.transfer);
  peers_.enqueue(peer, peer.bulk, *send.detach());
}

void Sender::on_recalled(Peer& peer, std::uint64_t offer, Terms terms) {
  const Sent* asked = recalls_.find(terms.transfer);
  if (asked == nullptr || &asked->peer_ != &peer) return;
  if (const Ref<Send> send = answered(peer, offer)) send->end_task();
  const Ref<Sent> sent = recalls_.remove(terms.transfer);
  sent->status_.cancelled = terms.size != 0;
  sent->end_task();
}

}  // namespace belay::core
