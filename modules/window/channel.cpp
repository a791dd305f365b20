// A window's private context, and the operations that this rank has in flight on it.
module;
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>
export module belay.window.channel;
export import belay.message.joined;
import belay.base.fail;

export namespace belay::core {

class Channel;
struct ToTarget {};
struct OnChannel {};

// An operation that has not yet taken effect at its target. It owns itself until it has.
class Flight : public Request, public Link<ToTarget>, public Link<OnChannel> {
 public:
  [[nodiscard]] std::string describe() const override {
    return text("rank {} to serve an access to a window", target_);
  }

  // The bytes of the target that a provider's atomic is changing.
  Footprint claim;

 protected:
  Flight(Channel& channel, Rank target);
  inline ~Flight() override;

  // `whole` is the user's request, if the call gives one.
  void take_off(Joined* whole);
  // This may destroy it. An error goes to the user's request, or else to the next flush.
  void land(const Error* error = nullptr);

  Ref<Channel> channel_;
  Rank target_;

 private:
  friend Channel;
  std::uint64_t serial_ = 0;
  bool watched_ = false;
};

class Channel final : public Context {
 public:
  using Flights = List<Flight, ToTarget>;

  Channel(Engine& engine, ContextId id, const Context& parent)
      : Context(id, parent.group(), parent.rank()), engine_(engine), targets_(parent.size()) {}

  [[nodiscard]] Engine& engine() const { return engine_; }
  [[nodiscard]] std::string describe() const override { return "a window"; }

  // Sends without waiting, and leaves the bytes free.
  void tell(std::span<const std::byte> bytes, Address to) const {
    const Data data = raw_bytes(const_cast<std::byte*>(bytes.data()), std::ssize(bytes));
    if (const Ref<Request> sending = engine_.send(*this, data, to)) sending->let_go();
  }

  [[nodiscard]] const Flights& flights_to(Rank target) const { return targets_[target].flights; }
  // Waits until the flights to `target` are few enough for one more, which bounds the memory that they hold.
  void make_room(Rank target) {
    constexpr int most_flights = 64;
    engine_.wait_until([&] { return targets_[target].count < most_flights; });
  }

  // These two wait for the flights that have started. False if there were none.
  bool settle(Rank target) { return !all_.empty() && settle(targets_[target].flights); }
  bool settle_all() { return !all_.empty() && settle(all_); }
  // Raises, once, the first error of a flight that has no request.
  void raise_error() {
    if (error_) [[unlikely]]
      throw Error(*std::exchange(error_, nullptr));
  }

  // The oldest, or null.
  [[nodiscard]] Flight* first_flight() const { return all_.first(); }

 private:
  friend Flight;
  struct Target {
    Flights flights;
    int count = 0;
  };

  // Other threads may add flights meanwhile.
  template <class Role>
  [[gnu::noinline]] bool settle(const List<Flight, Role>& flights) {
    if (flights.empty()) return false;
    const std::uint64_t last = started_;
    while (!flights.empty() && flights.first()->serial_ <= last) engine_.wait(*Ref<Flight>(*flights.first()));
    return true;
  }

  Engine& engine_;
  std::vector<Target> targets_;
  List<Flight, OnChannel> all_;
  std::uint64_t started_ = 0;
  std::unique_ptr<Error> error_;
};

Flight::Flight(Channel& channel, Rank target) : Request(nullptr), channel_(channel), target_(target) {}
inline Flight::~Flight() = default;

void Flight::take_off(Joined* whole) {
  retain();
  serial_ = ++channel_->started_;
  channel_->all_.push(*this);
  channel_->targets_[target_].flights.push(*this);
  ++channel_->targets_[target_].count;
  watched_ = whole != nullptr;
  if (watched_) whole->add(*this);
}

void Flight::land(const Error* error) {
  if (error != nullptr && watched_) set_error(*error);
  if (error != nullptr && !watched_ && !channel_->error_) channel_->error_ = std::make_unique<Error>(*error);
  Link<ToTarget>::unlink();
  Link<OnChannel>::unlink();
  --channel_->targets_[target_].count;
  complete();
  release();
}

// Where an access goes: `data` has no base, which is `displacement` bytes into the window of `rank`.
struct Remote {
  Rank rank;
  Bytes displacement;
  Data data;
  Joined* whole;  // the user's request, or null
};

}  // namespace belay::core
