// What the chapters on collectives share: checking a buffer of blocks, and making a call in its form.
module;
#include <cstddef>
#include <vector>
export module belay.abi.collective_arguments;
export import belay.abi;
export import belay.collective.collective;
import belay.check.checker;
import belay.collective.traffic;

namespace belay::abi {
using namespace core;

[[gnu::cold, gnu::noinline]] Ref<Request> launch_checked(const Communicator& comm, Form form,
                                                         const Collective& call) {
  switch (form) {
    case Form::blocking: checker().run(comm, shown(comm.engine(), comm, call)); return nullptr;
    case Form::nonblocking: return checker().start(comm, shown(comm.engine(), comm, call));
    default: return checker().persistent(comm, call);
  }
}

}  // namespace belay::abi

export namespace belay::abi {

using Array = Unsized<Integers>;
using Types = Unsized<Handles<Datatype>>;

// Null for a blocking call.
Ref<Request> launch(const Communicator& comm, Form form, const Collective& call) {
  if (runtime_checks()) [[unlikely]]
    return launch_checked(comm, form, call);
  switch (form) {
    case Form::blocking:
      run_collective(comm.engine(), comm, shown(comm.engine(), comm, call));
      return nullptr;
    case Form::nonblocking: return start_collective(comm.engine(), comm, shown(comm.engine(), comm, call));
    default: return persistent_collective(comm.engine(), comm, call);
  }
}

Count total_count(Count count, int blocks) {
  Count total = 0;
  if (__builtin_mul_overflow(count, blocks, &total)) {
    fail(ErrorClass::count, "{} blocks of {} elements are more than any memory holds. Check the count.",
         blocks, count);
  }
  return total;
}

// `size` blocks like `first`, one after another.
Blocks checked_blocks(const UncheckedData& first, int size) {
  const Datatype& type = first.type.get();
  const Data all = checked_data(first.name, first.buffer,
                                first.count < 0 ? first.count : total_count(first.count, size), type);
  return Data{all.base, first.count, &type};
}

Numbers checked_counts(const Array& counts, int size) {
  const Integers values = counts.first(size);
  for (int index = 0; index < size; ++index) {
    if (values[index] < 0) {
      fail(ErrorClass::count, "The count of block {} is {}. It must be 0 or more.", index, values[index]);
    }
  }
  return values.as<Numbers>();
}

// The arguments for one buffer of a v or w form. The Blocks that it gives last as long as it does.
class VaryingBuffer {
 public:
  VaryingBuffer(const char* name, const void* buffer, const Array& counts, const Array& displacements)
      : name_(name), buffer_(buffer), counts_(counts), displacements_(displacements) {}

  [[nodiscard]] Blocks checked(Unchecked<Datatype> handle, int size) const {
    const Data origin = checked_data(name_, buffer_, 0, handle.get());
    const auto displacements = displacements_.first(size).as<Numbers>();
    for (int index = 0; index < size; ++index) {
      if (Bytes distance = 0;
          __builtin_mul_overflow(displacements[index], origin.type->extent(), &distance)) {
        fail(ErrorClass::arg, "Block {} of {} has the displacement {}, which is beyond any memory.", index,
             name_, displacements[index]);
      }
    }
    return each_checked({origin.base, checked_counts(counts_, size), displacements, *origin.type}, size);
  }

  Blocks checked(const Types& handles, int size) {
    const Data origin = checked_data(name_, buffer_, 0, byte_type());
    const Numbers counts = checked_counts(counts_, size);
    const Handles<Datatype> types = handles.first(size);
    types_.resize(size);
    for (int index = 0; index < size; ++index) {
      if (counts[index] > 0) types_[index] = &types[index].get();
    }
    return each_checked({origin.base, counts, displacements_.first(size).as<Numbers>(), types_.data()}, size);
  }

 private:
  [[nodiscard]] Blocks each_checked(const Blocks& blocks, int size) const {
    for (int index = 0; index < size; ++index) {
      const Data block = blocks[index];
      checked_data(name_, block.base, block.count, *block.type);
    }
    return blocks;
  }

  const char* name_;
  const void* buffer_;
  const Array& counts_;
  const Array& displacements_;
  std::vector<const Datatype*> types_;
};

// Raises an error if the two certainly overlap. Scattered data may interleave without doing so.
void require_apart(const Data& send, const Data& receive, const char* remedy) {
  if (send.type == nullptr || receive.type == nullptr || send.bytes() == 0 || receive.bytes() == 0) return;
  const bool overlap = send.contiguous() && receive.contiguous()
                           ? send.first_byte() < displaced(receive.first_byte(), receive.bytes()) &&
                                 receive.first_byte() < displaced(send.first_byte(), send.bytes())
                           : send.base == receive.base && send.type == receive.type;
  if (overlap) fail(ErrorClass::buffer, "sendbuf and recvbuf overlap. {}", remedy);
}

}  // namespace belay::abi
