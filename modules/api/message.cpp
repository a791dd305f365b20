// Messages between two ranks: their addresses, and the owners of their buffers.
module;
#include <optional>
#include <type_traits>
#include <utility>
export module belay.api.message;
export import belay.api.lend;
export import belay.api.request;

export namespace belay {

inline constexpr int any_source = -1;
inline constexpr int any_tag = -2;
// The rank beyond a boundary. A send to it does nothing, and a receive from it leaves the buffer as it was.
inline constexpr int nobody = -3;

struct To {
  int to;
  int tag = 0;
};

struct From {
  int from = any_source;
  int tag = any_tag;
};

namespace detail {

void send(Handle comm, const View& view, To to, Where where);
Status receive(Handle comm, const Destination& destination, From from, Where where);
std::optional<Status> probe(Handle comm, From from, Where where);
// With a ledger, the operation goes there and the result is empty. A destination that can be resized must
// outlast its operation.
Pending start_send(Handle comm, const View& view, To to, Where where, LedgerId ledger = {});
Pending start_receive(Handle comm, const Destination& destination, From from, Where where,
                      LedgerId ledger = {});

template <class T>
struct Sending final : State<T> {
  explicit Sending(T&& given) : value(std::move(given)) {}
  Pending start(Handle comm, To to, Where where) { return start_send(comm, wire.source(value), to, where); }
  void deliver(Where) {}
  T take(Status, Where) override { return std::move(value); }

  T value;
  Wire<T> wire;
};

template <class T>
struct Receiving final : State<Received<T>> {
  explicit Receiving(T&& given) : value(std::move(given)) {}
  Pending start(Handle comm, From from, Where where) {
    destination = wire.destination(value);
    return start_receive(comm, destination, from, where);
  }
  void deliver(Where where) { wire.deliver(value, where); }
  Received<T> take(Status status, Where where) override {
    deliver(where);
    return {std::move(value), status};
  }

  T value;
  Wire<T> wire;
  Destination destination;
};

}  // namespace detail

// A send (To) or a receive (From) that keeps its buffer, and can be started again and again.
// Dropping it while it is active is like dropping a Request.
template <class T, class Address>
class Persistent {
  using Where = detail::Where;
  using Held = std::conditional_t<std::is_same_v<Address, To>, detail::Sending<T>, detail::Receiving<T>>;

 public:
  Persistent(detail::Handle comm, T buffer, Address address)
      : comm_(comm), address_(address), held_(new Held(std::move(buffer))) {}
  Persistent(Persistent&& other) noexcept { swap(other); }
  Persistent& operator=(Persistent other) noexcept {
    swap(other);
    return *this;
  }
  ~Persistent() {
    pending_ = detail::Pending();
    delete held_;
  }

  // An error between start() and wait().
  T& buffer(Where where = Where::current()) { return idle(where).value; }

  void start(Where where = Where::current()) {
    pending_ = idle(where).start(comm_, address_, where);
    active_ = true;
  }

  Status wait(Where where = Where::current()) {
    if (!std::exchange(active_, false))
      detail::refuse(ErrorClass::request, "This persistent request is not active. Start it first.", where);
    const Status status = detail::Pending(std::move(pending_)).wait(where);  // a task may start it again
    held_->deliver(where);
    return status;
  }

 private:
  Held& idle(Where where) {
    if (held_ != nullptr && !active_) return *held_;
    detail::refuse(ErrorClass::request, "This persistent request is active or moved from. Wait for it first.",
                   where);
  }

  void swap(Persistent& other) noexcept {
    std::swap(comm_, other.comm_);
    std::swap(address_, other.address_);
    std::swap(held_, other.held_);
    std::swap(pending_, other.pending_);
    std::swap(active_, other.active_);
  }

  detail::Handle comm_{};
  Address address_{};
  Held* held_ = nullptr;
  detail::Pending pending_;
  bool active_ = false;
};

}  // namespace belay
