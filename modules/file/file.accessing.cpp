// Where a read or write starts: the checks of the file's mode, and its two pointers.
module;
#include <cstddef>
#include <optional>
#include <string>
#include <typeinfo>
#include <utility>
module belay.file.file;
import belay.base.fail;
import belay.collective.collective;
import belay.file.shared_pointer;

namespace belay::core {
namespace {

Data counter(Count& value) {
  return {reinterpret_cast<std::byte*>(&value), 1, &predefined_type(Predefined::int64)};
}

}  // namespace

void File::require_allowed(Transfer transfer) const {
  if (transfer == Transfer::write && (mode_ & amode::read_only) != 0)
    fail(ErrorClass::read_only, "Cannot change {}, which has MPI_MODE_RDONLY. Open it with MPI_MODE_RDWR.",
         describe());
  if (transfer == Transfer::read && (mode_ & amode::write_only) != 0)
    fail(ErrorClass::access, "Cannot read {}, which has MPI_MODE_WRONLY. Open it with MPI_MODE_RDWR.",
         describe());
}

void File::require_random_access() const {
  if ((mode_ & amode::sequential) != 0) {
    fail(ErrorClass::unsupported_operation,
         "With MPI_MODE_SEQUENTIAL, {} allows only the _shared and _ordered reads and writes.", describe());
  }
}

Count File::sought(Count from, Count offset, Whence whence) const {
  require_random_access();
  if (whence != Whence::set && whence != Whence::current && whence != Whence::end) {
    fail(ErrorClass::arg, "whence is {}. It must be MPI_SEEK_SET, MPI_SEEK_CUR or MPI_SEEK_END.",
         static_cast<int>(whence));
  }
  if (whence != Whence::current) from = whence == Whence::set ? 0 : view_->etypes_before(bytes());
  Count target = 0;
  if (__builtin_add_overflow(from, offset, &target) || target < 0)
    fail(ErrorClass::arg, "Moving by {} from etype {} leaves the view. Check the offset.", offset, from);
  return target;
}

void File::seek(Count offset, Whence whence) { pointer_ = sought(pointer_, offset, whence); }

void File::seek_shared(Count offset, Whence whence) {
  on_first([&] { shared_->set(sought(shared_pointer(), offset, whence)); }, offset, "the offset");
}

Count File::pointer() const {
  require_random_access();
  return pointer_;
}

Count File::claim(Transfer transfer, Start start, const Data& data) {
  require_allowed(transfer);
  if (start.pointer != Start::shared) require_random_access();
  if (start.pointer == Start::none) return start.offset;
  const Count from = start.pointer == Start::own ? pointer_ : 0;
  const Count etypes = view_->positions(from, stored_size(*view_, data)).size() / view_->unit();
  return start.pointer == Start::own ? std::exchange(pointer_, from + etypes) : shared_->add(etypes);
}

Count File::claim_in_rank_order(Transfer transfer, const Data& data) {
  Count etypes = 0;
  on_all([&] {
    require_allowed(transfer);
    etypes = view_->positions(0, stored_size(*view_, data)).size() / view_->unit();
  });
  // The last rank learns the total, and moves the pointer for all.
  Count through = 0;
  run_collective(engine_, *this,
                 Collective::scan(&etypes, counter(through), predefined_reduction(Operator::sum)));
  Count base = rank() == size() - 1 ? shared_->add(through) : 0;
  run_collective(engine_, *this, Collective::broadcast(counter(base), size() - 1));
  return base + through - etypes;
}

void File::show(Transfer transfer, const Data& data) const {
  if (Witness* witness = engine_.witness())
    witness->accessed(
        *this, transfer == Transfer::write ? Traffic{.out = data.bytes()} : Traffic{.in = data.bytes()});
}

Status File::access(Transfer transfer, Start start, const Data& data) {
  show(transfer, data);
  Access access(transfer, view_for(start), claim(transfer, start, data), data);
  return {.bytes = access.buffer_bytes(access.run_alone(*disk_, atomic_))};
}

Status File::access_all(Transfer transfer, Start start, const Data& data) {
  const Ref<Request> request = start_access_all(transfer, start, data);
  engine_.wait(*request);
  request->raise_error();
  return request->status();
}

void File::require_no_split() const {
  if (split_)
    fail(ErrorClass::io, "A split collective is active on {}. Make its _end call first.", describe());
}

void File::begin_split(Transfer transfer, Start start, const Data& data) {
  require_no_split();
  split_ = Split{transfer, start.pointer, access_all(transfer, start, data)};
}

Status File::end_split(Transfer transfer, Start::Pointer pointer) {
  if (!split_ || split_->transfer != transfer || split_->pointer != pointer)
    fail(ErrorClass::io, "No such split collective is active on {}. Make the matching _begin call first.",
         describe());
  return std::exchange(split_, std::nullopt)->status;
}

}  // namespace belay::core
