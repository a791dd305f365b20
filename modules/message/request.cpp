// An operation in progress. The engine owns it until it is done, so dropping one is always safe.
module;
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
export module belay.message.request;
export import belay.base.error;
export import belay.base.list;
export import belay.message.context;

export namespace belay::core {

struct Status {
  Rank source = any_source;
  Tag tag = any_tag;
  Bytes bytes = 0;
  std::uint32_t call = 0;  // the Address::call of its sender
  bool cancelled = false;
};

// `cancellable` is a standard send that has a request even if it goes at once.
enum class SendMode { standard, cancellable, synchronous };

// How long one wait has found nothing to do.
struct Idleness {
  int rounds = 0;
  bool drowsy = false;
  double since = 0;
};

// Work that follows some requests. It joins `ready` when the last of them is done, and the engine
// resumes it at the end of a poll, where it may start more.
class Continuation : public Link<Continuation> {
 public:
  using Queue = List<Continuation, Continuation>;

  explicit Continuation(Queue& ready) : ready_(ready) {}
  [[nodiscard]] bool waiting() const { return pending_ > 0; }
  virtual void resume() noexcept = 0;

 protected:
  inline ~Continuation() = default;  // Clang 19 emits it nowhere otherwise

 private:
  friend class Request;
  Queue& ready_;
  int pending_ = 0;
};

class Request : public Object {
 public:
  static constexpr Kind kind = Kind::request;

  // Errors go to the handler of `context`, which may be null.
  explicit Request(const Context* context) : context_(context != nullptr ? Ref(*context) : nullptr) {}

  [[nodiscard]] const Context* context() const { return context_.get(); }
  [[nodiscard]] bool done() const { return done_; }
  // These two hold once it is done.
  [[nodiscard]] const Status& status() const { return status_; }
  [[nodiscard]] const Error* error() const { return error_.get(); }
  void raise_error() const {
    if (error_) [[unlikely]]
      throw *error_;
  }

  // Makes `next` wait for this request too, unless it is done. A request has one continuation.
  void then(Continuation& next) {
    if (done_) return;
    next_ = &next;
    ++next.pending_;
  }
  // For a continuation that ends before its requests do.
  void forget_continuation() {
    if (next_ != nullptr) --std::exchange(next_, nullptr)->pending_;
  }

  // The first error is kept. It does not end the operation.
  void set_error(const Error& error) {
    if (!error_) error_ = std::make_unique<Error>(error);
  }
  void complete() {
    done_ = true;
    if (next_ == nullptr) [[likely]]
      return;
    Continuation* next = std::exchange(next_, nullptr);
    if (--next->pending_ == 0 && !next->linked()) next->ready_.push(*next);
  }

  // Asks for the operation to be withdrawn. It is still done in its own time, and its status says
  // whether it was.
  virtual void cancel() {}
  // Stops using the caller's buffer without waiting for the peer's matching call: a send moves its
  // data into the engine, and a receive is withdrawn or discards the rest. False when that cannot be
  // done, and the buffer is in use until the request is done.
  virtual bool let_go() { return done_; }
  // What a rank that waits for it is waiting for: "a message from rank 0 with tag 7 on ...".
  [[nodiscard]] virtual std::string describe() const { return "a request"; }

  // The rest serves the wait and test calls, for requests that outlive one operation or have callbacks.
  virtual void start() {
    throw Error(ErrorClass::request,
                "The request is not persistent. Only one from a call such as MPI_Send_init can be started.");
  }
  // An inactive request is done, and those calls pass over it.
  [[nodiscard]] bool active() const { return active_; }
  // Whether the next two have anything to do.
  [[nodiscard]] bool elaborate() const { return elaborate_; }
  // Whether it is done, and its status is all that there is to report.
  [[nodiscard]] bool simply_done() const { return done_ && !elaborate_ && !error_; }
  // Called when it is done, before its status and error are read.
  virtual void collect() {}
  // Called once they have been reported. False keeps the handle, for the next start.
  virtual bool retire() { return true; }

 protected:
  void restart() {
    done_ = false;
    status_ = {};
    error_.reset();
  }

  [[no_unique_address]] Status status_;  // the flags fill its padding
  bool active_ = true;
  bool elaborate_ = false;

 private:
  bool done_ = false;
  Ref<const Context> context_;
  Continuation* next_ = nullptr;
  std::unique_ptr<Error> error_;
};

// A message that a matched probe has taken out of matching, for one receive.
class Message : public Object {
 public:
  static constexpr Kind kind = Kind::message;

  Status status;
  Ref<const Context> context;
};

}  // namespace belay::core
