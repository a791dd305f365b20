// The parts of the kinds that need not be fast.
module;
#include <mpi.h>
#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
module belay.abi.kinds;
import belay.base.fail;
import belay.comm.surroundings;

namespace belay::abi {
using namespace core;

void reject_negative(ErrorClass error_class, const char* name, std::int64_t value) {
  const bool wildcard = error_class == ErrorClass::tag && value == MPI_ANY_TAG;
  fail(error_class, "{} is {}. It must be 0 or more.", name,
       wildcard ? "MPI_ANY_TAG, which only a receive can use" : text("{}", value));
}

void reject_rank(ErrorClass error_class, const char* name, int rank, const Communicator& comm) {
  const std::string given = rank == MPI_ANY_SOURCE  ? "-1 (MPI_ANY_SOURCE)"
                            : rank == MPI_PROC_NULL ? "MPI_PROC_NULL"
                            : rank == MPI_ROOT      ? "MPI_ROOT"
                                                    : text("{}", rank);
  fail(error_class, "{} is {}, which is not a rank of {}{}. Use one from 0 to {}.", name, given,
       comm.inter() ? "the remote group of " : "", comm.describe(), comm.peers().size() - 1);
}

void reject_comm(Handle handle) {
  if (handle != Runtime::world_handle && handle != Runtime::self_handle) registry().get<Communicator>(handle);
  fail(ErrorClass::comm,
       "MPI_COMM_WORLD and MPI_COMM_SELF exist only between MPI_Init and MPI_Finalize. "
       "In a session, make a communicator with MPI_Comm_create_from_group.");
}

int copy_text(std::string_view text, char* target, std::int64_t room) {
  if (room <= 0) return 0;
  const auto length = text.copy(target, room - 1);
  target[length] = '\0';
  return static_cast<int>(length);
}

std::string_view kept_name(std::string_view name) {
  name = name.substr(0, MPI_MAX_OBJECT_NAME - 1);
  return name.substr(0, name.find_last_not_of(' ') + 1);
}

Held<Datatype> kind::datatype::inout(const char* name, void* variable) {
  if (variable == nullptr) {
    fail(ErrorClass::type, "The pointer given for {} is null. Pass the address of an MPI_Datatype.", name);
  }
  return Held<Datatype>(variable);
}

Info& kind::info::in(const char* name, const void* handle) {
  if (handle == MPI_INFO_ENV && registry().find<Info>(handle_of(handle)) == nullptr) {
    registry().define(handle_of(handle), launch_info(own_command_line()));
  }
  return HandleOf::in(name, handle);
}

const Info& kind::hints::in(const char* name, const void* handle) {
  static const Info* const none = make<Info>().detach();
  return handle == MPI_INFO_NULL ? *none : info::in(name, handle);
}

}  // namespace belay::abi
