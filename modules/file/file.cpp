// A file that the members of a group have opened together. Callers hold the lock, and have checked the
// counts and datatypes of their buffers. A collective call that fails on one rank fails on all.
module;
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
export module belay.file.file;
export import belay.comm.communicator;
export import belay.file.access;
export import belay.file.hints;
import belay.file.shared_pointer;

export namespace belay::core {

// The values of these two are those of the standard ABI.
namespace amode {
inline constexpr int append = 1, create = 2, delete_on_close = 4, exclusive = 8, read_only = 16,
                     read_write = 32, sequential = 64, unique_open = 128, write_only = 256;
}
enum class Whence : int { current = 401, end, set };

inline constexpr Bytes current_displacement = -1;

// Where an access starts.
struct Start {
  enum Pointer { none, own, shared } pointer = none;
  Count offset = 0;            // in etypes, if it uses no pointer
  const View* view = nullptr;  // then this may stand in for the file's own
};

// The handler of MPI_FILE_NULL, which new files inherit.
HasErrhandler& null_file();

class File final : public Context, public HasErrhandler {
 public:
  static constexpr Kind kind = Kind::file;

  // Collective.
  File(const Communicator& parent, std::string_view name, int mode, const Info& given);
  // Waits for nothing, and neither flushes nor deletes the file.
  ~File() override;
  // Collective. Afterwards it can only be destroyed, even if this fails.
  void close();
  // Raises an error while a split collective is active.
  void require_no_split() const;

  [[nodiscard]] Engine& engine() const { return engine_; }
  [[nodiscard]] std::string describe() const override;
  [[nodiscard]] int mode() const { return mode_; }
  [[nodiscard]] const View& view() const { return *view_; }
  [[nodiscard]] bool atomic() const { return atomic_; }
  [[nodiscard]] Bytes bytes() const { return disk_->size(); }
  [[nodiscard]] Ref<Info> hints() const { return hints_.in_use(name_); }
  void take_hints(const Info& given);

  // Runs `step` after the collective accesses in flight, and raises any rank's error on all of them.
  // They must agree on `common`, which `what` names.
  using Step = std::function<void()>;
  void on_all(const Step& step, std::int64_t common = 0, std::string_view what = {});

  // These are collective too.
  void set_view(Bytes displacement, const Datatype& etype, const Datatype& filetype,
                std::string_view representation);
  void set_atomic(bool atomic);
  void resize(Bytes size);
  void preallocate(Bytes size);
  void sync();
  void seek_shared(Count offset, Whence whence);

  // Pointers count etypes.
  void seek(Count offset, Whence whence);
  [[nodiscard]] Count pointer() const;
  Count shared_pointer() { return shared_->add(0); }

  // An access moves its pointer by all that it asks for. The status has the bytes of `data` that it moved.
  Status access(Transfer transfer, Start start, const Data& data);
  // With the shared pointer, the ranks' data lies in rank order, and starting waits for the other ranks.
  Ref<Request> start_access_all(Transfer transfer, Start start, const Data& data);
  Status access_all(Transfer transfer, Start start, const Data& data);

  // A split collective does all its work when it begins, as the standard allows.
  void begin_split(Transfer transfer, Start start, const Data& data);
  Status end_split(Transfer transfer, Start::Pointer pointer);

 private:
  class Together;
  struct Split {
    Transfer transfer;
    Start::Pointer pointer;
    Status status;
  };

  void on_first(const Step& step, std::int64_t common, std::string_view what);
  void change_size(Bytes size, void (Disk::*change)(Bytes));

  [[nodiscard]] const View& view_for(Start start) const {
    return start.view != nullptr ? *start.view : *view_;
  }
  void require_allowed(Transfer transfer) const;
  void require_random_access() const;
  // Checks an access, moves its pointer, and gives the etype at which it starts.
  Count claim(Transfer transfer, Start start, const Data& data);
  // Tells the engine's witness, if it has one.
  void show(Transfer transfer, const Data& data) const;
  Count claim_in_rank_order(Transfer transfer, const Data& data);
  [[nodiscard]] Count sought(Count from, Count offset, Whence whence) const;

  Engine& engine_;
  std::string name_;
  int mode_;
  FileHints hints_;
  std::optional<Disk> disk_;
  Ref<const View> view_;
  bool atomic_ = false;
  Count pointer_ = 0;
  Ref<SharedPointer> shared_;  // null once it is closed
  Ref<Request> turn_;          // done when the last collective access is
  std::optional<Split> split_;
};

}  // namespace belay::core
