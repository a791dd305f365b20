// The user's reduction operations, and reducing within one process.
module;
#include <mpi.h>
#include <algorithm>
#include <limits>
export module belay.abi.operations;
import belay.abi;

export namespace belay::abi {
using namespace core;

// An operation that calls `function(in, inout, length, datatype)`, several times if `Length` is too narrow.
template <class Length, class Function>
Ref<Reduction> reduction_that(bool commutative, Function function) {
  const auto apply = [function](const void* in, void* inout, Count count, const Datatype& type) {
    const Registry::Revival revived(registry(), type);
    for (Count done = 0; done < count;) {
      const auto length =
          static_cast<Length>(std::min<Count>(count - done, std::numeric_limits<Length>::max()));
      const Bytes offset = done * type.extent();
      done += length;
      function(displaced(in, offset), displaced(inout, offset), length, revived.handle());
    }
  };
  return user_reduction(apply, commutative);
}

template <class Length>
Ref<Reduction> op_create(void (*function)(void*, void*, Length*, MPI_Datatype*), bool commutative) {
  if (function == nullptr)
    fail(ErrorClass::arg, "user_fn is null. Pass the function that combines two vectors.");
  return reduction_that<Length>(commutative, [function](void* in, void* inout, Length length, Handle type) {
    auto handle = c_handle<MPI_Datatype>(type);
    function(in, inout, &length, &handle);
  });
}

// Pending reductions own it too, so they go on.
void op_free(Held<Reduction> op) {
  op.freeable();
  op.release();
}

bool op_commutative(const Reduction& op) { return op.commutative(); }

// The references last even if the user's function frees their handles.
void reduce_local(const void* in, void* inout, Count count, const Ref<Datatype>& type,
                  const Ref<Reduction>& op) {
  checked_data("inbuf", in, count, *type);
  if (checked_data("inoutbuf", inout, count, *type).bytes() != 0 && in == inout) {
    fail(ErrorClass::buffer, "inbuf and inoutbuf are the same buffer. Pass two that do not overlap.");
  }
  op->check(*type);
  op->apply(in, inout, count, *type);
}

}  // namespace belay::abi
