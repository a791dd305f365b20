// The origin's side of the software path, which can carry any access to any target.
module;
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>
export module belay.window.courier;
export import belay.window.channel;
export import belay.window.update;
import belay.base.fail;
import belay.datatype.serial;
import belay.window.orders;

namespace belay::core {

export Error unattached(Rank target) {
  return {ErrorClass::rma_range,
          text("An access to rank {} reaches memory that is not attached to the window, and was not made.\n"
               "Use an address from MPI_Get_address, between MPI_Win_attach and MPI_Win_detach.",
               target)};
}

// An order whose answer has not come.
class Errand final : public Flight, Continuation {
 public:
  Errand(Channel& channel, Rank target) : Flight(channel, target), Continuation(channel.engine().ready()) {}

  // Has the answer unpacked into `size` bytes of `result`, from `offset`.
  void stage(const Data& result, Bytes offset, Bytes size) {
    staging_.resize(size);
    result_ = result;
    offset_ = offset;
    type_ = *result.type;
    block_ = channel_->engine().heap().holder_of(result.base);
    room = raw_bytes(staging_.data(), size);
  }

  void await(Tag tag, Joined* whole) {
    answer_ = channel_->engine().receive(*channel_, room, {target_, tag});
    answer_->then(*this);
    if (data) data->then(*this);
    take_off(whole);
  }

  Data room = raw_bytes(&receipt_, 1);  // for the answer
  Ref<Request> data;                    // the message of a long put

 private:
  void resume() noexcept override {
    if (answer_->status().bytes > 0) {
      result_.unpack(offset_, staging_);
      land(answer_->error());
      return;
    }
    const Error refusal = unattached(target_);
    land(&refusal);
  }

  Ref<Request> answer_;
  std::byte receipt_{};
  std::vector<std::byte> staging_;
  Data result_;
  Bytes offset_ = 0;
  Ref<const Datatype> type_;
  Ref<Block> block_;
};

export class Courier {
 public:
  explicit Courier(Channel& channel) : channel_(channel) {}

  void put(const Data& from, const Remote& to) {
    const bool is_long = from.bytes() > largest_payload(to.rank);
    const WorkOrder order = prepare(is_long ? Action::put_long : Action::put, to, Predefined::byte);
    const auto errand = make<Errand>(channel_, to.rank);
    from.pack(0, write(order, is_long ? 0 : from.bytes()));
    send(to.rank);
    if (is_long) errand->data = channel_.engine().send(channel_, from, {to.rank, order.answer + 1});
    errand->await(order.answer, to.whole);
  }

  void get(const Data& into, const Remote& from) {
    const WorkOrder order = prepare(Action::get, from, Predefined::byte);
    const auto errand = make<Errand>(channel_, from.rank);
    errand->room = into;
    write(order, 0);
    send(from.rank);
    errand->await(order.answer, from.whole);
  }

  // In pieces, so that the target applies one while the next is on its way.
  void update(const Update& update, Bytes size, const Remote& at) {
    const Predefined basic = at.data.type->basic();
    const Bytes each = predefined_type(basic).size();
    const Bytes most = largest_payload(at.rank) / each * each;
    const Action action = update.expected != nullptr ? Action::swap
                          : update.fetches()         ? Action::fetch
                                                     : Action::accumulate;
    for (Bytes done = 0; done < size; done += most) {
      WorkOrder order = prepare(action, at, basic);
      order.operation = update.reduction->id();
      const Piece piece{done, std::min(most, size - done)};
      order.partial = piece.size != at.data.bytes();
      const auto errand = make<Errand>(channel_, at.rank);
      if (update.fetches()) errand->stage(update.result, done, piece.size);
      const Bytes operands = action == Action::swap ? 2 : update.changes() ? 1 : 0;
      const auto payload = write(order, operands * piece.size, piece);
      if (update.changes()) update.operand.pack(done, payload.first(piece.size));
      if (action == Action::swap) std::memcpy(&payload[size], update.expected, size);
      send(at.rank);
      errand->await(order.answer, at.whole);
    }
  }

  // Asks where libfabric finds one run of a dynamic window, and waits for the answer. It cannot be kept,
  // since the target may attach the memory anew at any time.
  std::optional<Location> locate(const Remote& at) {
    const WorkOrder order = prepare(Action::locate, at, Predefined::byte);
    Whereabouts answer;
    const auto errand = make<Errand>(channel_, at.rank);
    errand->room = raw_bytes(&answer, sizeof answer);
    write(order, 0);
    send(at.rank);
    errand->await(order.answer, nullptr);
    channel_.engine().wait(*errand);
    return answer.found != 0 ? std::optional(answer.place) : std::nullopt;
  }

  // Done when the lock is granted.
  Ref<Request> lock(Rank target, LockMode mode) {
    return ask(target, WorkOrder{.action = Action::lock, .mode = mode});
  }
  void unlock(Rank target, LockMode mode) { ask(target, WorkOrder{.action = Action::unlock, .mode = mode}); }

 private:
  // An order and its payload fill one packet.
  [[nodiscard]] Bytes largest_payload(Rank target) const {
    return (channel_.engine().near(channel_.group().process(target)) ? 16 * kib : largest_order) - cache_line;
  }

  Tag next_tag() { return first_answer_tag + 2 * static_cast<Tag>(orders_++ % (1U << 29)); }

  // Data that is one run is given as so many `unit`s. For any other the target must know the datatype.
  WorkOrder prepare(Action action, const Remote& at, Predefined unit) {
    channel_.make_room(at.rank);
    WorkOrder order{.action = action, .type = unit, .answer = next_tag(), .displacement = at.displacement};
    const Datatype& type = *at.data.type;
    if (at.data.contiguous() && predefined_type(unit).dense()) {
      order.displacement += type.true_lower_bound();
      order.count = at.data.bytes() / predefined_type(unit).size();
      return order;
    }
    if (Ref<const Datatype>& known = described_[at.rank]; known.get() != &type) {
      const std::vector<std::byte> words = serialise(type);
      std::ranges::copy(words, write(WorkOrder{.action = Action::describe}, std::ssize(words)).begin());
      send(at.rank);
      known = type;
    }
    order.type = Predefined::none;
    order.count = at.data.count;
    return order;
  }

  Ref<Request> ask(Rank target, WorkOrder order) {
    order.answer = next_tag();
    auto errand = make<Errand>(channel_, target);
    write(order, 0);
    send(target);
    errand->await(order.answer, nullptr);
    return errand;
  }

  // Begins a message, and gives the room for its payload.
  std::span<std::byte> write(const WorkOrder& order, Bytes payload, Piece piece = {}) {
    const std::size_t front = sizeof order + (order.partial ? sizeof piece : 0);
    length_ = front + payload;
    if (length_ > outbox_.size()) outbox_.resize(length_);
    std::memcpy(outbox_.data(), &order, sizeof order);
    if (order.partial) std::memcpy(&outbox_[sizeof order], &piece, sizeof piece);
    return std::span(outbox_).subspan(front, payload);
  }
  void send(Rank target) { channel_.tell(std::span(outbox_).first(length_), {target, order_tag}); }

  Channel& channel_;
  std::vector<std::byte> outbox_;
  std::size_t length_ = 0;
  std::uint32_t orders_ = 0;
  std::unordered_map<Rank, Ref<const Datatype>> described_;  // the last type that each target was told
};

}  // namespace belay::core
