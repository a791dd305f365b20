// Naming what went wrong in a collective call, and getting out of it.
module;
#include <exception>
#include <memory>
#include <new>
#include <string>
#include <utility>
module belay.collective.exchange;
import belay.base.fail;

namespace belay::core {
namespace {

std::exception_ptr disagreement(ErrorClass error_class, const std::string& sent, const Data& expected,
                                const Context& context) {
  return std::make_exception_ptr(
      Error(error_class, text("{} in a collective call on {}, but this rank expects {}.\n"
                              "Counts and datatypes must describe the same data on both sides.",
                              sent, context.describe(), describe(expected.signature(), expected.bytes()))));
}

}  // namespace

void Exchange::fail(std::exception_ptr failure) noexcept {
  if (failed()) return;
  failure_ = std::move(failure);
  release_buffers();
}

Error Exchange::error() const {
  try {
    std::rethrow_exception(failure_);
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return {ErrorClass::no_mem, "There is no memory for the temporary buffers of a collective call."};
  } catch (const std::exception& thrown) {
    return {ErrorClass::other, text("The operation of a reduction threw an exception: {}", thrown.what())};
  } catch (...) {
    return {ErrorClass::other, "The operation of a reduction threw an exception."};
  }
}

std::string Exchange::name_of_peer(Address peer) const {
  return text("rank {}{}", peer.rank,
              context.inter() && peer.lane != Lane::local ? " of the remote group" : "");
}

std::string Exchange::awaited() const {
  const Pending* next = pending_.first();
  return text("{}a collective call on {}", next != nullptr ? name_of_peer(next->peer) + " in " : "",
              context.describe());
}

bool Exchange::compatible(const Data& from, const Data& to) const {
  return !engine_.settings().type_check || to.accepts(from.signature(), from.bytes());
}

void Exchange::refuse_copy(const Data& from, const Data& to) {
  const ErrorClass error_class = from.bytes() > to.bytes()   ? ErrorClass::truncate
                                 : from.bytes() < to.bytes() ? ErrorClass::count
                                                             : ErrorClass::type;
  const std::string sent = text("This rank sends itself {}", describe(from.signature(), from.bytes()));
  fail(disagreement(error_class, sent, to, context));
}

void Exchange::diagnose(const Pending& pending) {
  const Status& status = pending.request->status();
  const Error* error = pending.request->error();
  const std::string peer = name_of_peer(pending.peer);
  if (error == nullptr) {
    const std::string sent = text("{} sent only {} bytes", peer, status.bytes);
    fail(disagreement(ErrorClass::count, sent, pending.data, context));
  } else if (error->error_class() == ErrorClass::not_same) {
    fail(std::make_exception_ptr(identity_.clash_with(Identity(status.call), peer, context)));
  } else if (error->error_class() == ErrorClass::truncate) {
    const std::string sent = text("{} sent more than {} bytes", peer, status.bytes);
    fail(disagreement(ErrorClass::truncate, sent, pending.data, context));
  } else {
    fail(std::make_exception_ptr(*error));
  }
}

void Exchange::send_failure(Address to) {
  to.call = Identity::failure(error().error_class()).bits();
  engine_.send(context, raw_bytes(nullptr, 0), to);
}

void Exchange::swallow(Address from) { engine_.receive(context, raw_bytes(nullptr, 0), from); }

void Exchange::let_go_of_pending() noexcept {
  while (const std::unique_ptr<Pending> pending{pending_.pop()}) {
    Request& request = *pending->request;
    request.forget_continuation();
    engine_.take_back(request);
    if (request.status().cancelled) swallow(pending->peer);
  }
}

}  // namespace belay::core
