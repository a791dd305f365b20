// An operation in flight that owns its buffer, so that nothing else can touch or free it.
module;
#include <cstddef>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>
export module belay.api.request;
export import belay.api.handle;
export import belay.api.recycled;

export namespace belay {

// Who sent a message, and with which tag.
struct Status {
  int source = 0;
  int tag = 0;
};

template <class T>
struct Received {
  T value;
  Status status;
};

// What wait_all gives for a Request<void>.
struct Done {};

namespace detail {

// The owner of one of the engine's requests, or of none if the operation finished at once.
class Pending {
 public:
  inline explicit Pending(void* request = nullptr) : request_(request) {}
  inline Pending(Pending&& other) noexcept : request_(std::exchange(other.request_, nullptr)) {}
  inline Pending& operator=(Pending other) noexcept {
    std::swap(request_, other.request_);
    return *this;
  }
  // Takes the buffer back from the engine, without waiting for the peer's matching call.
  inline ~Pending() {
    if (request_ != nullptr) drop(request_);
  }

  [[nodiscard]] inline void* get() const { return request_; }
  [[nodiscard]] bool ready(Where where) const;
  // Leaves it empty, unless it throws.
  inline Status wait(Where where) {
    if (request_ == nullptr) return {};
    const Status status = finish(request_, where);
    request_ = nullptr;
    return status;
  }

 private:
  // These do not take its address, so that it can stay in a register.
  static Status finish(void* request, Where where);
  static void drop(void* request) noexcept;

  void* request_;
};

std::size_t first_ready(const Pending* const* all, std::size_t count, Where where);

// What an operation works on. It is apart from its request, since that may move.
template <class T>
struct State : Recycled {
  State() = default;
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  virtual ~State() = default;
  virtual T take(Status status, Where where) = 0;
};

}  // namespace detail

// Dropping one is safe: a send is still delivered, and a receive is withdrawn.
template <class T>
class [[nodiscard]] Request {
  using Where = detail::Where;

 public:
  // For the library: owns a new `state`, and then calls `start` with it for the operation that `origin` asks
  // for.
  template <class Derived, class Start>
  Request(Derived* state, Where origin, Start start) : Request(state, origin) {
    pending_ = start(*state);
  }
  Request(Request&& other) noexcept
      : state_(std::exchange(other.state_, nullptr)),
        pending_(std::move(other.pending_)),
        origin_(other.origin_) {}
  Request& operator=(Request other) noexcept {
    std::swap(state_, other.state_);
    std::swap(pending_, other.pending_);
    origin_ = other.origin_;
    return *this;
  }
  ~Request() {
    pending_ = detail::Pending();  // the engine lets go of the buffer before that is freed
    delete state_;
  }

  // Whether wait() would return at once.
  [[nodiscard]] bool ready(Where where = Where::current()) const { return pending(where).ready(where); }

  // Consumes the request, and gives back its buffer.
  [[gnu::always_inline]] inline T wait(Where where = Where::current()) && {
    require_unspent(where);
    Request spent = std::move(*this);
    return spent.state_->take(spent.pending_.wait(where), where);
  }
  template <class Never = void>
  void wait() const& {
    static_assert(!std::is_void_v<Never>,
                  "belay: waiting consumes a request. Write std::move(request).wait().");
  }

  // For the library. A call that takes several requests cannot know its line, and blames each one's origin.
  [[nodiscard]] Where origin() const { return origin_; }
  [[nodiscard]] const detail::Pending& pending(Where where) const {
    require_unspent(where);
    return pending_;
  }

 private:
  Request(detail::State<T>* state, Where origin) : state_(state), origin_(origin) {}

  void require_unspent(Where where) const {
    if (state_ != nullptr) return;
    detail::refuse(ErrorClass::request,
                   "This request has been waited for or moved from. Start a new operation.", where);
  }

  detail::State<T>* state_;
  detail::Pending pending_;
  Where origin_;
};

namespace detail {
template <class T>
auto result_of(Request<T>& request, Where where) {
  if constexpr (std::is_void_v<T>) {
    std::move(request).wait(where);
    return Done{};
  } else {
    return std::move(request).wait(where);
  }
}
}  // namespace detail

// These consume the requests, and give their results in order. After an error the rest are dropped.
template <class... T>
auto wait_all(Request<T>... requests) {
  return std::tuple<decltype(detail::result_of(requests, {}))...>{
      detail::result_of(requests, requests.origin())...};
}

template <class T>
auto wait_all(std::vector<Request<T>> requests, detail::Where where = detail::Where::current()) {
  std::vector<decltype(detail::result_of(requests[0], where))> results;
  results.reserve(requests.size());
  for (Request<T>& request : requests) results.push_back(detail::result_of(request, where));
  return results;
}

// These wait until a request is ready, and give the index of the first that is. They consume none.
template <class... T>
[[nodiscard]] std::size_t wait_any(const Request<T>&... requests) {
  const detail::Pending* const all[] = {&requests.pending(requests.origin())...};
  return detail::first_ready(all, sizeof...(T), {});
}

template <class T>
[[nodiscard]] std::size_t wait_any(const std::vector<Request<T>>& requests,
                                   detail::Where where = detail::Where::current()) {
  std::vector<const detail::Pending*> all;
  all.reserve(requests.size());
  for (const Request<T>& request : requests) all.push_back(&request.pending(where));
  return detail::first_ready(all.data(), all.size(), where);
}

}  // namespace belay
