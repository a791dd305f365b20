// Messages between two ranks. A ready send is a standard one, which the standard allows.
module;
#include <mpi.h>
#include <optional>
#include <utility>
export module belay.abi.point_to_point;
import belay.abi;
import belay.abi.buffers;
import belay.message.joined;
import belay.message.persistent;

namespace belay::abi {
using namespace core;

[[clang::always_inline]] void finish(const Request& request, StatusSlot status = {}) {
  engine().wait(request);
  status.set(request.status());
  request.raise_error();
}

template <SendMode mode>
[[clang::always_inline]] Ref<Request> start_send(const Communicator& comm, const Data& data, Address to) {
  Ref<Request> request = engine().send(comm, data, to, mode);
  engine().poll_now_and_then();
  return request;
}

void send_buffered(const Communicator& comm, const Data& data, Address to) {
  if (to.rank != proc_null) buffer_for(comm).send(comm, data, to);
}

// The request is done at once, but can still cancel the message.
Ref<Request> start_buffered(const Communicator& comm, const Data& data, Address to) {
  send_buffered(comm, data, to);
  return engine().last_sent(comm, to);
}

[[clang::always_inline]] Ref<Request> post_receive(const Communicator& comm, const Data& data, Address from) {
  return engine().receive(comm, data, from);
}

template <auto begin>
Ref<Request> repeatable(const Communicator& comm, const Data& data, Address peer) {
  return make_persistent(engine(), comm,
                         [&comm, data, peer, type = Ref(*data.type)] { return begin(comm, data, peer); });
}

// The send is started first, since its peer may be waiting. Its data is moved aside if the receive will
// overwrite it.
std::pair<Ref<Request>, Ref<Request>> exchange(const Communicator& comm, const Data& out, Address to,
                                               const Data& in, Address from, bool replacing) {
  Ref<Request> sending = start_send<SendMode::standard>(comm, out, to);
  if (sending && replacing) sending->let_go();
  return {post_receive(comm, in, from), std::move(sending)};
}

void finish(const std::pair<Ref<Request>, Ref<Request>>& both, StatusSlot status) {
  if (both.second) engine().wait(*both.second);
  finish(*both.first, status);
}

Ref<Request> join(const Communicator& comm, std::pair<Ref<Request>, Ref<Request>> both) {
  if (!both.second) return std::move(both.first);
  return core::join(engine(), &comm, [&](Joined* joined) {
    joined->add(std::move(both.first));
    joined->add(std::move(both.second));
  });
}

Handle claim(const Communicator& comm, Address from, StatusSlot status) {
  if (from.rank == proc_null) {
    status.set({.source = proc_null});
    return handle_of(MPI_MESSAGE_NO_PROC);
  }
  Ref<Message> message = engine().claim(comm, from);
  status.set(message->status);
  return hand_over(std::move(message));
}

}  // namespace belay::abi

export namespace belay::abi {

[[clang::always_inline]] void send(const Data& data, Rank dest, Tag tag, const Communicator& comm) {
  if (const Ref<Request> request = start_send<SendMode::standard>(comm, data, {dest, tag})) finish(*request);
}
void rsend(const Data& data, Rank dest, Tag tag, const Communicator& comm) { send(data, dest, tag, comm); }
void bsend(const Data& data, Rank dest, Tag tag, const Communicator& comm) {
  send_buffered(comm, data, {dest, tag});
}
void ssend(const Data& data, Rank dest, Tag tag, const Communicator& comm) {
  finish(*start_send<SendMode::synchronous>(comm, data, {dest, tag}));
}
[[clang::always_inline]] void recv(const Data& data, Rank source, Tag tag, const Communicator& comm,
                                   StatusSlot status) {
  finish(*post_receive(comm, data, {source, tag}), status);
}

[[clang::always_inline]] Handle isend(const Data& data, Rank dest, Tag tag, const Communicator& comm) {
  return registry().add(start_send<SendMode::cancellable>(comm, data, {dest, tag}));
}
Handle irsend(const Data& data, Rank dest, Tag tag, const Communicator& comm) {
  return isend(data, dest, tag, comm);
}
Handle ibsend(const Data& data, Rank dest, Tag tag, const Communicator& comm) {
  return registry().add(start_buffered(comm, data, {dest, tag}));
}
Handle issend(const Data& data, Rank dest, Tag tag, const Communicator& comm) {
  return registry().add(start_send<SendMode::synchronous>(comm, data, {dest, tag}));
}
[[clang::always_inline]] Handle irecv(const Data& data, Rank source, Tag tag, const Communicator& comm) {
  return registry().add(post_receive(comm, data, {source, tag}));
}

Ref<Request> send_init(const Data& data, Rank dest, Tag tag, const Communicator& comm) {
  return repeatable<start_send<SendMode::cancellable>>(comm, data, {dest, tag});
}
Ref<Request> rsend_init(const Data& data, Rank dest, Tag tag, const Communicator& comm) {
  return send_init(data, dest, tag, comm);
}
Ref<Request> bsend_init(const Data& data, Rank dest, Tag tag, const Communicator& comm) {
  return repeatable<start_buffered>(comm, data, {dest, tag});
}
Ref<Request> ssend_init(const Data& data, Rank dest, Tag tag, const Communicator& comm) {
  return repeatable<start_send<SendMode::synchronous>>(comm, data, {dest, tag});
}
Ref<Request> recv_init(const Data& data, Rank source, Tag tag, const Communicator& comm) {
  return repeatable<post_receive>(comm, data, {source, tag});
}

void sendrecv(const Data& out, Rank dest, Tag send_tag, const Data& in, Rank source, Tag receive_tag,
              const Communicator& comm, StatusSlot status) {
  finish(exchange(comm, out, {dest, send_tag}, in, {source, receive_tag}, out.base == in.base), status);
}
void sendrecv_replace(const Data& data, Rank dest, Tag send_tag, Rank source, Tag receive_tag,
                      const Communicator& comm, StatusSlot status) {
  sendrecv(data, dest, send_tag, data, source, receive_tag, comm, status);
}
Ref<Request> isendrecv(const Data& out, Rank dest, Tag send_tag, const Data& in, Rank source, Tag receive_tag,
                       const Communicator& comm) {
  return join(comm, exchange(comm, out, {dest, send_tag}, in, {source, receive_tag}, out.base == in.base));
}
Ref<Request> isendrecv_replace(const Data& data, Rank dest, Tag send_tag, Rank source, Tag receive_tag,
                               const Communicator& comm) {
  return isendrecv(data, dest, send_tag, data, source, receive_tag, comm);
}

void probe(Rank source, Tag tag, const Communicator& comm, StatusSlot status) {
  status.set(engine().await(comm, {source, tag}));
}

bool iprobe(Rank source, Tag tag, const Communicator& comm, StatusSlot status) {
  if (!engine().probe(comm, {source, tag})) engine().poll_politely();
  const std::optional<Status> found = engine().probe(comm, {source, tag});
  if (found) status.set(*found);
  return found.has_value();
}

Handle mprobe(Rank source, Tag tag, const Communicator& comm, StatusSlot status) {
  engine().await(comm, {source, tag});
  return claim(comm, {source, tag}, status);
}

std::pair<bool, Handle> improbe(Rank source, Tag tag, const Communicator& comm, StatusSlot status) {
  if (!iprobe(source, tag, comm, {})) return {false, null_handle(Kind::message)};
  return {true, claim(comm, {source, tag}, status)};
}

Ref<Request> imrecv(const Data& data, Held<Message> message) {
  Ref<Request> request = message.handle == handle_of(MPI_MESSAGE_NO_PROC)
                             ? post_receive(runtime().self(), data, {proc_null})
                             : engine().receive(message.get(), data);
  message.release();
  return request;
}

void mrecv(const Data& data, Held<Message> message, StatusSlot status) {
  const Ref<Request> request = imrecv(data, message);
  engine().wait(*request);
  status.set(request->status());
  if (request->error() != nullptr) raise_on(request->context(), *request->error());
}

}  // namespace belay::abi
