// The buffers behind buffered sends: of a communicator, a session or the process.
module;
#include <mpi.h>
#include <string_view>
#include <utility>
export module belay.abi.buffers;
import belay.abi;
export import belay.message.buffered;

namespace belay::abi {
using namespace core;

using Attached = std::pair<void*, Bytes>;

SendBuffer& buffer_in(const Ref<Object>& slot) {
  if (!slot) fail(ErrorClass::buffer, "No buffer is attached. Call MPI_Buffer_attach first.");
  return static_cast<SendBuffer&>(*slot);
}

void attach(Ref<Object>& slot, void* address, Bytes size) {
  if (slot) fail(ErrorClass::buffer, "A buffer is already attached. Detach it first.");
  if (address == nullptr && size > 0)
    fail(ErrorClass::buffer, "The buffer is null, but its size is {}.", size);
  slot = make<SendBuffer>(engine(), address, address == MPI_BUFFER_AUTOMATIC ? SendBuffer::unlimited : size);
}

Ref<Request> start_flush(const Ref<Object>& slot, const Context* context = nullptr) {
  return buffer_in(slot).flush(context);
}

Attached detach(Ref<Object>& slot) {
  if (!slot) return {nullptr, 0};
  const Ref<Object> detached = std::move(slot);
  engine().wait(*start_flush(detached));
  const SendBuffer& buffer = buffer_in(detached);
  return {buffer.address(), buffer.size() == SendBuffer::unlimited ? 0 : buffer.size()};
}

}  // namespace belay::abi

export namespace belay::abi {

SendBuffer& buffer_for(const Communicator& comm) {
  if (comm.send_buffer) return buffer_in(comm.send_buffer);
  const auto* session = static_cast<const Session*>(comm.group().session().get());
  return buffer_in(session != nullptr && session->send_buffer ? session->send_buffer
                                                              : engine().send_buffer());
}

void buffer_attach(void* address, Bytes size) { attach(engine().send_buffer(), address, size); }
Attached buffer_detach() { return detach(engine().send_buffer()); }
Ref<Request> buffer_iflush() { return start_flush(engine().send_buffer()); }
void buffer_flush() { engine().wait(*buffer_iflush()); }

void comm_attach_buffer(Communicator& comm, void* address, Bytes size) {
  attach(comm.send_buffer, address, size);
}
Attached comm_detach_buffer(Communicator& comm) { return detach(comm.send_buffer); }
Ref<Request> comm_iflush_buffer(const Communicator& comm) { return start_flush(comm.send_buffer, &comm); }
void comm_flush_buffer(const Communicator& comm) { engine().wait(*comm_iflush_buffer(comm)); }

void session_attach_buffer(Session& session, void* address, Bytes size) {
  attach(session.send_buffer, address, size);
}
Attached session_detach_buffer(Session& session) { return detach(session.send_buffer); }
Ref<Request> session_iflush_buffer(const Session& session) { return start_flush(session.send_buffer); }
void session_flush_buffer(const Session& session) { engine().wait(*session_iflush_buffer(session)); }

}  // namespace belay::abi
