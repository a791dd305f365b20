// Choosing and running the handler of an error.
module;
#include <cxxabi.h>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <new>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
module belay.abi.boundary;
import belay.base.fail;
import belay.file.file;
import belay.window.window;

namespace belay::abi {
using namespace core;
namespace {

struct Blamed : Error {
  Blamed(const Error& error, const Context& context) : Error(error), context(context) {}
  Ref<const Context> context;
};

struct Remembered {
  int code = 0;
  std::string words;
};

Remembered& last_error() {
  static auto* const last = new Remembered;  // calls may come after the destructors of statics
  return *last;
}

int code_of(const Error& error) { return static_cast<int>(error.error_class()); }

struct Caught {
  Error error;
  Ref<const Context> context;
};

// Raising an error takes a little memory too.
void end_if_no_memory_is_left() {
  void* volatile room = std::malloc(4 * kib);
  const bool left = room != nullptr;
  std::free(room);
  if (left) return;
  std::fputs(
      "belay: MPI_ERR_NO_MEM\n  No memory is left, even for an error handler. Raise the memory limit.\n",
      stderr);
  std::_Exit(static_cast<int>(ErrorClass::no_mem));
}

Caught caught() {
  constexpr auto no_memory = "There is not enough memory. Check the sizes given, or raise the memory limit.";
  try {
    throw;
  } catch (const Blamed& blamed) {
    return {blamed, blamed.context};
  } catch (const Error& error) {
    return {error};
  } catch (const std::bad_alloc&) {
    end_if_no_memory_is_left();
    return {{ErrorClass::no_mem, no_memory}};
  } catch (const std::length_error&) {
    return {{ErrorClass::no_mem, no_memory}};
  } catch (const std::exception& exception) {
    return {{ErrorClass::other, text("The call was ended by an exception: {}", exception.what())}};
  } catch (const __cxxabiv1::__forced_unwind&) {
    throw;  // the thread is being cancelled, which must not be stopped
  } catch (...) {
    return {
        {ErrorClass::other, "A callback threw an exception. Callbacks must return an error code instead."}};
  }
}

// The standard gives an error with no object to MPI_COMM_SELF, and to the initial handler where that
// does not exist. Until MPI 4 it went to MPI_COMM_WORLD, and many programs still set only that handler.
int notify_default(const char* name, const Error& error) {
  if (!runtime().world_open())
    return react(name, predefined_errhandler(Reaction::fatal), Handle::none, error);
  const bool older_rule = !runtime().self().errhandler_was_set() && !engine().settings().check;
  return notify(name, older_rule ? runtime().world() : runtime().self(), error);
}

template <class Subject>
int blame(const char* name, const Subject* subject, const Caught& failure) {
  const auto& [error, context] = failure;
  if (const auto* comm = dynamic_cast<const Communicator*>(context.get())) return notify(name, *comm, error);
  if (const auto* window = dynamic_cast<const Window*>(context.get())) return notify(name, *window, error);
  if (const auto* file = dynamic_cast<const File*>(context.get())) return notify(name, *file, error);
  if (subject != nullptr) return notify(name, *subject, error);
  if (std::is_same_v<Subject, File> && runtime().engine() != nullptr)
    return react(name, null_file().errhandler(), Handle::none, error);
  return notify_default(name, error);
}

}  // namespace

void raise_on(const Context* context, const Error& error) {
  if (context != nullptr) throw Blamed(error, *context);
  throw error;
}

void check_callback(int code, std::string_view callback) {
  if (code != 0) fail(static_cast<ErrorClass>(code), "The {} returned the error code {}.", callback, code);
}

std::string last_error_with(int code) { return last_error().code == code ? last_error().words : ""; }

int react(const char* name, const Errhandler& handler, Handle object, const Error& error) {
  int code = code_of(error);
  last_error() = {code, text("{}: {}", name, error.what())};
  const Ref<const Errhandler> kept = handler;  // the user's function may replace it
  if (handler.reaction() == Reaction::user) {
    handler.call(object, code);
  } else if (handler.reaction() != Reaction::return_code) {
    const std::string_view known = name_of(error.error_class());
    runtime().die(name, known.empty() ? text("error code {}", code) : std::string(known), error.what(), code);
  }
  // A refused call is as if it had not been made, so other ranks may be waiting for it.
  if (Engine* running = runtime().engine(); running != nullptr && !name_of(error.error_class()).empty())
    running->vigil().remark = text(" (earlier, {} returned {} here)", name, name_of(error.error_class()));
  return code;
}

int blame_nobody(const char* name) { return blame_comm(name, nullptr); }

int blame_handler(const char* name, const void* errhandler) {
  const auto* handler = registry().find<Errhandler>(handle_of(errhandler));
  if (handler == nullptr) return blame_nobody(name);
  return react(name, *handler, Handle::none, caught().error);
}

int blame_comm(const char* name, const void* comm) {
  return blame(name, registry().find<Communicator>(handle_of(comm)), caught());
}

int blame_session(const char* name, const void* session) {
  return blame(name, registry().find<Session>(handle_of(session)), caught());
}

int blame_win(const char* name, const void* window) {
  return blame(name, registry().find<Window>(handle_of(window)), caught());
}

int blame_file(const char* name, const void* file) {
  return blame(name, registry().find<File>(handle_of(file)), caught());
}

int code_only() {
  constexpr int tool_memory = 1005;   // MPI_T_ERR_MEMORY
  constexpr int tool_invalid = 1006;  // MPI_T_ERR_INVALID
  const Error error = caught().error;
  if (error.error_class() > ErrorClass::abi) return code_of(error);
  return error.error_class() == ErrorClass::no_mem ? tool_memory : tool_invalid;
}

int unsupported(const char* name, const void* comm) {
  const Call call(name);
  const Error error(ErrorClass::unsupported_operation,
                    "Belay does not implement this procedure. Its manual lists all such in docs/missing.md.");
  return blame(name, registry().find<Communicator>(handle_of(comm)), {error});
}

}  // namespace belay::abi
