// Sends and receives, held to the letter of the standard.
module;
#include <optional>
#include <string>
#include <utility>
module belay.check.checker;
import belay.base.fail;
import belay.message.protocol;

namespace belay::core {

Ref<Request> Checker::send(const Context& context, const Data& data, Address to) {
  Ref<Request> request = engine_.send(context, data, to, SendMode::synchronous);
  return data.bytes() <= eager_limit ? patience_.wait_for(std::move(request)) : request;
}

Ref<Request> Checker::send_ready(const Context& context, const Data& data, Address to) {
  to.call = ready_send;
  return engine_.send(context, data, to);
}

// A message that has arrived was sent before now. One that is still on its way passes.
Ref<Request> Checker::receive(const Context& context, const Data& data, Address from) {
  engine_.poll();
  const std::optional<Status> waiting = engine_.probe(context, from);
  Ref<Request> request = engine_.receive(context, data, from);
  if (waiting && waiting->call == ready_send) {
    request->set_error(Error(ErrorClass::other,
                             text("rank {} made a ready send (tag {}, {}) before this receive was posted.\n"
                                  "Tell the sender when the receive is posted, or use MPI_Send.",
                                  waiting->source, waiting->tag, context.describe())));
  }
  return request;
}

}  // namespace belay::core
