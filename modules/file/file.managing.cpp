// Opening and closing a file, and the collective calls that change it as a whole.
module;
#include <fcntl.h>
#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <typeinfo>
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

}  // namespace belay::core
