// Groups of ranks, and the communicators that carry messages among them.
module;
#include <optional>
#include <span>
#include <type_traits>
#include <utility>
export module belay.api.comm;
export import belay.api.collectives;
export import belay.api.message;

extern "C++" {
struct MPI_ABI_Comm;  // MPI_Comm points to it
}

export namespace belay {

// An ordered set of processes. Nothing here involves another rank.
class Group {
  using Where = detail::Where;

 public:
  inline explicit Group(detail::Handle group) : group_(group) {}

  [[nodiscard]] int size(Where where = Where::current()) const;
  // The rank in `other` of this group's `rank`, if it has one there.
  [[nodiscard]] std::optional<int> translate(int rank, const Group& other,
                                             Where where = Where::current()) const;

  [[nodiscard]] Group include(std::span<const int> ranks, Where where = Where::current()) const;
  [[nodiscard]] Group exclude(std::span<const int> ranks, Where where = Where::current()) const;
  [[nodiscard]] Group unite(const Group& other, Where where = Where::current()) const;
  [[nodiscard]] Group intersect(const Group& other, Where where = Where::current()) const;
  [[nodiscard]] Group subtract(const Group& other, Where where = Where::current()) const;

 private:
  friend class Comm;
  detail::Owner group_;
};

// Several threads may use one at once. Every call throws belay::Error when it fails.
class Comm : public Collectives<detail::Mode::blocking> {
  using Where = detail::Where;

 public:
  Comm(detail::Owner comm, Where where);

  // C code keeps a communicator that is borrowed, and gives up one that is adopted.
  static inline Comm borrow(MPI_ABI_Comm* comm, Where where = Where::current()) {
    return {detail::Owner(detail::from_c(comm), detail::Claim::borrowed), where};
  }
  static inline Comm adopt(MPI_ABI_Comm* comm, Where where = Where::current()) {
    static_cast<void>(borrow(comm, where));  // one that is refused stays with the caller
    return {detail::Owner(detail::from_c(comm)), where};
  }
  // An MPI_Comm, for as long as this lives.
  [[nodiscard]] inline MPI_ABI_Comm* handle() const { return detail::to_c<MPI_ABI_Comm>(comm_.get()); }
  // An MPI_Comm that the caller must free.
  [[nodiscard]] inline MPI_ABI_Comm* release() && { return detail::to_c<MPI_ABI_Comm>(comm_.release()); }

  [[nodiscard]] inline int rank() const { return rank_; }
  [[nodiscard]] inline int size() const { return size_; }
  [[nodiscard]] Group group(Where where = Where::current()) const;

  // These are collective. Ranks are ordered by key, and then as they were.
  [[nodiscard]] Comm duplicate(Where where = Where::current()) const;
  [[nodiscard]] Comm split(int colour, int key = 0, Where where = Where::current()) const;
  [[nodiscard]] std::optional<Comm> split(std::optional<int> colour, int key = 0,
                                          Where where = Where::current()) const;
  [[nodiscard]] std::optional<Comm> split(const Group& members, Where where = Where::current()) const;
  [[nodiscard]] Comm split_by_host(Where where = Where::current()) const;

  [[nodiscard]] inline Collectives<detail::Mode::nonblocking> nonblocking() const {
    return {detail::Owner(comm_.get(), detail::Claim::borrowed), rank_};
  }

  template <class Given, class T = std::remove_reference_t<Given>>
  void send(Given&& value, To to, Where where = Where::current()) const {
    if constexpr (detail::check_sendable<T>() && detail::check_blocking<T>()) {
      detail::Wire<T> wire;
      detail::send(comm_.get(), wire.source(value), to, where);
    }
  }

  // A container takes the length of the message. Anything else must be filled exactly.
  template <class Given, class T = std::remove_reference_t<Given>>
  Status recv(Given&& storage, From from, Where where = Where::current()) const {
    static_assert(std::is_lvalue_reference_v<Given> || !detail::Owning<T>,
                  "belay: what is received into a temporary is lost. Write recv<T>(from).");
    Status status;
    if constexpr (detail::check_receivable<T>() && detail::check_blocking<T>()) {
      detail::Wire<T> wire;
      status = detail::receive(comm_.get(), wire.destination(storage), from, where);
      wire.deliver(storage, where);
    }
    return status;
  }

  template <class T>
  [[nodiscard]] Received<T> recv(From from = {}, Where where = Where::current()) const {
    Received<T> received{};
    if constexpr (detail::check_owning<T>()) received.status = recv(received.value, from, where);
    return received;
  }

  // Gives a Request<T>, or nothing for a loan. A view that is not contiguous is read at once.
  template <class T>
  [[gnu::always_inline]] inline auto isend(T value, To to, Where where = Where::current()) const {
    if constexpr (detail::Lent<T>) {
      detail::start_send(comm_.get(), value.described(), to, where, value.ledger());
    } else if constexpr (detail::check_sendable<T>()) {
      if constexpr (detail::Direct<T>) detail::check_owning<T>();
      return Request<T>(new detail::Sending<T>(std::move(value)), where,
                        [&](auto& state) { return state.start(comm_.get(), to, where); });
    }
  }

  // Gives a Request<Received<T>>, or nothing for a loan. A container with room saves an allocation.
  template <class T>
  [[gnu::always_inline]] inline auto irecv(T buffer, From from, Where where = Where::current()) const {
    if constexpr (!detail::check_receivable<T>()) {
      return;
    } else if constexpr (detail::Lent<T>) {
      detail::start_receive(comm_.get(), detail::Wire<T>::destination(buffer), from, where, buffer.ledger());
    } else if constexpr (detail::check_owning<T>()) {
      return Request<Received<T>>(new detail::Receiving<T>(std::move(buffer)), where,
                                  [&](auto& state) { return state.start(comm_.get(), from, where); });
    }
  }

  template <class T>
  Request<Received<T>> irecv(From from = {}, Where where = Where::current()) const {
    return irecv(T{}, from, where);
  }

  template <class T>
  [[nodiscard]] Persistent<T, To> send_init(T buffer, To to) const {
    detail::check_sendable<T>(), detail::check_owning<T>();
    return {comm_.get(), std::move(buffer), to};
  }

  template <class T>
  [[nodiscard]] Persistent<T, From> recv_init(T buffer, From from) const {
    detail::check_receivable<T>(), detail::check_owning<T>();
    return {comm_.get(), std::move(buffer), from};
  }

  // The sender and tag of a message that a receive would get at once, if there is one.
  [[nodiscard]] inline std::optional<Status> probe(From from = {}, Where where = Where::current()) const {
    return detail::probe(comm_.get(), from, where);
  }

 private:
  int size_;
};

}  // namespace belay
