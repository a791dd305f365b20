// The words for a bad pointer, buffer or handle.
module;
#include <mpi.h>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>
module belay.abi.arguments;
import belay.base.fail;
import belay.check.checker;

namespace belay::abi {
using namespace core;

void reject_null(const char* name) {
  fail(ErrorClass::arg, "The pointer given for {} is null. Pass the address of a variable or an array.",
       name);
}

void reject_predefined(Handle handle, Kind kind) {
  constexpr auto words = "{} is predefined, so it cannot be freed. Free only what the program has created.";
  switch (kind) {
    case Kind::comm: fail(ErrorClass::comm, words, registry().get<Communicator>(handle).describe());
    case Kind::datatype: fail(ErrorClass::type, words, registry().get<Datatype>(handle).label());
    case Kind::op: fail(ErrorClass::op, words, registry().get<Reduction>(handle).name());
    default: fail(ErrorClass::arg, words, "The object");
  }
}

void note_made(const char* call, Handle handle, Liveness live) {
  if (runtime_checks() && live(handle)) history().made(handle, checker().site(call), live);
}

void note_given(const char* call, const void* handles, std::int64_t count, Liveness live) {
  for (std::int64_t index = 0; handles != nullptr && index < count; ++index) {
    const Handle handle = Handles<Request>(handles, count)[index].handle;
    if (live(handle)) history().may_free(handle, checker().site(call));
  }
}

std::vector<std::int64_t> Integers::to_vector() const {
  if (wide_ != nullptr) return {wide_, wide_ + size_};
  return {narrow_, narrow_ + size_};
}

const Datatype& unusual_type(Handle handle, Count count) {
  return count == 0 && handle == null_handle(Kind::datatype) ? byte_type() : registry().get<Datatype>(handle);
}

void check_unusual_data(const char* name, const Data& data) {
  if (data.count < 0)
    fail(ErrorClass::count, "The count of {} is {}. It must be 0 or more.", name, data.count);
  if (!data.type->committed()) {
    fail(ErrorClass::type, "The datatype of {}, {}, is not committed. Call MPI_Type_commit first.", name,
         data.type->label());
  }
  const Footprint touched = footprint(*data.type, data.count);
  if (data.base == MPI_IN_PLACE) {
    fail(ErrorClass::buffer, "{} cannot be MPI_IN_PLACE here. Pass the address of the data.", name);
  }
  const auto first = reinterpret_cast<std::uintptr_t>(displaced(data.base, touched.first));
  if (data.bytes() > 0 && first < first_page) {
    fail(ErrorClass::buffer,
         "{} is a null pointer, but must hold {} x {}. Pass the address of the data, or a count of 0.", name,
         data.count, data.type->label());
  }
}

}  // namespace belay::abi
