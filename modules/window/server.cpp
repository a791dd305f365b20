// The target's side of the software path. It runs from every poll, whatever call the rank is in.
module;
#include <array>
#include <cstddef>
#include <cstring>
#include <deque>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>
export module belay.window.server;
export import belay.window.channel;
export import belay.window.exposure;
import belay.datatype.serial;
import belay.window.orders;
import belay.window.update;

namespace belay::core {

constexpr std::array<std::byte, 1> receipt{};

struct Inbox final : Landing {
  Data place(const Data& /*room*/, Bytes size, Signature /*signature*/) override {
    if (size > std::ssize(bytes)) bytes.resize(size);
    return raw_bytes(bytes.data(), size);
  }
  std::vector<std::byte> bytes;
};

// Answers a long put when its data is in place.
class LongPut final : public Joined {
 public:
  LongPut(Channel& channel, Address origin)
      : Joined(channel.engine(), nullptr), channel_(channel), origin_(origin) {}

 private:
  void conclude() noexcept override {
    channel_->tell(std::span(receipt).first(error() == nullptr ? 1 : 0), origin_);
  }

  Ref<Channel> channel_;
  Address origin_;
};

export class Server final : public Object, Continuation {
 public:
  Server(Channel& channel, Exposure& exposure)
      : Continuation(channel.engine().ready()), channel_(channel), exposure_(exposure) {
    listen();
  }
  ~Server() override {
    next_->forget_continuation();
    next_->cancel();
  }

 private:
  struct Waiter {
    Address origin;
    LockMode mode;
    EpochLock::Ticket ticket;
  };

  // An order that is already here waits for its turn among the continuations.
  void listen() {
    next_ = channel_->engine().receive(*channel_, inbox_, {.tag = order_tag});
    next_->then(*this);
    if (!waiting()) channel_->engine().ready().push(*this);
  }

  void resume() noexcept override {
    const auto message = std::span(inbox_->bytes).first(next_->status().bytes);
    Order order{};
    std::memcpy(&order, message.data(), sizeof order);
    serve(order, message.subspan(sizeof order), {next_->status().source, order.answer});
    listen();
  }

  void serve(const Order& order, std::span<std::byte> payload, Address origin) {
    EpochLock& lock = exposure_->locks().epoch;
    switch (order.action) {
      case Action::describe: types_[origin.rank] = deserialise(payload); return;
      case Action::lock: waiters_.push_back({origin, order.mode, lock.ask(order.mode)}); break;
      case Action::unlock:
        lock.release(order.mode);
        channel_->tell(receipt, origin);
        break;
      default: access(order, payload, origin); return;
    }
    for (; !waiters_.empty() && lock.grants(waiters_.front().ticket, waiters_.front().mode);
         waiters_.pop_front())
      channel_->tell(receipt, waiters_.front().origin);
  }

  void access(const Order& order, std::span<std::byte> payload, Address origin) {
    Engine& engine = channel_->engine();
    const Datatype& type =
        order.type == Predefined::none ? *types_[origin.rank] : predefined_type(order.type);
    const Data target{displaced(exposure_->bytes().data(), order.displacement), order.count, &type};
    const bool allowed = exposure_->covers(target, order.displacement);
    if (order.action == Action::put_long) {
      // Without room, the data is discarded and the receive fails.
      const auto put = make<LongPut>(*channel_, origin);
      put->add(
          engine.receive(*channel_, allowed ? target : raw_bytes(nullptr, 0), {origin.rank, origin.tag + 1}));
      put->seal();
    } else if (!allowed) {
      channel_->tell({}, origin);
    } else if (order.action == Action::get) {
      engine.send(*channel_, target, origin);
    } else if (order.action == Action::put) {
      target.unpack(0, payload);
      channel_->tell(receipt, origin);
    } else {
      update(order, payload, target, origin);
    }
  }

  void update(const Order& order, std::span<std::byte> payload, const Data& target, Address origin) {
    Update update{.reduction = &predefined_reduction(order.operation),
                  .operand = raw_bytes(payload.data(), order.size)};
    if (order.action != Action::accumulate) {
      olds_.resize(order.size);
      update.result = raw_bytes(olds_.data(), order.size);
    }
    if (order.action == Action::swap) update.expected = &payload[order.size];
    apply(update, target, order.offset, order.size, exposure_->locks().update);
    channel_->tell(update.fetches() ? std::span<const std::byte>(olds_) : receipt, origin);
  }

  Ref<Channel> channel_;
  Ref<Exposure> exposure_;
  Ref<Inbox> inbox_ = make<Inbox>();
  Ref<Request> next_;
  std::vector<std::byte> olds_;
  std::unordered_map<Rank, Ref<const Datatype>> types_;
  std::deque<Waiter> waiters_;
};

}  // namespace belay::core
