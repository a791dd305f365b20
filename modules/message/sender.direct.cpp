// Sending an accepted message without packets of data.
module;
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
module belay.message.sender;

namespace belay::core {

// If both buffers are shared, the receiver copies the first half while this rank copies the second.
bool Sender::copy_directly(Send& send, Terms terms, bool placed) {
  const std::span<const std::byte> source = run_of(send.data_, send.size_);
  const bool shared = send.memory_ && !source.empty() && send.memory_->holds(source);
  if (!shared && !placed) return false;
  const Bytes fetched = !shared ? 0 : placed ? send.size_ / 2 / cache_line * cache_line : send.size_;
  if (fetched > 0) {
    const Location place{static_cast<std::uint64_t>(send.memory_->file_offset(source.data()))};
    peers_.tell(send.peer_, header_of(Packet::fetch, terms.transfer), {lend(send), fetched, place});
  }
  if (const Bytes rest = send.size_ - fetched; rest > 0) {
    visit_shared(*heap_.host(), terms.place + fetched, rest,
                 [&](Bytes done, std::span<std::byte> part) { send.data_.pack(fetched + done, part); });
    peers_.tell(send.peer_, header_of(Packet::placed, terms.transfer), {.size = rest});
  }
  if (fetched == 0) send.complete();
  return true;
}

bool Sender::write_directly(Send& send, Terms terms) {
  struct Write final : RemoteWrite {
    Write(Sender& sender, Send& send)
        : RemoteWrite(sender.peers_, send.peer_, *sender.heap_.fabric()), sender(sender), send(send) {}
    void written() override { sender.on_returned(send.peer_, send.offer_); }
    Sender& sender;
    Send& send;
  };
  if (!send.data_.contiguous()) return false;
  lend(send);
  send.write_ = std::make_unique<Write>(*this, send);
  send.write_->start(run_of(send.data_, send.size_), send.memory_.get(), terms.place,
                     static_cast<std::uint32_t>(terms.transfer));
  return true;
}

std::uint64_t Sender::lend(Send& send) {
  send.lent_ = true;
  return send.offer_ = offers_.add(send);
}

void Sender::on_returned(Peer& peer, std::uint64_t loan) {
  if (const Ref<Send> send = answered(peer, loan)) send->complete();
}

}  // namespace belay::core
