// Sending an accepted message without packets of data.
module;
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
module belay.message.sender;

namespace belay::core {

// If both buffers are shared, each rank copies half. The one whose buffer comes first in the host's file
// takes the first half, whichever way the message goes. Buffers that are used again then stay in the same
// caches.
bool Sender::copy_directly(Send& send, Terms terms, bool placed) {
  const std::span<const std::byte> source = run_of(send.data_, send.size_);
  const bool shared = send.memory_ && !source.empty() && send.memory_->holds(source);
  if (!shared && !placed) return false;
  Run mine{0, placed ? send.size_ : 0};
  if (shared) {
    const Location start{static_cast<std::uint64_t>(send.memory_->file_offset(source.data()))};
    Run theirs{0, send.size_};
    if (placed) {
      const Bytes half = send.size_ / 2 / cache_line * cache_line;
      mine = {0, half};
      theirs = {half, send.size_ - half};
      if (start.address > terms.place.address) std::swap(mine, theirs);
    }
    const Location place{(start + theirs.displacement).address,
                         static_cast<std::uint64_t>(theirs.displacement)};
    peers_.tell(send.peer_, header_of(Packet::fetch, terms.transfer), {lend(send), theirs.size, place});
  }
  if (placed) {
    visit_shared(
        *heap_.host(), terms.place + mine.displacement, mine.size,
        [&](Bytes done, std::span<std::byte> part) { send.data_.pack(mine.displacement + done, part); });
    peers_.tell(send.peer_, header_of(Packet::placed, terms.transfer), {.size = mine.size});
  }
  if (!shared) send.end_task();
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
  if (!send.data_.contiguous() || heap_.fabric() == nullptr) return false;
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
  if (const Ref<Send> send = answered(peer, loan, true)) send->end_task();
}

}  // namespace belay::core
