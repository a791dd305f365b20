// Checking an access, and choosing its path.
module;
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
module belay.window.window;
import belay.base.copy;
import belay.base.fail;
import belay.window.orders;
import belay.window.rma;

namespace belay::core {
namespace {

Data data_of(const Place& place) { return {nullptr, place.count, place.type}; }

bool alike(const Data& data, const Place& place) {
  return data.type == place.type && data.count == place.count;
}

// What compare-and-swap can compare: integers, logicals and bytes. Programs also use characters.
void check_comparable(const Datatype& type) {
  const Family family = type.predefined() ? facts_of(type.basic()).family : Family::pair;
  if (family == Family::floating || family == Family::complex || family == Family::pair)
    fail(ErrorClass::type,
         "A compare-and-swap cannot use {}. Use a predefined integer, logical or byte type.", type.label());
}

[[clang::always_inline]] void show(const Engine& engine, const Window& window, const Place& place,
                                   const Data& out, const Data& in) {
  if (engine.witness() == nullptr || place.rank == proc_null) [[likely]]
    return;
  const auto size = [](const Data& data) { return data.type != nullptr ? data.bytes() : 0; };
  engine.witness()->accessed(window, {size(out), size(in)});
}

}  // namespace

[[clang::always_inline]] Window::Target& Window::target_at(Rank rank) {
  if (static_cast<std::size_t>(rank) >= targets_.size()) [[unlikely]]
    fail(ErrorClass::rank, "{} is not a rank of the window. Use one from 0 to {}.", rank, size() - 1);
  return targets_[rank];
}

[[clang::always_inline]] std::byte* Window::plain_memory(const Place& place) const {
  if (static_cast<std::size_t>(place.rank) >= targets_.size()) return nullptr;
  const Target& target = targets_[place.rank];
  const Datatype& type = *place.type;
  // Numbers below 2^31 cannot overflow when multiplied.
  const bool plain = (open_to_all_ || target.open) && target.base != nullptr && type.dense() &&
                     ((place.displacement | target.card.unit | place.count | type.size()) >> 31 |
                      type.true_lower_bound()) == 0 &&
                     place.displacement * target.card.unit + place.count * type.size() <= target.card.size;
  return plain ? target.base + place.displacement * target.card.unit : nullptr;
}

// These three copy what they pass on, so that the short way keeps it in registers.
[[clang::always_inline]] void Window::put(const Data& from, const Place& to, Joined* whole) {
  show(engine_, *this, to, from, {});
  std::byte* memory = plain_memory(to);
  if (memory == nullptr || !alike(from, to)) return put_any(Data(from), Place(to), whole);
  if (from.count > 0) move_bytes(memory, from.base, from.bytes());
}

[[clang::always_inline]] void Window::get(const Data& into, const Place& from, Joined* whole) {
  show(engine_, *this, from, {}, into);
  const std::byte* memory = plain_memory(from);
  if (memory == nullptr || !alike(into, from)) return get_any(Data(into), Place(from), whole);
  if (into.count > 0) move_bytes(into.base, memory, into.bytes());
}

// An operation that has a kernel for the type needs no other check.
[[clang::always_inline]] void Window::update(const Update& update, const Place& at, Joined* whole) {
  show(engine_, *this, at, update.operand, update.result);
  std::byte* memory = plain_memory(at);
  if (memory != nullptr && !provider_atomics_ && alike(update.operand, at) &&
      (!update.fetches() || alike(update.result, at)) &&
      apply_plainly(update, memory, locks_of(targets_[at.rank]).update))
    return;
  update_any(Update(update), Place(at), whole);
}

// Only its target knows what is attached to a dynamic window.
Bytes Window::admit(const Place& place) {
  if (!target_at(place.rank).open && !open_to_all_) await_epoch(place.rank);
  if (!place.type->committed())
    fail(ErrorClass::type, "The target datatype, {}, is not committed. Call MPI_Type_commit first.",
         place.type->label());
  const Data data = data_of(place);
  const Card& card = targets_[place.rank].card;
  if (footprint(*data.type, data.count).size == 0) return 0;
  if (flavour_ == Flavour::dynamic) {
    if (place.rank == rank() && !exposure_->covers(data, place.displacement)) throw unattached(rank());
    return place.displacement;
  }
  Bytes displacement = 0;
  if (!__builtin_mul_overflow(place.displacement, card.unit, &displacement) &&
      fits(data, displacement, card.size))
    return displacement;
  fail(ErrorClass::rma_range,
       "{} x {} at displacement {} reach outside the memory of rank {} in {}, which is {} bytes in units of "
       "{}.\n"
       "Nothing was transferred. Check the displacement and the count.",
       place.count, place.type->label(), place.displacement, place.rank, describe(), card.size, card.unit);
}

void Window::check_match(const Data& from, const Data& to) const {
  const bool overflows = from.bytes() > to.bytes();
  if (!overflows && (!engine_.settings().type_check || to.accepts(from.signature(), from.bytes()))) return;
  fail(overflows ? ErrorClass::truncate : ErrorClass::type,
       "The access would move {} x {} into {} x {}.\nGive both sides the same sequence of types.", from.count,
       from.type->label(), to.count, to.type->label());
}

void Window::check_update(const Update& update, const Data& target) const {
  if (update.expected != nullptr) check_comparable(*target.type);
  // Any operation will do for no elements: mpi4py adds up 0 x MPI_BYTE to see whether the call exists.
  if (target.count > 0) update.reduction->check_accumulate(*target.type);
  if (update.fetches()) check_match(target, update.result);
  if (!update.changes()) return;
  check_match(update.operand, target);
  if (update.operand.type != target.type && target.bytes() > 0 &&
      update.operand.bytes() % predefined_type(target.type->basic()).size() != 0) {
    fail(ErrorClass::type,
         "The origin's data ends inside an element of {}. Build both datatypes from one predefined type.",
         target.type->label());
  }
}

std::optional<Data> Window::mapped(const Remote& remote) {
  std::byte* base = memory_of(targets_[remote.rank]);
  if (base == nullptr && remote.rank != rank()) return std::nullopt;
  return Data{displaced(base, remote.displacement), remote.data.count, remote.data.type};
}

// In a dynamic window only the target knows, and asking it takes as long as a short access in software.
std::optional<Location> Window::registered(const Remote& remote) {
  if (!remote.data.contiguous() || engine_.near(group().process(remote.rank))) return std::nullopt;
  if (flavour_ != Flavour::dynamic)
    return targets_[remote.rank].card.location + (remote.displacement + remote.data.type->true_lower_bound());
  return remote.data.bytes() >= largest_order ? courier_->locate(remote) : std::nullopt;
}

void Window::put_any(const Data& from, const Place& to, Joined* whole) {
  if (to.rank == proc_null) return;
  const Remote remote{to.rank, admit(to), data_of(to), whole};
  check_match(from, remote.data);
  if (from.bytes() == 0) return;
  if (const auto target = mapped(remote)) {
    copy(from, *target);
  } else if (const auto place = registered(remote)) {
    write_by_rma(*channel_, from, remote, *place);
  } else {
    courier_->put(from, remote);
  }
}

void Window::get_any(const Data& into, const Place& from, Joined* whole) {
  if (from.rank == proc_null) return;
  const Remote remote{from.rank, admit(from), data_of(from), whole};
  check_match(remote.data, into);
  if (remote.data.bytes() == 0) return;
  if (const auto source = mapped(remote)) {
    copy(*source, into);
  } else if (const auto place = registered(remote)) {
    read_by_rma(*channel_, into, remote, *place);
  } else {
    courier_->get(into, remote);
  }
}

// All ranks choose alike for a basic type, so updates of one place are atomic to each other and in order.
void Window::update_any(const Update& update, const Place& at, Joined* whole) {
  if (at.rank == proc_null) return;
  const Remote remote{at.rank, admit(at), data_of(at), whole};
  check_update(update, remote.data);
  const Bytes size = update.changes() ? update.operand.bytes() : remote.data.bytes();
  if (size < remote.data.bytes() && update.fetches()) [[unlikely]]  // the rest is only fetched
    update_any({.reduction = &predefined_reduction(Operator::no_op), .result = update.result}, at, whole);
  if (size == 0) return;
  if (provider_atomics_ && engine_.heap().fabric()->largest_atomic(at.type->basic()) > 0) {
    update_by_rma(*channel_, update, size, remote, targets_[at.rank].card.location);
  } else if (const auto target = mapped(remote)) {
    apply(update, *target, 0, size, locks_of(targets_[at.rank]).update);
  } else {
    courier_->update(update, size, remote);
  }
}

}  // namespace belay::core
