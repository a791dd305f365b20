// Attributes of communicators and datatypes.
module;
#include <mpi.h>
#include <array>
#include <limits>
#include <optional>
#include <tuple>
export module belay.abi.attributes;
export import belay.abi.keyvals;
import belay.comm.error_codes;

namespace belay::abi {

// Every communicator has them, since a session has no MPI_COMM_WORLD to ask.
std::optional<int> predefined_value(int key) {
  switch (key) {
    case MPI_TAG_UB: return std::numeric_limits<Tag>::max();
    case MPI_IO: return MPI_ANY_SOURCE;
    case MPI_HOST: return MPI_PROC_NULL;
    case MPI_WTIME_IS_GLOBAL: return 0;
    case MPI_APPNUM:
      return engine().place().application >= 0 ? std::optional(engine().place().application) : std::nullopt;
    case MPI_LASTUSEDCODE: return error_codes().last_used();
    case MPI_UNIVERSE_SIZE: return engine().place().universe;
    default: return std::nullopt;
  }
}

}  // namespace belay::abi

export namespace belay::abi {

const Attribute* find_comm_attribute(const Communicator& comm, int key) {
  const std::optional<int> value = predefined_value(key);
  if (!value) return find_attribute(comm, key);
  // Users keep the address, and other threads may be reading it.
  static std::array<Attribute, MPI_UNIVERSE_SIZE - MPI_TAG_UB + 1> predefined;
  Attribute& kept = predefined[key - MPI_TAG_UB];
  kept.form = Attribute::Form::integer;
  if (kept.value != *value) kept.value = *value;
  return &kept;
}

int comm_create_keyval(MPI_Comm_copy_attr_function* copy, MPI_Comm_delete_attr_function* erase, void* state) {
  return NumberedKeyval::publish(make<CKeyval<Communicator, MPI_Comm>>(copy, erase, state));
}
int comm_free_keyval(int key) { return free_keyval(key, Kind::comm); }
Found comm_get_attr(const Communicator& comm, int key) { return found_by_c(find_comm_attribute(comm, key)); }
void comm_set_attr(const Communicator& comm, int key, void* value) {
  set_attribute(comm, key, from_c(value));
}
void comm_delete_attr(const Communicator& comm, int key) { delete_attribute(comm, key); }

int type_create_keyval(MPI_Type_copy_attr_function* copy, MPI_Type_delete_attr_function* erase, void* state) {
  return NumberedKeyval::publish(make<CKeyval<Datatype, MPI_Datatype>>(copy, erase, state));
}
int type_free_keyval(int key) { return free_keyval(key, Kind::datatype); }
Found type_get_attr(const Datatype& type, int key) { return found_by_c(find_attribute(type, key)); }
void type_set_attr(const Datatype& type, int key, void* value) { set_attribute(type, key, from_c(value)); }
void type_delete_attr(const Datatype& type, int key) { delete_attribute(type, key); }

}  // namespace belay::abi
