// An operation in flight that owns its buffer, so that nothing else can touch or free it.
module;
#include <memory>
#include <source_location>
#include <utility>
export module belay.api.request;
export import belay.base.error;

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

namespace detail {

using Where = std::source_location;

// The owner of one of the engine's requests, or of none if the operation finished at once.
class Pending {
 public:
  inline explicit Pending(void* request) : request_(request) {}
  inline Pending(Pending&& other) noexcept : request_(std::exchange(other.request_, nullptr)) {}
  inline Pending& operator=(Pending other) noexcept {
    std::swap(request_, other.request_);
    return *this;
  }
  // Takes the buffer back from the engine, without waiting for the peer's matching call.
  inline ~Pending() {
    if (request_ != nullptr) drop();
  }

  [[nodiscard]] bool ready(Where where) const;
  Status wait(Where where) const;

 private:
  void drop() noexcept;

  void* request_;
};

[[noreturn]] void refuse_spent_request(Where where);

}  // namespace detail

// Dropping one is safe: a send is still delivered, and a receive is withdrawn.
template <class T>
class [[nodiscard]] Request {
 public:
  // Whether wait() would return at once.
  [[nodiscard]] bool ready(detail::Where where = detail::Where::current()) const {
    if (!value_) detail::refuse_spent_request(where);
    return pending_.ready(where);
  }

  // Consumes the request, and gives back its buffer.
  T wait(detail::Where where = detail::Where::current()) && {
    if (!value_) detail::refuse_spent_request(where);
    Request spent = std::move(*this);
    const Status status = spent.pending_.wait(where);
    if (spent.status_ != nullptr) *spent.status_ = status;
    return std::move(*spent.value_);
  }

  // `pending` works on `value`, and a receive's `status` lies within it.
  Request(std::unique_ptr<T> value, detail::Pending pending, Status* status = nullptr)
      : value_(std::move(value)), status_(status), pending_(std::move(pending)) {}
  Request(Request&&) noexcept = default;
  // The engine lets go of the old buffer before that is freed, here and in the destructor.
  Request& operator=(Request&& other) noexcept {
    pending_ = std::move(other.pending_);
    value_ = std::move(other.value_);
    status_ = other.status_;
    return *this;
  }

 private:
  std::unique_ptr<T> value_;  // on the heap, since the request may move while the engine uses it
  Status* status_;
  detail::Pending pending_;
};

}  // namespace belay
