// A Comm's life, and its messages.
module;
#include <cstddef>
#include <exception>
#include <source_location>
module belay.api.comm;
import belay.api.boundary;
import belay.base.fail;

namespace belay {
namespace {

static_assert(any_source == core::any_source && any_tag == core::any_tag && nobody == core::proc_null);

core::Address address(const core::Communicator& comm, int rank, int tag, bool wildcards) {
  const bool member = rank >= 0 && rank < comm.peers().size();
  if (!member && rank != nobody && !(wildcards && rank == any_source)) {
    core::fail(ErrorClass::rank, "There is no rank {} in {}. Its ranks are 0 to {}.", rank, comm.describe(),
               comm.peers().size() - 1);
  }
  if (tag < 0 && !(wildcards && tag == any_tag)) {
    core::fail(ErrorClass::tag, "The tag is {}. Use one that is not negative.", tag);
  }
  return {rank, tag};
}

class Fitting final : public core::Landing {
 public:
  explicit Fitting(const detail::Destination& destination) : destination_(destination) {}

  core::Data place(core::Bytes size, core::Signature signature) override {
    const core::Data data = core::data_of(fit(static_cast<std::size_t>(size) / destination_.layout.size));
    if (data.bytes() != size) {
      core::fail(ErrorClass::type,
                 "The message holds {}, which does not make up the type that is received. {}",
                 core::describe(signature, size), "Use the same type on both sides.");
    }
    return data;
  }

 private:
  [[nodiscard]] detail::View fit(std::size_t count) const {
    try {
      return destination_.fit(destination_.object, count);
    } catch (const std::exception& exception) {
      core::fail(ErrorClass::no_mem, "Could not make room for a message of {} elements: {}.", count,
                 exception.what());
    }
  }

  detail::Destination destination_;
};

core::Ref<core::Request> send_on(const core::Communicator& comm, const detail::View& view, To to) {
  return comm.engine().send(comm, core::data_of(view), address(comm, to.to, to.tag, false));
}

core::Ref<core::Request> receive_on(const core::Communicator& comm, const detail::Destination& destination,
                                    From from) {
  return comm.engine().receive(comm, core::make<Fitting>(destination),
                               address(comm, from.from, from.tag, true));
}

}  // namespace

Comm::Comm(const void* communicator)
    : communicator_(communicator),
      rank_(core::communicator_at(communicator).rank()),
      size_(core::communicator_at(communicator).size()) {
  const core::Guard guard(core::runtime().lock);
  core::communicator_at(communicator_).retain();
}

Comm::~Comm() {
  const core::Guard guard(core::runtime().lock);
  core::communicator_at(communicator_).release();
}

void Comm::send_view(const detail::View& view, To to, Where where) const {
  core::api_call("Comm::send", where, [&](core::Engine& engine) {
    core::finish(engine, send_on(core::communicator_at(communicator_), view, to).get());
  });
}

Status Comm::receive_into(const detail::Destination& destination, From from, Where where) const {
  return core::api_call("Comm::recv", where, [&](core::Engine& engine) {
    return core::finish(engine, receive_on(core::communicator_at(communicator_), destination, from).get());
  });
}

detail::Pending Comm::start_send(const detail::View& view, To to, Where where) const {
  return core::api_call("Comm::isend", where, [&](core::Engine&) {
    return detail::Pending(send_on(core::communicator_at(communicator_), view, to).detach());
  });
}

detail::Pending Comm::start_receive(const detail::Destination& destination, From from, Where where) const {
  return core::api_call("Comm::irecv", where, [&](core::Engine&) {
    return detail::Pending(receive_on(core::communicator_at(communicator_), destination, from).detach());
  });
}

}  // namespace belay
