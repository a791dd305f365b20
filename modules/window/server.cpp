// The target's side of the software path. It runs from every poll, whatever call the rank is in.
// Orders come from the network, so one that makes no sense is dropped.
module;
#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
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
  Data place(const Room& /*room*/, Bytes size, Signature /*signature*/) override {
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
    auto message = std::span(inbox_->bytes).first(next_->status().bytes);
    const Rank source = next_->status().source;
    WorkOrder order{};
    if (source < channel_->size() && take_front(order, message)) {
      try {
        serve(order, message, {source, order.answer});
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch): its datatype or its operation is impossible
      }
    }
    listen();
  }

  void serve(const WorkOrder& order, std::span<std::byte> payload, Address origin) {
    if (order.action == Action::describe) {
      types_[origin.rank] = deserialise(payload);
    } else if (order.answer < first_answer_tag || order.answer == INT32_MAX) {
      return;
    } else if (order.action == Action::lock || order.action == Action::unlock) {
      change_lock(order, origin);
    } else if (const Datatype* type = type_of(order, origin.rank); type != nullptr && order.count >= 0) {
      access(order, *type, payload, origin);
    }
  }

  [[nodiscard]] const Datatype* type_of(const WorkOrder& order, Rank origin) const {
    if (order.type != Predefined::none)
      return find_facts(order.type) != nullptr ? &predefined_type(order.type) : nullptr;
    const auto described = types_.find(origin);
    return described != types_.end() ? described->second.get() : nullptr;
  }

  void change_lock(const WorkOrder& order, Address origin) {
    EpochLock& lock = exposure_->locks().epoch;
    if (order.action == Action::lock) {
      waiters_.push_back({origin, order.mode, lock.ask(order.mode)});
    } else {
      lock.release(order.mode);
      channel_->tell(receipt, origin);
    }
    for (; !waiters_.empty() && lock.grants(waiters_.front().ticket, waiters_.front().mode);
         waiters_.pop_front())
      channel_->tell(receipt, waiters_.front().origin);
  }

  void access(const WorkOrder& order, const Datatype& type, std::span<std::byte> payload, Address origin) {
    Engine& engine = channel_->engine();
    const Data target{displaced(exposure_->bytes().data(), order.displacement), order.count, &type};
    const bool allowed = exposure_->covers(target, order.displacement);
    if (order.action == Action::put_long) {
      // Without room, the data is discarded and the receive fails.
      const auto put = make<LongPut>(*channel_, origin);
      put->add(
          engine.receive(*channel_, allowed ? target : raw_bytes(nullptr, 0), {origin.rank, origin.tag + 1}));
      put->seal();
    } else if (order.action == Action::locate) {
      const std::optional<Location> place = allowed ? exposure_->locate(target) : std::nullopt;
      const Whereabouts answer{place.value_or(Location{}), place ? 1U : 0U};
      channel_->tell(std::as_bytes(std::span(&answer, 1)), origin);
    } else if (!allowed) {
      channel_->tell({}, origin);
    } else if (order.action == Action::get) {
      engine.send(*channel_, target, origin);
    } else if (order.action == Action::put) {
      if (std::ssize(payload) > target.bytes()) return;
      target.unpack(0, payload);
      channel_->tell(receipt, origin);
    } else if (order.action <= Action::swap) {
      update(order, payload, target, origin);
    }
  }

  void update(const WorkOrder& order, std::span<std::byte> payload, const Data& target, Address origin) {
    Piece piece{0, target.bytes()};
    if (order.partial && !take_front(piece, payload)) return;
    if (!well_formed_update(order, target, piece, std::ssize(payload))) return;
    Update update{.reduction = &predefined_reduction(order.operation),
                  .operand = raw_bytes(payload.data(), piece.size)};
    if (order.action != Action::accumulate) {
      olds_.resize(piece.size);
      update.result = raw_bytes(olds_.data(), piece.size);
    }
    if (order.action == Action::swap) update.expected = &payload[piece.size];
    apply(update, target, piece.offset, piece.size, exposure_->locks().update);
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
