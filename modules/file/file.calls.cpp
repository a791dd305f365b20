// Opening, managing and closing a file, and its pointers.
module;
#include <fcntl.h>
#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
module belay.file.file;
import belay.base.fail;
import belay.comm.constructors;
import belay.file.shared_pointer;
import belay.file.verdict;

namespace belay::core {
namespace {

void check_mode(int mode) {
  using namespace amode;
  const auto reject = [&](std::string_view rule) { fail(ErrorClass::amode, "amode is {}. {}", mode, rule); };
  if (mode < 0 || mode >= 2 * write_only) reject("Join only the MPI_MODE_* flags of files.");
  if (!std::has_single_bit(static_cast<unsigned>(mode & (read_only | read_write | write_only))))
    reject("Give exactly one of MPI_MODE_RDONLY, MPI_MODE_RDWR and MPI_MODE_WRONLY.");
  if ((mode & read_only) != 0 && (mode & (amode::create | exclusive)) != 0)
    reject("MPI_MODE_RDONLY cannot go with MPI_MODE_CREATE or MPI_MODE_EXCL.");
  if ((mode & read_write) != 0 && (mode & sequential) != 0)
    reject("MPI_MODE_RDWR cannot go with MPI_MODE_SEQUENTIAL.");
}

int access_flags(int mode) {
  return (mode & amode::read_only) != 0 ? O_RDONLY : (mode & amode::write_only) != 0 ? O_WRONLY : O_RDWR;
}

int creation_flags(int mode) {
  return (mode & amode::create) == 0 ? 0 : (mode & amode::exclusive) != 0 ? O_CREAT | O_EXCL : O_CREAT;
}

Data counter(Count& value) {
  return {reinterpret_cast<std::byte*>(&value), 1, &predefined_type(Predefined::int64)};
}

}  // namespace

HasErrhandler& null_file() {
  static auto* const holder = [] {
    auto* made = new HasErrhandler;  // calls may come after the destructors of statics
    made->set_errhandler(predefined_errhandler(Reaction::return_code));
    return made;
  }();
  return *holder;
}

void File::on_all(const Step& step, std::int64_t common, std::string_view what) {
  engine_.wait(*turn_);
  Verdict verdict;
  verdict.attempt(step);
  run_collective(engine_, *this, verdict.sharing(rank(), common));
  verdict.raise(what);
}

// Rank 0 takes the step once all have arrived, so it overtakes nobody's earlier call.
void File::on_first(const Step& step, std::int64_t common, std::string_view what) {
  on_all([] {}, common, what);
  on_all([&] {
    if (rank() == 0) step();
  });
}

File::File(const Communicator& parent, std::string_view name, int mode, const Info& given)
    : Context(parent.engine().new_context_id(), parent.group(), parent.rank()),
      engine_(parent.engine()),
      name_(name),
      mode_(mode),
      view_(make<View>(0, byte_type(), byte_type(), "native", true)),
      turn_(engine_.finished()) {
  require_intra(parent);
  set_errhandler(null_file().errhandler());
  take_hints(given);
  ContextId common = id();
  run_collective(engine_, parent, Collective::broadcast(raw_bytes(&common, sizeof common), 0));
  set_id(common);

  const auto open = [&](int flags) {
    disk_.emplace(name_, access_flags(mode) | flags, static_cast<int>(hints_.permissions));
    if ((mode & amode::append) != 0) pointer_ = bytes();
  };
  on_all([&] { check_mode(mode); }, mode, "amode");
  on_all([&] {
    if (rank() == 0) open(creation_flags(mode));
  });
  on_all([&] {
    if (rank() != 0) open(0);
    shared_ = make<SharedPointer>(engine_, *this, pointer_);
  });
  SharedPointer::Card card = shared_->card();
  run_collective(engine_, *this, Collective::broadcast(raw_bytes(&card, sizeof card), 0));
  on_all([&] { shared_->connect(card); });
}

File::~File() {
  if (shared_) shared_->leave();
}

void File::close() {
  const bool doomed = (mode_ & amode::delete_on_close) != 0;
  on_all([] {});
  std::exchange(shared_, nullptr)->close();
  on_all([&] {
    if (!doomed) disk_->sync();
    disk_->close();
  });
  if (!doomed) return;
  on_all([&] {
    if (rank() == 0) disk_->erase();
  });
}

std::string File::describe() const { return text("the file \"{}\"", name_); }

void File::take_hints(const Info& given) {
  hints_.take(given);
  hints_.aggregators = std::min<Bytes>(hints_.aggregators, size());
}

void File::set_view(Bytes displacement, const Datatype& etype, const Datatype& filetype,
                    std::string_view representation) {
  Ref<const View> view;
  on_all([&] { require_no_split(); }, representation == "external32" ? 1 : 0, "datarep");
  on_all([&] {
    if (displacement == current_displacement && (mode_ & amode::sequential) != 0)
      displacement = view_->offset_of(view_->positions(shared_pointer(), 0).first);
    view = make<View>(displacement, etype, filetype, representation, (mode_ & amode::read_only) == 0);
  });
  view_ = std::move(view);
  pointer_ = 0;
  on_all([&] {
    if (rank() == 0) shared_->set(0);
  });
}

void File::set_atomic(bool atomic) {
  on_all([] {}, atomic ? 1 : 0, "the flag");
  atomic_ = atomic;
}

void File::change_size(Bytes size, void (Disk::*change)(Bytes)) {
  const auto step = [&] {
    if (size < 0) fail(ErrorClass::arg, "The size is {}. It must be 0 or more.", size);
    require_allowed(Transfer::write);
    require_random_access();
    (*disk_.*change)(size);
  };
  on_first(step, size, "the size");
}
void File::resize(Bytes size) { change_size(size, &Disk::resize); }
void File::preallocate(Bytes size) { change_size(size, &Disk::preallocate); }

void File::sync() {
  on_all([&] {
    require_no_split();
    disk_->sync();
  });
}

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
