// The state of this process, which the C, Fortran and C++ faces share. Everything but `lock` is used
// with the lock held.
module;
#include <memory>
#include <optional>
#include <string_view>
export module belay.comm.runtime;
export import belay.comm.communicator;
export import belay.registry.registry;
import belay.check.checker;

export namespace belay::core {

class Runtime {
 public:
  // The values of the standard ABI.
  static constexpr Handle world_handle{257};
  static constexpr Handle self_handle{258};
  static constexpr Handle empty_group_handle{265};

  Runtime();

  Lock lock;
  Registry registry;

  // Null unless the world or a session is open.
  [[nodiscard]] Engine* engine() const { return in_use_; }
  // Raises an error that says whether the call is too early or too late.
  Engine& running_engine() const {
    if (in_use_ == nullptr) [[unlikely]]
      refuse();
    return *in_use_;
  }
  // Each face brackets a user's call with these two. While nothing watches calls, `enter` costs what
  // running_engine() does. `leave` may come without it.
  Engine& enter(const char* call) {
    if (unwatched_ == nullptr) [[unlikely]]
      return enter_watched(call);
    unwatched_->set_call(call);
    return *unwatched_;
  }
  void leave(const char* call) noexcept {
    if (watched_) [[unlikely]]
      leave_watched(call);
  }
  // Whether `enter` will take its long way, where alone there can be a checker.
  [[nodiscard]] bool watched() const { return unwatched_ == nullptr; }
  // Null without --check.
  [[nodiscard]] Checker* checker() const { return checker_.get(); }
  // Whether an engine has ever started.
  [[nodiscard]] bool started() const { return rank_.has_value(); }
  // These two exist with the engine. They have their handles only while the world is open.
  [[nodiscard]] Communicator& world() const { return *world_; }
  [[nodiscard]] Communicator& self() const { return *self_; }

  // For MPI_Init and belay::run, which may nest. Every rank calls them.
  void open_world();
  // The last one deletes the attributes of self and then of world, and waits for all ranks. If a
  // delete callback fails, the world stays open.
  void close_world();
  [[nodiscard]] bool world_open() const { return worlds_ > 0; }
  [[nodiscard]] bool world_ever_opened() const { return world_thread_ != nullptr; }
  [[nodiscard]] bool world_opened_by_this_thread() const;

  // Ranks need not agree on how their sessions overlap, so none can tell whether a peer will open
  // another. From the first session on, the engine therefore stays until the process exits.
  void open_session();
  void close_session();
  [[nodiscard]] bool has_sessions() const { return sessions_ > 0; }

  // Prints "belay: rank 1: CALL: CAUSE" and the indented message, and ends the job with `code`.
  [[noreturn]] void die(std::string_view call, std::string_view cause, std::string_view message, int code);

 private:
  [[noreturn, gnu::cold]] void refuse() const;
  [[gnu::cold, gnu::noinline]] Engine& enter_watched(const char* call);
  [[gnu::cold, gnu::noinline]] void leave_watched(const char* call) noexcept;
  void use(Engine* engine);
  void start();
  void release_if_unused();
  void keep_until_exit();
  void finish();
  static void finish_at_exit();

  Engine* in_use_ = nullptr;
  Engine* unwatched_ = nullptr;  // the same, unless `watched_`
  bool watched_ = false;
  std::unique_ptr<Engine> engine_;
  std::unique_ptr<Checker> checker_;
  Ref<Communicator> world_;
  Ref<Communicator> self_;
  int worlds_ = 0;
  int sessions_ = 0;
  bool changing_ = false;  // a thread is starting or finishing the engine, and may let go of the lock
  const void* world_thread_ = nullptr;
  int keeper_ = 0;  // the id of the process that must finish the engine at exit
  bool exiting_ = false;
  std::optional<Rank> rank_;  // known from the first start on
};

}  // namespace belay::core

namespace belay::core {

// Never destroyed, since exit handlers and other threads may still call MPI.
union Immortal {
  Immortal() : runtime() {}
  ~Immortal() {}
  Runtime runtime;
};
[[gnu::visibility("hidden")]] Immortal the_one;  // hidden, so that code addresses it directly

export inline Runtime& runtime() { return the_one.runtime; }

}  // namespace belay::core
