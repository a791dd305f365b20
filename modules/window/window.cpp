// A window: memory that each member of a group opens to the others. Callers hold the lock, and have
// checked the counts and datatypes of their own buffers. The window checks ranks, ranges and epochs.
//
// An access takes the first path that can carry it:
//   the CPU      where the target's memory is mapped here            (belay.window.update)
//   libfabric    to one run of bytes, and for the atomics it has     (belay.window.rma)
//   software     for the rest                                        (belay.window.courier and .server)
module;
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>
export module belay.window.window;
export import belay.comm.communicator;
export import belay.window.courier;
export import belay.window.exposure;

export namespace belay::core {

// The values are those of the standard ABI.
enum class Flavour { created = 311, allocated, dynamic, shared };

struct WindowPlan {
  Flavour flavour;
  Bytes size = 0;
  Bytes unit = 1;                // of displacements into this rank's memory
  std::byte* base = nullptr;     // of a created one
  Ref<Object> owner;             // of that memory, if it has one; kept until no peer can reach it
  Bytes alignment = cache_line;  // of memory that the window allocates
  bool contiguous = true;        // in a shared one, each rank's memory follows the last one's
};

// `count` elements of `type`, from `displacement` units into the memory of `rank`, which may be proc_null.
struct Place {
  Rank rank;
  Bytes displacement;
  Count count;
  const Datatype* type;
};

class Window final : public Context, public HasErrhandler {
 public:
  static constexpr Kind kind = Kind::window;

  // Collective. If it fails on one rank, it fails on all.
  Window(const Communicator& parent, const WindowPlan& plan);
  // Waits for nothing. Unless the window was freed, its memory stays exposed until all ranks have let go.
  ~Window() override;
  // Collective. Afterwards it can only be destroyed.
  void free();
  // Raises the error that free() would, for an epoch that is still open.
  void check_freeable() const;
  // For an owner that unwinds: ends this rank's epochs. It waits for the progress of targets, never for their
  // calls.
  void abandon() noexcept;

  [[nodiscard]] Engine& engine() const { return engine_; }
  [[nodiscard]] Flavour flavour() const { return flavour_; }
  // Whether this rank has an epoch from a lock.
  [[nodiscard]] bool passive() const { return epoch_ == Epoch::locks || epoch_ == Epoch::all_locked; }
  [[nodiscard]] std::string describe() const override;
  // Raises MPI_ERR_GROUP for a member that is not in the window.
  [[nodiscard]] std::vector<Rank> ranks_of(const Group& members) const;

  struct Part {
    std::byte* base;
    Bytes size;
    Bytes unit;
  };
  [[nodiscard]] Part own_part() const;
  // Its size is 0 unless this rank can load and store there. proc_null means the first that is not empty.
  Part shared_part(Rank rank);
  // Whether an access to `rank` is complete when it returns.
  bool immediate(Rank rank) { return rank == proc_null || memory_of(target_at(rank)) != nullptr; }

  // For a dynamic window.
  void attach(std::span<std::byte> bytes);
  void detach(const void* base);

  // An access is complete after the next flush or the end of its epoch, or once `whole` is, if there is one.
  // The caller seals that.
  void put(const Data& from, const Place& to, Joined* whole = nullptr);
  void get(const Data& into, const Place& from, Joined* whole = nullptr);
  void update(const Update& update, const Place& at, Joined* whole = nullptr);

  // `last` starts no new epoch.
  void fence(bool last = false);

  // `unchecked` is MPI_MODE_NOCHECK: the program has ruled out what the call would wait for.
  void post(const Group& origins, bool unchecked = false);
  void start(const Group& targets, bool unchecked = false);
  void complete();
  void wait();
  bool test();

  void lock(Rank target, LockMode mode, bool unchecked = false);
  void unlock(Rank target);
  void lock_all(bool unchecked = false);
  void unlock_all();
  void flush(Rank target);
  void flush_all();
  void sync();

  // A place for belay.comm.attributes.
  [[nodiscard]] Ref<Object>& attributes() const { return attributes_; }

  std::string name;
  // These may be null.
  Ref<const Info> hints;
  Ref<Object> predefined_attributes;
  Ref<Object> audit;  // under --check

 private:
  // What each rank tells the others when the window is made.
  struct Card {
    Bytes size = 0;
    Bytes unit = 1;
    Bytes file_offset = -1;  // in its host's file; -1 for private memory
    Bytes file_offset_of_locks = 0;
    Location location;
    ContextId channel{};
    ContextId parting{};
    std::int64_t error = 0;
  };

  struct Target {
    Card card;
    // These two are null until first used, and where the CPU cannot reach them.
    std::byte* base = nullptr;
    Locks* locks = nullptr;
    bool mappable = false;
    bool open = false;  // by MPI_Win_lock, or by MPI_Win_start once the target has posted
    std::optional<LockMode> held;
    Ref<Request> post;  // that MPI_Win_start has not yet seen
  };

  enum class Epoch : std::uint8_t { none, fence, started, locks, all_locked };
  class Farewell;

  // window.life.cpp
  void expose(const Communicator& parent, const WindowPlan& plan);
  template <class Prepare>
  void exchange_cards(const Communicator& parent, Card card, Prepare prepare);
  std::byte* map(Bytes file_offset, Bytes size);
  // Null unless the CPU can reach it.
  std::byte* memory_of(Target& target);
  Locks& locks_of(Target& target);
  [[nodiscard]] Ref<Context> parting() const;

  // window.access.cpp
  Target& target_at(Rank rank);
  // The usual access: one run of mapped memory, in range and in its epoch. Null for any other.
  [[nodiscard]] std::byte* plain_memory(const Place& place) const;
  [[gnu::noinline]] void put_any(const Data& from, const Place& to, Joined* whole);
  [[gnu::noinline]] void get_any(const Data& into, const Place& from, Joined* whole);
  [[gnu::noinline]] void update_any(const Update& update, const Place& at, Joined* whole);
  // Checks an access, and gives its displacement in bytes.
  Bytes admit(const Place& place);
  void check_match(const Data& from, const Data& to) const;
  void check_update(const Update& update, const Data& target) const;
  // The remote data, if the CPU can reach it.
  std::optional<Data> mapped(const Remote& remote);
  // What libfabric knows the remote data by, if it should carry the access.
  std::optional<Location> registered(const Remote& remote);

  // window.epochs.cpp
  [[noreturn, gnu::cold]] void reject_epoch(std::string_view remedy) const;
  void require_no_epoch() const;
  void require_passive() const;
  void enter(Epoch epoch);
  [[gnu::noinline]] void await_epoch(Rank rank);
  void acquire(Rank rank, LockMode mode);
  void close(Rank rank);
  void end_access();
  void serve_others();

  Engine& engine_;
  Flavour flavour_;
  Epoch epoch_ = Epoch::none;
  bool open_to_all_ = false;
  bool locks_shared_ = false;  // every rank can map every rank's locks; otherwise servers keep them
  bool provider_atomics_ = false;
  unsigned calls_ = 0;
  int locked_ = 0;  // targets, by MPI_Win_lock
  std::vector<Target> targets_;
  std::vector<Rank> started_;
  Ref<Request> completions_;  // of the origins, while this rank has posted
  std::vector<Mapping> mappings_;
  Ref<Channel> channel_;
  Ref<Exposure> exposure_;
  Ref<Object> server_;  // null if the CPU can do everything
  std::optional<Courier> courier_;
  mutable Ref<Object> attributes_;
};

}  // namespace belay::core
