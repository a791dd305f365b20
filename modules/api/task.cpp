// Coroutines. A task is a request whose operation is the rest of its coroutine, so tasks and messages
// are waited for, awaited and dropped in the same ways.
module;
#include <coroutine>
#include <exception>
#include <optional>
#include <type_traits>
#include <utility>
export module belay.api.task;
export import belay.api.request;

export namespace belay {

// It runs at once, up to its first co_await. From then on the engine resumes it, inside any call that
// makes progress. Dropping it destroys the coroutine, with the requests that it holds.
template <class T = void>
using Task = Request<T>;

namespace detail {

// A request that is done when end_task says so.
Pending begin_task();
void end_task(void* request) noexcept;

// Has the engine call resume(coroutine) when `awaited` is done, unless `alarm` is dropped first.
// False if it is done already.
bool resume_after(const Pending& awaited, Pending& alarm, void (*resume)(void* coroutine), void* coroutine);

template <class T>
class Awaiter {
 public:
  explicit Awaiter(Request<T> request) : request_(std::move(request)) {}

  [[nodiscard]] bool await_ready() const { return false; }
  bool await_suspend(std::coroutine_handle<> waiting, Where where = Where::current()) {
    const auto resume = [](void* coroutine) { std::coroutine_handle<>::from_address(coroutine).resume(); };
    return resume_after(request_.pending(where), alarm_, resume, waiting.address());
  }
  T await_resume(Where where = Where::current()) { return std::move(request_).wait(where); }

 private:
  Request<T> request_;
  Pending alarm_;
};

template <class T>
struct Returning {
  void return_value(T value) { result.emplace(std::move(value)); }
  std::optional<T> result;
};
template <class T>
  requires std::is_void_v<T>
struct Returning<T> {
  void return_void() {}
};

template <class T>
class Promise : public Returning<T> {
  using Coroutine = std::coroutine_handle<Promise>;

  struct Frame final : State<T> {
    explicit Frame(Coroutine owned) : coroutine(owned) {}
    ~Frame() override { coroutine.destroy(); }
    T take(Status, Where) override {
      Promise& promise = coroutine.promise();
      if (promise.failure_) std::rethrow_exception(promise.failure_);
      if constexpr (!std::is_void_v<T>) return std::move(*promise.result);
    }
    Coroutine coroutine;
  };

  struct Ending : std::suspend_always {
    void await_suspend(Coroutine ended) const noexcept { end_task(ended.promise().request_); }
  };

 public:
  Request<T> get_return_object() {
    return {new Frame(Coroutine::from_promise(*this)), Where(),
            [this](Frame&) { return std::move(pending_); }};
  }
  std::suspend_never initial_suspend() { return {}; }
  Ending final_suspend() noexcept { return {}; }
  void unhandled_exception() { failure_ = std::current_exception(); }

 private:
  Pending pending_ = begin_task();
  void* request_ = pending_.get();
  std::exception_ptr failure_;
};

}  // namespace detail

template <class T>
detail::Awaiter<T> operator co_await(Request<T>&& request) {
  return detail::Awaiter<T>(std::move(request));
}

}  // namespace belay

template <class T, class... Arguments>
struct std::coroutine_traits<belay::Request<T>, Arguments...> {
  using promise_type = belay::detail::Promise<T>;
};
