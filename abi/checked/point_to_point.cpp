// Messages under --check. Each call lends its buffers, and the checker sends and receives.
module;
#include <functional>
#include <utility>
#include <vector>
export module belay.abi.checked.point_to_point;
import belay.abi;
import belay.abi.point_to_point;
import belay.check.checker;
import belay.message.joined;

namespace belay::abi::checked {
using namespace core;

enum class Mode { standard, synchronous, ready, buffered, receive };

// One message of a call. The request of a persistent one keeps its communicator and type.
struct Transfer {
  Mode mode;
  Data data;
  Address peer;
  const Communicator* comm;

  [[nodiscard]] std::vector<Lent> buffers() const {
    if (peer.rank == proc_null) return {};
    return {{data, mode == Mode::receive ? Use::write : Use::read}};
  }

  Ref<Request> operator()() const {
    switch (mode) {
      case Mode::standard: return checker().send(*comm, data, peer);
      case Mode::synchronous: return engine().send(*comm, data, peer, SendMode::synchronous);
      case Mode::ready: return checker().send_ready(*comm, data, peer);
      case Mode::receive: return checker().receive(*comm, data, peer);
      default: abi::bsend(data, peer.rank, peer.tag, *comm); return nullptr;
    }
  }

  [[nodiscard]] Borrower::Terms terms() const { return {buffers(), *this}; }
  [[nodiscard]] Ref<Request> start() const { return checker().borrow(comm, terms()); }
  [[nodiscard]] Ref<Request> persistent() const { return checker().borrow(comm, {buffers(), *this, true}); }
  void finish(StatusSlot status = {}) const;
};

void finish_now(const Borrower::Terms& terms, StatusSlot status) {
  const Loan loan = checker().lend(terms.buffers);
  const Ref<Request> request = terms.begin();
  if (!request) return;
  engine().wait(*request);
  status.set(request->status());
  if (request->error() != nullptr) raise_on(request->context(), *request->error());
}

void Transfer::finish(StatusSlot status) const { finish_now(terms(), status); }

// When `replacing`, the two have one buffer, and the send goes from a copy.
Borrower::Terms both_of(const Transfer& out, const Transfer& in, bool replacing) {
  std::vector<Lent> buffers = in.buffers();
  if (!replacing || buffers.empty()) {
    for (Lent& sent : out.buffers()) buffers.push_back(std::move(sent));
  }
  return {std::move(buffers), [=]() -> Ref<Request> {
            Ref<Request> sending = out();
            if (sending && replacing) sending->let_go();
            return core::join(engine(), in.comm, [&](Joined* both) {
              both->add(in());
              both->add(std::move(sending));
            });
          }};
}

Borrower::Terms claimed_by(const Data& data, Held<Message> message) {
  std::vector<Lent> buffers;
  if (message.find() != nullptr) buffers.emplace_back(data, Use::write);
  return {std::move(buffers), [=] { return abi::imrecv(data, message); }};
}

}  // namespace belay::abi::checked

export namespace belay::abi::checked {

void send(const Data& data, Rank dest, Tag tag, const Communicator& comm) {
  Transfer{Mode::standard, data, {dest, tag}, &comm}.finish();
}
void ssend(const Data& data, Rank dest, Tag tag, const Communicator& comm) {
  Transfer{Mode::synchronous, data, {dest, tag}, &comm}.finish();
}
void rsend(const Data& data, Rank dest, Tag tag, const Communicator& comm) {
  Transfer{Mode::ready, data, {dest, tag}, &comm}.finish();
}
void bsend(const Data& data, Rank dest, Tag tag, const Communicator& comm) {
  Transfer{Mode::buffered, data, {dest, tag}, &comm}.finish();
}
void recv(const Data& data, Rank source, Tag tag, const Communicator& comm, StatusSlot status) {
  Transfer{Mode::receive, data, {source, tag}, &comm}.finish(status);
}

Ref<Request> isend(const Data& data, Rank dest, Tag tag, const Communicator& comm) {
  return Transfer{Mode::standard, data, {dest, tag}, &comm}.start();
}
Ref<Request> issend(const Data& data, Rank dest, Tag tag, const Communicator& comm) {
  return Transfer{Mode::synchronous, data, {dest, tag}, &comm}.start();
}
Ref<Request> irsend(const Data& data, Rank dest, Tag tag, const Communicator& comm) {
  return Transfer{Mode::ready, data, {dest, tag}, &comm}.start();
}
Ref<Request> ibsend(const Data& data, Rank dest, Tag tag, const Communicator& comm) {
  return Transfer{Mode::buffered, data, {dest, tag}, &comm}.start();
}
Ref<Request> irecv(const Data& data, Rank source, Tag tag, const Communicator& comm) {
  return Transfer{Mode::receive, data, {source, tag}, &comm}.start();
}

Ref<Request> send_init(const Data& data, Rank dest, Tag tag, const Communicator& comm) {
  return Transfer{Mode::standard, data, {dest, tag}, &comm}.persistent();
}
Ref<Request> ssend_init(const Data& data, Rank dest, Tag tag, const Communicator& comm) {
  return Transfer{Mode::synchronous, data, {dest, tag}, &comm}.persistent();
}
Ref<Request> rsend_init(const Data& data, Rank dest, Tag tag, const Communicator& comm) {
  return Transfer{Mode::ready, data, {dest, tag}, &comm}.persistent();
}
Ref<Request> bsend_init(const Data& data, Rank dest, Tag tag, const Communicator& comm) {
  return Transfer{Mode::buffered, data, {dest, tag}, &comm}.persistent();
}
Ref<Request> recv_init(const Data& data, Rank source, Tag tag, const Communicator& comm) {
  return Transfer{Mode::receive, data, {source, tag}, &comm}.persistent();
}

void sendrecv(const Data& out, Rank dest, Tag send_tag, const Data& in, Rank source, Tag receive_tag,
              const Communicator& comm, StatusSlot status, bool replacing = false) {
  finish_now(both_of({Mode::standard, out, {dest, send_tag}, &comm},
                     {Mode::receive, in, {source, receive_tag}, &comm}, replacing),
             status);
}
void sendrecv_replace(const Data& data, Rank dest, Tag send_tag, Rank source, Tag receive_tag,
                      const Communicator& comm, StatusSlot status) {
  sendrecv(data, dest, send_tag, data, source, receive_tag, comm, status, true);
}
Ref<Request> isendrecv(const Data& out, Rank dest, Tag send_tag, const Data& in, Rank source, Tag receive_tag,
                       const Communicator& comm, bool replacing = false) {
  return checker().borrow(&comm, both_of({Mode::standard, out, {dest, send_tag}, &comm},
                                         {Mode::receive, in, {source, receive_tag}, &comm}, replacing));
}
Ref<Request> isendrecv_replace(const Data& data, Rank dest, Tag send_tag, Rank source, Tag receive_tag,
                               const Communicator& comm) {
  return isendrecv(data, dest, send_tag, data, source, receive_tag, comm, true);
}

void mrecv(const Data& data, Held<Message> message, StatusSlot status) {
  finish_now(claimed_by(data, message), status);
}
Ref<Request> imrecv(const Data& data, Held<Message> message) {
  const Message* claimed = message.find();
  return checker().borrow(claimed != nullptr ? claimed->context.get() : nullptr, claimed_by(data, message));
}

}  // namespace belay::abi::checked
