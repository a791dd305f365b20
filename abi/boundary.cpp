// The boundary of every C and Fortran call: it holds the lock, and gives errors to the right handler.
module;
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
export module belay.abi.boundary;
export import belay.comm.runtime;
export import belay.comm.session;

export namespace belay::abi {

inline core::Registry& registry() { return core::runtime().registry; }
// For any procedure but an @anytime one.
inline core::Engine& engine() { return *core::runtime().engine(); }

// The second is only for when the first is true.
inline bool runtime_checks() { return core::runtime().checker() != nullptr; }
inline auto& checker() { return *core::runtime().checker(); }

inline core::Handle handle_of(const void* c_handle) {
  return core::Handle{reinterpret_cast<std::uintptr_t>(c_handle)};
}
template <class CHandle>
CHandle c_handle(core::Handle handle) {
  return reinterpret_cast<CHandle>(static_cast<std::uintptr_t>(handle));
}

// Raises `error` on the handler of `context`, which may be null, whatever the call's arguments are.
[[noreturn]] void raise_on(const core::Context* context, const Error& error);
// Raises any code but MPI_SUCCESS that a user's `callback`, such as "delete callback", has returned.
void check_callback(int code, std::string_view callback);

// The last error that a call has raised, in full, if it had this code. Otherwise empty.
std::string last_error_with(int code);

class Call {
 public:
  explicit Call(const char* name) : name_(name) { core::runtime().lock.lock(); }
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  [[clang::always_inline]] ~Call() {  // so that the name stays a constant
    core::runtime().leave(name_);
    core::runtime().lock.unlock();
  }

  // True under --check.
  [[gnu::always_inline]] inline bool require_engine() const {
    const bool watched = core::runtime().watched();
    core::runtime().enter(name_);
    return watched && runtime_checks();
  }

 private:
  const char* name_;
};

// Runs `handler` for an error of the call `name`. `object` is Handle::none when there is none.
// Gives the code that the call returns, which a user's handler may have changed.
int react(const char* name, const core::Errhandler& handler, core::Handle object, const Error& error);

// The rest is for the `catch (...)` of an entry point. Each returns the code of the exception in flight.
[[gnu::cold]] int blame_nobody(const char* name);
[[gnu::cold]] int blame_handler(const char* name, const void* errhandler);
[[gnu::cold]] int blame_comm(const char* name, const void* comm);
[[gnu::cold]] int blame_session(const char* name, const void* session);
[[gnu::cold]] int blame_win(const char* name, const void* window);
// Without a live `file`, it is the handler of MPI_FILE_NULL.
[[gnu::cold]] int blame_file(const char* name, const void* file);
// For the tool interface, which calls no handler and has codes of its own.
[[gnu::cold]] int code_only();

// The whole of a procedure that is not implemented. `comm` may be null.
[[gnu::cold]] int unsupported(const char* name, const void* comm);

// Runs the handler of `subject`, which the user may have freed.
template <class Subject>
int notify(const char* name, const Subject& subject, const Error& error) {
  const core::Registry::Revival revived(registry(), subject);
  return react(name, subject.errhandler(), revived.handle(), error);
}

}  // namespace belay::abi
