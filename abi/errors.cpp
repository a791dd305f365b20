// Error handlers, classes, codes and strings.
module;
#include <mpi.h>
#include <string>
#include <string_view>
export module belay.abi.errors;
import belay.abi;
import belay.abi.callbacks;
import belay.comm.error_codes;

namespace belay::abi {
using namespace core;

// A handler that calls `function(handle, code)`.
export template <class Function>
Ref<Errhandler> errhandler_that(Kind target, Function function) {
  struct User final : Errhandler {
    User(Kind target, Function function) : Errhandler(Reaction::user, target), function(function) {}
    void call(Handle object, int& code) const override {
      function(object == Handle::none ? null_handle(target()) : object, code);
    }
    Function function;
  };
  return make<User>(target, function);
}

template <class CHandle>
Ref<Errhandler> user_errhandler(void (*function)(CHandle*, int*, ...), Kind target) {
  require("the handler function", reinterpret_cast<void*>(function));
  return errhandler_that(target, [function](Handle object, int& code) {
    auto handle = c_handle<CHandle>(object);
    call_user(function, &handle, &code);
  });
}

export Error raised_by_program(int code) {
  const std::string words = error_codes().knows(code) ? error_codes().string_of(code) : "";
  return {static_cast<ErrorClass>(code), words.empty() ? "The program has raised this error." : words};
}

export template <class Subject>
void call_errhandler(const char* name, const Subject& subject, int code) {
  notify(name, subject, raised_by_program(code));
}

}  // namespace belay::abi

export namespace belay::abi {

Ref<Errhandler> comm_create_errhandler(MPI_Comm_errhandler_function* function) {
  return user_errhandler(function, Kind::comm);
}
Ref<Errhandler> session_create_errhandler(MPI_Session_errhandler_function* function) {
  return user_errhandler(function, Kind::session);
}
Ref<Errhandler> win_create_errhandler(MPI_Win_errhandler_function* function) {
  return user_errhandler(function, Kind::window);
}
Ref<Errhandler> file_create_errhandler(MPI_File_errhandler_function* function) {
  return user_errhandler(function, Kind::file);
}

void errhandler_free(Held<Errhandler> handler) {
  handler.get();
  handler.release();
}

const Errhandler& comm_get_errhandler(const Communicator& comm) { return comm.errhandler(); }
const Errhandler& session_get_errhandler(const Session& session) { return session.errhandler(); }

void comm_set_errhandler(Communicator& comm, const Errhandler& handler) {
  comm.set_errhandler(handler.suited_to(Kind::comm));
}
void session_set_errhandler(Session& session, const Errhandler& handler) {
  session.set_errhandler(handler.suited_to(Kind::session));
}

void comm_call_errhandler(const Communicator& comm, int code) {
  call_errhandler("MPI_Comm_call_errhandler", comm, code);
}
void session_call_errhandler(const Session& session, int code) {
  call_errhandler("MPI_Session_call_errhandler", session, code);
}

int add_error_class() { return error_codes().add_class(); }
int add_error_code(int error_class) { return error_codes().add_code(error_class); }
void add_error_string(int code, std::string_view words) { error_codes().add_string(code, words); }
void remove_error_class(int error_class) { error_codes().remove_class(error_class); }
void remove_error_code(int code) { error_codes().remove_code(code); }
void remove_error_string(int code) { error_codes().remove_string(code); }
int error_class(int code) { return error_codes().class_of(code); }

// A code says only its class, so the details of the latest error follow when it has that code.
std::string error_string(int code) {
  const std::string words = error_codes().string_of(code);
  const std::string details = code <= MPI_ERR_LASTCODE ? last_error_with(code) : "";
  return details.empty() ? words : text("{} (last raised by {})", words, details);
}

}  // namespace belay::abi
