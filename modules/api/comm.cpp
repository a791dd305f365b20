// A group of ranks, and the messages and collectives among them.
module;
#include <memory>
#include <source_location>
#include <utility>
export module belay.api.comm;
export import belay.api.operation;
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

// Several threads may use one at once. Every call throws belay::Error when it fails.
class Comm {
  using Where = detail::Where;

 public:
  // For the library: becomes an owner of one of the engine's communicators.
  explicit Comm(const void* communicator);
  Comm(const Comm&) = delete;
  Comm& operator=(const Comm&) = delete;
  ~Comm();

  [[nodiscard]] inline int rank() const { return rank_; }
  [[nodiscard]] inline int size() const { return size_; }

  template <Sendable T>
  void send(const T& value, To to, Where where = Where::current()) const {
    send_view(detail::view_of(value), to, where);
  }

  // A container takes the length of the message. Any other type must be exactly what was sent.
  template <Sendable T>
  [[nodiscard]] Received<T> recv(From from = {}, Where where = Where::current()) const {
    Received<T> received{};
    received.status = receive_into(detail::destination_of(received.value), from, where);
    return received;
  }

  template <Sendable T>
  Request<T> isend(T value, To to, Where where = Where::current()) const {
    auto owned = std::make_unique<T>(std::move(value));
    detail::Pending pending = start_send(detail::view_of(*owned), to, where);
    return {std::move(owned), std::move(pending)};
  }

  // Receives into `buffer`, which saves an allocation if it has room.
  template <Sendable T>
  Request<Received<T>> irecv(T buffer, From from, Where where = Where::current()) const {
    auto owned = std::make_unique<Received<T>>(Received<T>{std::move(buffer), {}});
    detail::Pending pending = start_receive(detail::destination_of(owned->value), from, where);
    Status* status = &owned->status;
    return {std::move(owned), std::move(pending), status};
  }

  template <Sendable T>
  Request<Received<T>> irecv(From from = {}, Where where = Where::current()) const {
    return irecv(T{}, from, where);
  }

  void barrier(Where where = Where::current()) const;

  // Combines every rank's value in rank order. Containers are combined element by element.
  template <Sendable T, Reduces<Element<T>> Callable>
  [[nodiscard]] T allreduce(T value, Callable operation, Where where = Where::current()) const {
    allreduce_view(detail::view_of(value), detail::operation_of<Element<T>>(operation), where);
    return value;
  }

 private:
  void send_view(const detail::View& view, To to, Where where) const;
  Status receive_into(const detail::Destination& destination, From from, Where where) const;
  detail::Pending start_send(const detail::View& view, To to, Where where) const;
  detail::Pending start_receive(const detail::Destination& destination, From from, Where where) const;
  void allreduce_view(const detail::View& view, const detail::Operation& operation, Where where) const;

  const void* communicator_;
  int rank_;
  int size_;
};

}  // namespace belay
