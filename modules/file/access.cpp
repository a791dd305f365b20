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
  // It starts at etype `start` of the view.
  Access(Transfer transfer, const View& view, Count start, const Data& data);

  // The file's bytes for some of the positions: in the buffer itself if they can be, and else in `staging`.
  // After a read has filled the front of them, store() puts that where it belongs. Parts come in order.
  std::span<std::byte> bytes_for(Range part, Staging& staging);
  void store(Bytes position, std::span<const std::byte> bytes);

  // Does it without other ranks, and gives the bytes of the file that it moved.
  Bytes run_alone(Disk& disk, bool atomic);
  // At the end, the bytes of the buffer that stand for all that were `moved`.
  [[nodiscard]] Bytes buffer_bytes(Bytes moved) const;

  const Transfer transfer;
  const Ref<const View> view;
  const Range positions;

 private:
  [[nodiscard]] bool in_place() const { return !external_ && data_.contiguous(); }
  Bytes move_runs(Disk& disk);
  Bytes sift(const Disk& disk);

  Data data_;
  Ref<const Datatype> type_;
  std::optional<ExternalStream> external_;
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
      data_(data),
      type_(*data.type) {
  if (!view.external()) return;
  if (transfer == Transfer::write)
    require_convertible(data);  // so that a bad value leaves the file as it was
  external_.emplace(data);
}

std::span<std::byte> Access::bytes_for(Range part, Staging& staging) {
  const Bytes skipped = part.first - positions.first;
  if (in_place()) return {data_.first_byte() + skipped, static_cast<std::size_t>(part.size())};
  const auto bytes = room_in(staging, part.size());
  if (transfer == Transfer::write) external_ ? external_->pack(bytes) : data_.pack(skipped, bytes);
  return bytes;
}

void Access::store(Bytes position, std::span<const std::byte> bytes) {
  if (!in_place()) external_ ? external_->unpack(bytes) : data_.unpack(position - positions.first, bytes);
}

Bytes Access::run_alone(Disk& disk, bool atomic) {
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
Bytes Access::move_runs(Disk& disk) {
  Staging staging;
  for (Range rest = positions; !rest.empty();) {
    const Bytes size = in_place() ? rest.size() : std::min(rest.size(), staging_limit);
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

Bytes Access::sift(const Disk& disk) {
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

Bytes Access::buffer_bytes(Bytes moved) const { return external_ ? external_->converted() : moved; }

}  // namespace belay::core
