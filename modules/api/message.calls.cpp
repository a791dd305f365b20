// Sending and receiving.
module;
#include <optional>
#include <source_location>
#include <utility>
module belay.api.message;
import belay.api.boundary;
import belay.check.checker;

namespace belay::detail {
namespace {

static_assert(any_source == core::any_source && any_tag == core::any_tag && nobody == core::proc_null);

core::Address address(const core::Communicator& comm, int rank, int tag, bool wildcards) {
  const bool member = rank >= 0 && rank < comm.size();
  if (!member && rank != nobody && !(wildcards && rank == any_source)) [[unlikely]]
    core::reject_rank(comm, rank);
  if (tag < 0 && !(wildcards && tag == any_tag)) [[unlikely]]
    core::fail(ErrorClass::tag, "The tag is {}. Use one that is not negative.", tag);
  return {rank, tag};
}

[[clang::always_inline]] core::Ref<core::Request> send_on(core::Engine& engine, Handle handle,
                                                          const View& view, To to) {
  const auto& comm = core::object_at<core::Communicator>(handle);
  if (core::runtime().checker() != nullptr) [[unlikely]]
    return core::runtime().checker()->send(comm, core::data_of(view), address(comm, to.to, to.tag, false));
  core::Ref<core::Request> request =
      engine.send(comm, core::data_of(view), address(comm, to.to, to.tag, false));
  engine.poll_now_and_then();
  return request;
}

[[clang::always_inline]] core::Ref<core::Request> receive_on(core::Engine& engine, Handle handle,
                                                             const Destination& destination, From from) {
  const auto& comm = core::object_at<core::Communicator>(handle);
  return core::receive_into(destination, engine, comm, address(comm, from.from, from.tag, true));
}

}  // namespace

void send(Handle comm, const View& view, To to, Where where) {
  core::api_call("Comm::send", where,
                 [&](core::Engine& engine) { core::finish(engine, send_on(engine, comm, view, to).get()); });
}

Status receive(Handle comm, const Destination& destination, From from, Where where) {
  return core::api_call("Comm::recv", where, [&](core::Engine& engine) {
    return core::finish(engine, receive_on(engine, comm, destination, from).get());
  });
}

Pending start_send(Handle comm, const View& view, To to, Where where, LedgerId ledger) {
  return core::api_call("Comm::isend", where, [&](core::Engine& engine) {
    return core::launch([&] { return send_on(engine, comm, view, to); }, where, ledger);
  });
}

Pending start_receive(Handle comm, const Destination& destination, From from, Where where, LedgerId ledger) {
  return core::api_call("Comm::irecv", where, [&](core::Engine& engine) {
    return core::launch([&] { return receive_on(engine, comm, destination, from); }, where, ledger);
  });
}

std::optional<Status> probe(Handle handle, From from, Where where) {
  return core::api_call("Comm::probe", where, [&](core::Engine& engine) -> std::optional<Status> {
    const auto& comm = core::object_at<core::Communicator>(handle);
    engine.poll_politely();
    const std::optional<core::Status> found = engine.probe(comm, address(comm, from.from, from.tag, true));
    return found ? std::optional(Status{found->source, found->tag}) : std::nullopt;
  });
}

}  // namespace belay::detail
