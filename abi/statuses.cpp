// Reading and writing a status.
module;
#include <mpi.h>
#include <optional>
export module belay.abi.statuses;
import belay.abi;

export namespace belay::abi {
using namespace core;

Count get_count(StatusSlot status, const Datatype& type) {
  const Bytes bytes = status.get().bytes;
  if (type.size() == 0) return bytes == 0 ? 0 : undefined;
  return bytes % type.size() == 0 ? bytes / type.size() : undefined;
}

Count get_elements(StatusSlot status, const Datatype& type) {
  return type.elements_in(status.get().bytes).value_or(undefined);
}

bool test_cancelled(StatusSlot status) { return status.get().cancelled; }
int status_get_error(StatusSlot slot) { return slot.status->MPI_ERROR; }
Rank status_get_source(StatusSlot status) { return status.get().source; }
Tag status_get_tag(StatusSlot status) { return status.get().tag; }

void status_set_elements(StatusSlot slot, const Datatype& type, Count count) {
  Status status = slot.get();
  status.bytes = type.bytes_of_elements(kind::count::in("count", count));
  slot.set(status);
}

void status_set_cancelled(StatusSlot slot, bool cancelled) {
  Status status = slot.get();
  status.cancelled = cancelled;
  slot.set(status);
}

void status_set_error(StatusSlot status, int code) { status.set_error(code); }
void status_set_source(StatusSlot slot, Rank source) { slot.status->MPI_SOURCE = source; }
void status_set_tag(StatusSlot slot, Tag tag) { slot.status->MPI_TAG = tag; }

}  // namespace belay::abi
