// Sharing out the host's file, and reaching the parts of other ranks.
module;
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>
#include <algorithm>
#include <atomic>
#include <bit>
#include <cerrno>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <utility>
module belay.transport.shm.host;
import belay.base.fail;

namespace belay::core {
namespace {

// Views take only addresses and page tables, so they are large, and few are ever made again.
constexpr Bytes view_size = 64 * mib;
constexpr std::size_t most_views = 256;

}  // namespace

void Host::check_file_size(Bytes size) {
  if (rlimit limit{}; ::getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < static_cast<rlim_t>(size)) {
    fail(ErrorClass::no_mem,
         "Shared memory needs a sparse file of {} KiB, which `ulimit -f` forbids. Raise it.", size / kib);
  }
}

std::span<std::byte> Host::view(Bytes offset, Bytes size) {
  const Bytes skipped = offset % view_size;
  auto found = views_.find(offset - skipped);
  if (found == views_.end()) {
    if (views_.size() == most_views) views_.clear();
    found = views_.emplace(offset - skipped, Mapping(file_, offset - skipped, view_size)).first;
  }
  return found->second.bytes().subspan(skipped, std::min(size, view_size - skipped));
}

// Offsets cost nothing, so they come in powers of two, which are easy to use again.
SharedRange::SharedRange(std::shared_ptr<Host> host, Bytes size) {
  SharedRange taken;
  taken.size_ = static_cast<Bytes>(std::bit_ceil(static_cast<std::uint64_t>(size)));
  if (const auto spare = host->spare_ranges_.extract(taken.size_)) {
    taken.offset_ = spare.mapped();
  } else {
    taken.offset_ =
        host->ledger_offset_ + mapping_unit + host->ledger_.as<std::atomic<Bytes>>()->fetch_add(taken.size_);
  }
  taken.host_ = std::move(host);
  Host::check_file_size(taken.offset_ + size);
  // In steps, since a signal undoes the whole of a call, and a profiler's timer would undo every long one.
  constexpr Bytes step = 2 * mib;
  for (Bytes done = 0; done < size;) {
    if (::fallocate(taken.host_->file_.number(), 0, taken.offset_ + done, std::min(step, size - done)) == 0) {
      done += step;
    } else if (errno != EINTR) {
      fail_system(text("commit {} bytes of memory", size));
    }
  }
  *this = std::move(taken);
}

SharedRange::~SharedRange() {
  if (!host_ || host_->process_id_ != ::getpid()) return;  // a forked child must not free its parent's memory
  ::fallocate(host_->file_.number(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset_, size_);
  host_->spare_ranges_.emplace(size_, offset_);
}

}  // namespace belay::core
