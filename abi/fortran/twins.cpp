// The procedures that take a callback or an attribute, as Fortran means them. The generator gives each a
// second entry point, in which an attribute or an extra state is the address of the caller's integer.
module;
#include <mpi.h>
#include <cstdint>
#include <optional>
export module belay.abi.fortran.twins;
export import belay.abi.keyvals;
export import belay.abi.windows;
import belay.abi.attributes;
import belay.abi.callbacks;
import belay.abi.errors;
import belay.abi.generalised;
import belay.abi.handles;
import belay.abi.operations;

namespace belay::abi {

// A Fortran subroutine, which takes everything by reference, whatever its type in C's prototype was.
class Subroutine {
 public:
  template <class Function>
  Subroutine(Function* function) : address_(reinterpret_cast<void (*)()>(function)) {}

  template <class... Args>
  void operator()(Args*... args) const {
    reinterpret_cast<void (*)(Args*...)>(address_)(args...);
  }
  // Passes a last argument `ierror`, and gives its value.
  int code(auto*... args) const {
    int error = MPI_SUCCESS;
    (*this)(args..., &error);
    return error;
  }

 private:
  void (*address_)();
};

int integer_of(Handle handle) { return to_integer(c_handle<void*>(handle)); }

// `Value` is MPI_Aint, or int in the calls of MPI 1.
template <class Value>
Attribute from_fortran(const void* variable) {
  using enum Attribute::Form;
  return {*static_cast<const Value*>(variable),
          sizeof(Value) == sizeof(int) ? integer : address_sized_integer};
}

// Fortran sees an attribute that C has set as its address.
template <class Value>
bool to_fortran(const Attribute* attribute, void* variable) {
  if (attribute != nullptr) *static_cast<Value*>(variable) = static_cast<Value>(attribute->value);
  return attribute != nullptr;
}

template <class Owner, class Value>
class FortranKeyval final : public NumberedKeyval {
 public:
  FortranKeyval(Subroutine copy, Subroutine erase, const void* state)
      : NumberedKeyval(Owner::kind), copy_(copy), delete_(erase), state_(*static_cast<const Value*>(state)) {}

 private:
  std::optional<Attribute> on_copy(const Object& owner, Attribute attribute) override {
    Value copied = 0;
    int flag = 0;
    run(owner, "attribute's copy callback", [&](int handle, int key) {
      auto value = static_cast<Value>(attribute.value);
      return copy_.code(&handle, &key, &state_, &value, &copied, &flag);
    });
    if (flag == 0) return std::nullopt;
    return copied == static_cast<Value>(attribute.value) ? attribute : from_fortran<Value>(&copied);
  }

  void on_delete(const Object& owner, Attribute attribute) override {
    run(owner, "attribute's delete callback", [&](int handle, int key) {
      auto value = static_cast<Value>(attribute.value);
      return delete_.code(&handle, &key, &value, &state_);
    });
  }

  void run(const Object& owner, const char* words, auto callback) const {
    const Registry::Revival revived(registry(), static_cast<const Owner&>(owner));
    check_callback(call_user(callback, integer_of(revived.handle()), number()), words);
  }

  Subroutine copy_, delete_;
  Value state_;
};

Ref<Errhandler> fortran_errhandler(Subroutine function, Kind target) {
  return errhandler_that(target, [function](Handle object, int& code) {
    int handle = integer_of(object);
    call_user(function, &handle, &code);
  });
}

template <class Length>
Ref<Reduction> fortran_reduction(Subroutine function, bool commutative) {
  return reduction_that<Length>(commutative, [function](void* in, void* inout, Length length, Handle type) {
    int handle = integer_of(type);
    function(in, inout, &length, &handle);
  });
}

}  // namespace belay::abi

export namespace belay::abi::twin {

int keyval_create(Subroutine copy, Subroutine erase, const void* state) {
  return NumberedKeyval::publish(make<FortranKeyval<Communicator, int>>(copy, erase, state));
}
void attr_put(const Communicator& comm, int key, const void* value) {
  set_attribute(comm, key, from_fortran<int>(value));
}
bool attr_get(const Communicator& comm, int key, void* value) {
  return to_fortran<int>(find_comm_attribute(comm, key), value);
}

int comm_create_keyval(Subroutine copy, Subroutine erase, const void* state) {
  return NumberedKeyval::publish(make<FortranKeyval<Communicator, MPI_Aint>>(copy, erase, state));
}
void comm_set_attr(const Communicator& comm, int key, const void* value) {
  set_attribute(comm, key, from_fortran<MPI_Aint>(value));
}
bool comm_get_attr(const Communicator& comm, int key, void* value) {
  return to_fortran<MPI_Aint>(find_comm_attribute(comm, key), value);
}

int type_create_keyval(Subroutine copy, Subroutine erase, const void* state) {
  return NumberedKeyval::publish(make<FortranKeyval<Datatype, MPI_Aint>>(copy, erase, state));
}
void type_set_attr(const Datatype& type, int key, const void* value) {
  set_attribute(type, key, from_fortran<MPI_Aint>(value));
}
bool type_get_attr(const Datatype& type, int key, void* value) {
  return to_fortran<MPI_Aint>(find_attribute(type, key), value);
}

int win_create_keyval(Subroutine copy, Subroutine erase, const void* state) {
  return NumberedKeyval::publish(make<FortranKeyval<Window, MPI_Aint>>(copy, erase, state));
}
void win_set_attr(const Window& window, int key, const void* value) {
  set_attribute(window, key, from_fortran<MPI_Aint>(value));
}
bool win_get_attr(Window& window, int key, void* value) {
  return to_fortran<MPI_Aint>(find_window_attribute(window, key), value);
}

Ref<Errhandler> comm_create_errhandler(Subroutine handler) { return fortran_errhandler(handler, Kind::comm); }
Ref<Errhandler> file_create_errhandler(Subroutine handler) { return fortran_errhandler(handler, Kind::file); }
Ref<Errhandler> win_create_errhandler(Subroutine handler) {
  return fortran_errhandler(handler, Kind::window);
}
Ref<Errhandler> session_create_errhandler(Subroutine handler) {
  return fortran_errhandler(handler, Kind::session);
}

template <class Length>
Ref<Reduction> op_create(void (*function)(void*, void*, Length*, MPI_Datatype*), bool commutative) {
  return fortran_reduction<Length>(function, commutative);
}

// Programs count on the callbacks getting their own variable, and not a copy of it.
Ref<Request> grequest_start(Subroutine query, Subroutine free, Subroutine cancel, const void* state) {
  const auto cancelling = [=](bool complete) {
    const int logical = complete ? 1 : 0;
    return cancel.code(state, &logical);
  };
  return make<Generalised>(
      Generalised::Callbacks{[=](MPI_Status* status) { return query.code(state, status); },
                             [=] { return free.code(state); }, cancelling});
}

}  // namespace belay::abi::twin
