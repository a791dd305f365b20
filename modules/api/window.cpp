// One-sided communication. A window has no way to reach other ranks: its epochs do.
module;
#include <cstddef>
#include <cstdint>
#include <exception>
#include <new>
#include <span>
#include <type_traits>
#include <utility>
export module belay.api.window;
export import belay.api.comm;

extern "C++" {
struct MPI_ABI_Win;  // MPI_Win points to it
}

export namespace belay {

// An element of one rank's part of a window.
struct At {
  int rank;
  std::size_t index = 0;
};

namespace detail {

Handle allocate_window(Handle comm, std::size_t count, std::size_t size, std::size_t alignment, Where where);
// Raises an error unless the window's displacements count elements of this size.
std::span<std::byte> own_part(Handle window, std::size_t size, Where where);

// An epoch, whatever the window holds. Accesses use their operands before they return.
class Access {
 public:
  enum class Kind : std::uint8_t { all, exclusive, shared, fence };

  Access(Handle window, Kind kind, int rank, Handle element, Where where);
  inline Access(Access&& other) noexcept
      : window_(std::exchange(other.window_, Handle::none)),
        element_(other.element_),
        kind_(other.kind_),
        rank_(other.rank_),
        exceptions_(other.exceptions_) {}
  inline ~Access() {
    if (window_ != Handle::none) drop();
  }

  void put(const View& from, At at, Where where) const;
  void get(const View& into, At at, Where where) const;
  [[nodiscard]] Pending start_get(const View& into, At at, Where where) const;
  void accumulate(const View& from, Operator op, At at, Where where) const;
  // On one element. `expected` may be null.
  void fetch(const void* operand, const void* expected, void* old, Operator op, At at, Where where) const;
  void flush(int rank, Where where) const;
  void flush(Where where) const;
  void close(Where where);

 private:
  void drop() noexcept;

  Handle window_;
  Handle element_;
  Kind kind_;
  int rank_;
  int exceptions_;  // in flight when it was opened
};

template <class T>
struct Fetching final : State<T> {
  explicit Fetching(T&& given) : value(std::move(given)) {}
  T take(Status, Where) override { return std::move(value); }
  T value;
};

}  // namespace detail

// Writes are complete at their targets after flush(), or at the end of the epoch.
template <class T>
class [[nodiscard]] Epoch {
  using Where = detail::Where;

 public:
  explicit Epoch(detail::Access access) : access_(std::move(access)) {}

  // These take one T, or a contiguous range or a Slice of them.
  template <class Values = T>
  void put(const Values& values, At at, Where where = Where::current()) const {
    access_.put(view_of(values), at, where);
  }
  template <class Values = T, class Op>
  void accumulate(const Values& values, Op, At at, Where where = Where::current()) const {
    access_.accumulate(view_of(values), name_of<Op>(), at, where);
  }

  // All that fetch a value wait for it, but for iget, whose request owns it until then.
  [[nodiscard]] T get(At at, Where where = Where::current()) const {
    T value{};
    get(value, at, where);
    return value;
  }
  template <class Storage>
  void get(Storage&& storage, At at, Where where = Where::current()) const {
    detail::check_receivable<std::remove_reference_t<Storage>>();
    access_.get(view_of(storage), at, where);
  }
  template <class Storage>
  Request<Storage> iget(Storage storage, At at, Where where = Where::current()) const {
    detail::check_owning<Storage>();
    return {new detail::Fetching<Storage>(std::move(storage)), where,
            [&](auto& state) { return access_.start_get(view_of(state.value), at, where); }};
  }

  // These three are atomic, as accumulate is for each element. They give the value that was there.
  template <class Op>
  T fetch_op(T operand, Op, At at, Where where = Where::current()) const {
    return fetch(&operand, nullptr, name_of<Op>(), at, where);
  }
  [[nodiscard]] T load(At at, Where where = Where::current()) const {
    name_of<std::remove_const_t<decltype(replace)>>();
    return fetch(nullptr, nullptr, detail::Operator::no_op, at, where);
  }
  T compare_and_swap(T expected, T desired, At at, Where where = Where::current()) const {
    static_assert(std::is_integral_v<T>, "belay: compare_and_swap needs a window of integers.");
    return fetch(&desired, &expected, detail::Operator::replace, at, where);
  }

  // For a lock epoch.
  void flush(int rank, Where where = Where::current()) const { access_.flush(rank, where); }
  void flush(Where where = Where::current()) const { access_.flush(where); }

  // A fence epoch must be closed, by every rank. A lock epoch also closes when it is dropped.
  void close(Where where = Where::current()) && { access_.close(where); }

 private:
  template <class Values>
  static detail::View view_of(Values& values) {
    constexpr bool one = std::is_same_v<std::remove_const_t<Values>, T>;
    constexpr bool many = detail::Direct<Values> && std::is_same_v<Element<Values>, T>;
    static_assert(one || many, "belay: an epoch moves the window's own type, or a contiguous range of it.");
    if constexpr (many && detail::check_blocking<Values>()) {
      return detail::view_of(values);
    } else {
      return {&values, 1, detail::type_of<T>()};
    }
  }

  template <class Op>
  static constexpr detail::Operator name_of() {
    static_assert(
        detail::BuiltIn<Op, T>,
        "belay: an atomic operation needs a window of numbers, and a named operation such as belay::sum.");
    if constexpr (detail::BuiltIn<Op, T>) return Op::name;
    return {};
  }

  T fetch(const T* operand, const T* expected, detail::Operator op, At at, Where where) const {
    T old{};
    access_.fetch(operand, expected, &old, op, at, where);
    return old;
  }

  detail::Access access_;
};

// Dropping one waits for nobody: the engine keeps its memory until every rank has let go.
template <Plain T>
class Window {
  using Where = detail::Where;
  using Kind = detail::Access::Kind;

 public:
  // Collective. Ranks may give different counts, and the elements are value-initialised.
  static Window allocate(const Comm& comm, std::size_t count, Where where = Where::current()) {
    Window window(detail::Owner(detail::allocate_window(detail::from_c(comm.handle()), count, sizeof(T),
                                                        alignof(T), where)),
                  where);
    for (T& element : window.local(where)) ::new (static_cast<void*>(&element)) T();
    comm.barrier(where);
    return window;
  }

  // As for Comm. The window's displacement unit must be sizeof(T).
  static Window borrow(MPI_ABI_Win* window, Where where = Where::current()) {
    return {detail::Owner(detail::from_c(window), detail::Claim::borrowed), where};
  }
  static Window adopt(MPI_ABI_Win* window, Where where = Where::current()) {
    static_cast<void>(borrow(window, where));  // one that is refused stays with the caller
    return {detail::Owner(detail::from_c(window)), where};
  }
  [[nodiscard]] MPI_ABI_Win* handle() const { return detail::to_c<MPI_ABI_Win>(window_.get()); }
  [[nodiscard]] MPI_ABI_Win* release() && { return detail::to_c<MPI_ABI_Win>(window_.release()); }

  // This rank's part, for use while no other rank accesses it.
  [[nodiscard]] std::span<T> local(Where where = Where::current()) const {
    const std::span<std::byte> bytes = detail::own_part(window_.get(), sizeof(T), where);
    return {reinterpret_cast<T*>(bytes.data()), bytes.size() / sizeof(T)};
  }

  Epoch<T> lock_all(Where where = Where::current()) const { return open(Kind::all, 0, where); }
  Epoch<T> lock(int rank, Where where = Where::current()) const { return open(Kind::exclusive, rank, where); }
  Epoch<T> lock_shared(int rank, Where where = Where::current()) const {
    return open(Kind::shared, rank, where);
  }
  // Collective.
  Epoch<T> fence(Where where = Where::current()) const { return open(Kind::fence, 0, where); }

 private:
  Window(detail::Owner window, Where where) : window_(std::move(window)) { static_cast<void>(local(where)); }

  Epoch<T> open(Kind kind, int rank, Where where) const {
    return Epoch<T>({window_.get(), kind, rank, detail::type_of<T>(), where});
  }

  detail::Owner window_;
};

}  // namespace belay
