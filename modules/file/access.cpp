// One rank's part in one read or write: its buffer, matched with positions of its view.
module;
#include <algorithm>
#include <cstddef>
#include <optional>
#include <span>
#include <vector>
export module belay.file.access;
export import belay.file.disk;
export import belay.file.view;
import belay.datatype.external;

export namespace belay::core {

using Staging = std::vector<std::byte>;

// The first `size` bytes of `staging`, which grows if it must.
std::span<std::byte> room_in(Staging& staging, Bytes size) {
  if (size > std::ssize(staging)) staging.resize(size);
  return std::span(staging).first(size);
}

// What `data` takes up in a file with this view.
Bytes stored_size(const View& view, const Data& data) {
  return view.external() ? external_size(*data.type, data.count) : data.bytes();
}

class Access {
 public:
  // It starts at etype `start` of the view. Data for external32 is converted whole, in memory of its own.
  Access(Transfer transfer, const View& view, Count start, const Data& data);

  // The buffer's bytes for some of the positions: in place if they are contiguous, and else in `staging`.
  // After a read has filled the front of them, store() puts that where it belongs.
  std::span<std::byte> bytes_for(Range part, Staging& staging) const;
  void store(Bytes position, std::span<const std::byte> bytes) const;

  // Does it without other ranks, and gives the bytes of the file that it moved.
  Bytes run_alone(Disk& disk, bool atomic) const;
  // Converts what was read, and gives the bytes of the buffer that stand for `moved`.
  Bytes finish(Bytes moved);

  const Transfer transfer;
  const Ref<const View> view;
  const Range positions;

 private:
  Bytes move_runs(Disk& disk) const;
  Bytes sift(const Disk& disk) const;

  Data given_;
  Ref<const Datatype> type_;
  Staging converted_;
  Data stream_;  // one of those two
};

}  // namespace belay::core

namespace belay::core {

// It stays in the second-level cache between its two copies, and dwarfs the cost of a system call.
constexpr Bytes staging_limit = 256 * kib;
// A system call costs about as much as copying this many bytes, so closer runs are read with their gaps.
constexpr Bytes sifting_pitch = 4 * kib;

Access::Access(Transfer transfer, const View& view, Count start, const Data& data)
    : transfer(transfer),
      view(view),
      positions(view.positions(start, stored_size(view, data))),
      given_(data),
      type_(*data.type),
      stream_(data) {
  if (!view.external()) return;
  stream_ = raw_bytes(room_in(converted_, positions.size()).data(), positions.size());
  if (transfer == Transfer::write) pack_external(data, converted_);
}

std::span<std::byte> Access::bytes_for(Range part, Staging& staging) const {
  const Bytes skipped = part.first - positions.first;
  if (stream_.contiguous()) return {stream_.first_byte() + skipped, static_cast<std::size_t>(part.size())};
  const auto bytes = room_in(staging, part.size());
  if (transfer == Transfer::write) stream_.pack(skipped, bytes);
  return bytes;
}

void Access::store(Bytes position, std::span<const std::byte> bytes) const {
  if (!stream_.contiguous()) stream_.unpack(position - positions.first, bytes);
}

Bytes Access::run_alone(Disk& disk, bool atomic) const {
  if (positions.empty()) return 0;
  std::optional<Disk::Claim> claim;
  if (atomic) {
    const Range span = view->span_of(positions);
    claim.emplace(disk, transfer, span.first, span.end);
  }
  const bool close_runs = transfer == Transfer::read && view->ascending(positions) &&
                          view->grain_of(positions).pitch <= sifting_pitch;
  return close_runs ? sift(disk) : move_runs(disk);
}

// A system call for each run. A write never covers a gap, whose bytes another rank may be writing.
Bytes Access::move_runs(Disk& disk) const {
  Staging staging;
  for (Range rest = positions; !rest.empty();) {
    const Bytes size = stream_.contiguous() ? rest.size() : std::min(rest.size(), staging_limit);
    const Range part{rest.first, rest.first + size};
    const auto bytes = bytes_for(part, staging);
    Bytes done = 0;
    view->for_each_run(part, [&](Run run) {
      const auto piece = bytes.subspan(done, run.size);
      if (transfer == Transfer::write) disk.write(run.displacement, piece);
      const Bytes moved = transfer == Transfer::write ? run.size : disk.read(run.displacement, piece);
      done += moved;
      return moved == run.size;
    });
    if (transfer == Transfer::read) store(part.first, bytes.first(done));
    if (done < size) return part.first + done - positions.first;
    rest.first = part.end;
  }
  return positions.size();
}

Bytes Access::sift(const Disk& disk) const {
  Staging copy;
  Staging staging;
  const Bytes end = view->span_of(positions).end;
  Range rest = positions;
  while (!rest.empty()) {
    const Bytes offset = view->offset_of(rest.first);
    const Bytes read = disk.read(offset, room_in(copy, std::min(end - offset, staging_limit)));
    if (read == 0) break;
    const Range part = view->part_in(rest, {offset, offset + read});
    const auto bytes = bytes_for(part, staging);
    view->extract(copy.data(), offset, part.first, bytes);
    store(part.first, bytes);
    rest.first = part.end;
  }
  return rest.first - positions.first;
}

Bytes Access::finish(Bytes moved) {
  if (!view->external() || moved == 0) return moved;
  const Data whole{given_.base, moved / external_size(*type_, 1), type_.get()};
  if (transfer == Transfer::read)
    unpack_external(whole, std::span(converted_).first(stored_size(*view, whole)));
  return whole.bytes();
}

}  // namespace belay::core
