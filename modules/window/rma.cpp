// Accesses that libfabric carries out, without the target's software: its writes, reads and atomics.
module;
#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <memory>
#include <span>
export module belay.window.rma;
export import belay.window.channel;
export import belay.window.update;

namespace belay::core {

// Data with gaps is packed in pieces of this size.
constexpr Bytes largest_staging = 256 * kib;

// One operation of the provider.
class Transfer final : public Flight, public Operation {
 public:
  Transfer(Channel& channel, Rank target)
      : Flight(channel, target), fabric_(*channel.engine().heap().fabric()) {}

  std::span<std::byte> stage(Bytes size) {
    staging_ = std::make_unique_for_overwrite<std::byte[]>(size);
    const std::span bytes(staging_.get(), size);
    region = fabric_.register_room(bytes);
    return bytes;
  }

  // Uses the caller's own memory.
  std::span<std::byte> borrow(std::span<std::byte> bytes, bool changed) {
    block_ = channel_->engine().heap().holder_of(bytes.data());
    region = block_ && block_->holds(bytes) ? Ref(*block_->region())
             : changed                      ? fabric_.register_room(bytes)
                                            : fabric_.register_local(bytes);
    return bytes;
  }

  // Has `bytes` unpacked into `result` at the end.
  void deliver(std::span<const std::byte> bytes, const Data& result, Bytes offset) {
    fetched_ = bytes;
    result_ = result;
    offset_ = offset;
    type_ = *result.type;
    block_ = channel_->engine().heap().holder_of(result.base);
  }

  // `attempt` gives false while the provider has no room.
  template <class Attempt>
  void issue(Joined* whole, Attempt attempt) {
    channel_->engine().wait_until([&] { return attempt(fabric_, channel_->group().process(target_)); });
    take_off(whole);
  }

  Ref<Region> region;

 private:
  void completed(Bytes /*size*/) override {
    region = nullptr;
    result_.unpack(offset_, fetched_);
    land();
  }

  Endpoint& fabric_;
  std::unique_ptr<std::byte[]> staging_;
  std::span<const std::byte> fetched_;
  Data result_;
  Bytes offset_ = 0;
  Ref<const Datatype> type_;
  Ref<Block> block_;
};

// Gives `move` a Transfer for each piece of `size` bytes of `local`, with its memory and its offset.
template <class Move>
void in_transfers(Channel& channel, Rank target, const Data& local, Bytes size, bool changed, Move move) {
  const Bytes limit = channel.engine().heap().fabric()->largest_transfer();
  const Bytes most = local.contiguous() ? limit : std::min(limit, largest_staging);
  for (Bytes done = 0; done < size; done += most) {
    channel.make_room(target);
    const auto transfer = make<Transfer>(channel, target);
    const Bytes length = std::min(most, size - done);
    move(*transfer,
         local.contiguous() ? transfer->borrow(std::span(local.first_byte() + done, length), changed)
                            : transfer->stage(length),
         done);
  }
}

// For these two, the remote data is one run, which starts at `place`.
export void write_by_rma(Channel& channel, const Data& from, const Remote& to, Location place) {
  in_transfers(channel, to.rank, from, from.bytes(), false, [&](Transfer& transfer, auto bytes, Bytes done) {
    if (!from.contiguous()) from.pack(done, bytes);
    transfer.issue(to.whole, [&](Endpoint& fabric, Process peer) {
      return fabric.put(peer, bytes, transfer.region.get(), place + done, transfer);
    });
  });
}

export void read_by_rma(Channel& channel, const Data& into, const Remote& from, Location place) {
  in_transfers(channel, from.rank, into, from.data.bytes(), true,
               [&](Transfer& transfer, auto bytes, Bytes done) {
                 if (!into.contiguous()) transfer.deliver(bytes, into, done);
                 transfer.issue(from.whole, [&](Endpoint& fabric, Process peer) {
                   return fabric.get(peer, bytes, transfer.region.get(), place + done, transfer);
                 });
               });
}

// Providers may reorder atomics, so one waits for any earlier one on the same bytes.
void update_run(Channel& channel, const Update& update, Bytes offset, const Remote& at, Footprint run,
                Location window) {
  channel.make_room(at.rank);
  const auto transfer = make<Transfer>(channel, at.rank);
  transfer->claim = run;
  const std::span staging = transfer->stage(3 * run.size);
  const std::span operand = staging.first(run.size);
  const std::span expected = staging.subspan(run.size, run.size);
  const std::span result = staging.last(run.size);
  if (update.changes()) update.operand.pack(offset, operand);
  if (update.expected != nullptr) std::memcpy(expected.data(), update.expected, run.size);
  if (update.fetches()) transfer->deliver(result, update.result, offset);
  const Predefined type = at.data.type->basic();
  const Atomic atomic{type,
                      update.reduction->id(),
                      run.size / predefined_type(type).size(),
                      operand.data(),
                      update.expected != nullptr ? expected.data() : nullptr,
                      result.data()};
  const auto overlaps = [&](const Flight& other) {
    return other.claim.first < run.first + run.size && run.first < other.claim.first + other.claim.size;
  };
  transfer->issue(at.whole, [&](Endpoint& fabric, Process peer) {
    channel.engine().wait_until([&] { return channel.flights_to(at.rank).find(overlaps) == nullptr; });
    return fabric.update(peer, atomic, transfer->region.get(), window + run.first, *transfer);
  });
}

// The provider has atomics for the basic type. `window` is the start of the target's memory.
export void update_by_rma(Channel& channel, const Update& update, Bytes size, const Remote& at,
                          Location window) {
  const Predefined type = at.data.type->basic();
  const Bytes most = channel.engine().heap().fabric()->largest_atomic(type) * predefined_type(type).size();
  std::array<Run, 1> room;
  for (Bytes done = 0; done < size;) {
    const Run run = at.data.runs(done, room).front();
    const Bytes length = std::min({run.size, most, size - done});
    update_run(channel, update, done, at, {at.displacement + run.displacement, length}, window);
    done += length;
  }
}

}  // namespace belay::core
