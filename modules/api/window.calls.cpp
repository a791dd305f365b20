// Making a window, its epochs, and their accesses.
module;
#include <algorithm>
#include <cstddef>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <source_location>
#include <span>
#include <utility>
module belay.api.window;
import belay.api.boundary;
import belay.message.joined;
import belay.window.audit;

namespace belay::detail {
namespace {

using core::Data;
using core::Joined;

template <class Body>
auto on_window(const char* name, Handle window, Where where, Body body) {
  return core::api_call(name, where,
                        [&](core::Engine&) { return body(core::object_at<core::Window>(window)); });
}

// As many elements as `view` has.
core::Place place_of(const View& view, const Data& data, Handle element, At at) {
  const auto index = static_cast<core::Bytes>(at.index);
  if (view.type == element) return {at.rank, index, data.count, data.type};
  const auto& each = core::object_at<core::Datatype>(element);
  return {at.rank, index, data.bytes() / each.size(), &each};
}

// Null without --check.
core::Audit* audit_of(core::Window& window) {
  core::Checker* checker = core::runtime().checker();
  return checker != nullptr ? &core::Audit::of(*checker, window) : nullptr;
}

// For an access that is about to be made. Each leaves its buffers free, or owns them.
void announce(core::Window& window, const core::Place& place, core::Use use, bool fetches) {
  if (core::Audit* audit = audit_of(window)) [[unlikely]]
    audit->note(place, use, fetches);
}

void fence(core::Window& window, bool last) {
  core::Audit* audit = audit_of(window);
  audit != nullptr ? audit->fence({.none_after = last}) : window.fence(last);
}

// Before a flush or an unlock.
void settle(core::Window& window, std::optional<core::Rank> target) {
  if (core::Audit* audit = audit_of(window)) [[unlikely]]
    audit->settle(target, false, [] {});
}

template <class Access>
void complete(core::Window& window, core::Rank target, Access access) {
  if (window.immediate(target)) [[likely]]
    return access(nullptr);
  core::finish(window.engine(), core::join(window.engine(), nullptr, access).get());
}

// A write in flight, with a copy of its operand. Nobody waits for it, so an error ends the job.
class Staged final : public Joined {
 public:
  Staged(core::Engine& engine, const Data& operand, const core::Place& place)
      : Joined(engine, nullptr),
        bytes_(std::make_unique_for_overwrite<std::byte[]>(place.count * place.type->extent())),
        data{bytes_.get(), place.count, place.type} {
    core::copy(operand, data);
  }

 private:
  void conclude() noexcept override {
    core::api_cleanup("a write to a window", [&] { raise_error(); });
  }
  std::unique_ptr<std::byte[]> bytes_;

 public:
  const Data data;
};

// Leaves the operand free. Past this size, a round trip costs less than a copy.
template <class Access>
void write(core::Window& window, const Data& operand, const core::Place& place, Access access) {
  constexpr core::Bytes largest_staged = 256 * core::kib;
  if (window.immediate(place.rank)) [[likely]]
    return access(operand, nullptr);
  if (operand.bytes() > largest_staged)
    return complete(window, place.rank, [&](Joined* whole) { access(operand, whole); });
  const auto staged = core::make<Staged>(window.engine(), operand, place);
  access(staged->data, staged.get());
  staged->seal();
}

const core::Reduction* reduction_of(Operator op) {
  return &core::predefined_reduction(static_cast<core::Operator>(op));
}

}  // namespace

Handle allocate_window(Handle comm, std::size_t count, std::size_t size, std::size_t alignment, Where where) {
  return core::api_call("Window::allocate", where, [&](core::Engine&) {
    const core::WindowPlan plan{.flavour = core::Flavour::allocated,
                                .size = core::bytes_of(count, size),
                                .unit = static_cast<core::Bytes>(size),
                                .alignment = std::max<core::Bytes>(alignment, core::cache_line)};
    return core::publish(core::make<core::Window>(core::object_at<core::Communicator>(comm), plan));
  });
}

std::span<std::byte> own_part(Handle window, std::size_t size, Where where) {
  return on_window("Window::local", window, where, [&](core::Window& object) {
    const core::Window::Part part = object.own_part();
    if (static_cast<std::size_t>(part.unit) != size) {
      core::fail(ErrorClass::disp,
                 "The window's displacement unit is {} bytes, but its elements have {}. Make them the same.",
                 part.unit, size);
    }
    return std::span(part.base, static_cast<std::size_t>(part.size));
  });
}

Access::Access(Handle window, Kind kind, int rank, Handle element, Where where)
    : window_(window), element_(element), kind_(kind), rank_(rank), exceptions_(std::uncaught_exceptions()) {
  on_window(kind == Kind::fence ? "Window::fence" : "Window::lock", window, where, [&](core::Window& object) {
    if (kind == Kind::fence) return fence(object, false);
    if (kind == Kind::all) return object.lock_all();
    object.lock(rank, kind == Kind::shared ? core::LockMode::shared : core::LockMode::exclusive);
  });
}

void Access::close(Where where) {
  on_window("Epoch::close", std::exchange(window_, Handle::none), where, [&](core::Window& window) {
    if (kind_ == Kind::fence) return fence(window, true);
    settle(window, kind_ == Kind::all ? std::nullopt : std::optional(rank_));
    if (kind_ == Kind::all) return window.unlock_all();
    window.unlock(rank_);
  });
}

void Access::drop() noexcept {
  core::api_cleanup("dropping an epoch", [&] {
    auto* window = core::runtime().registry.find<core::Window>(core::core_handle(window_));
    if (window == nullptr) return;
    if (kind_ != Kind::fence) return close({});
    if (std::uncaught_exceptions() > exceptions_) return window->abandon();
    core::fail(ErrorClass::rma_sync,
               "A fence epoch was not closed, and the other ranks would wait for it. Call "
               "std::move(epoch).close().");
  });
}

void Access::put(const View& from, At at, Where where) const {
  on_window("Epoch::put", window_, where, [&](core::Window& window) {
    const Data operand = core::data_of(from);
    const core::Place place = place_of(from, operand, element_, at);
    announce(window, place, core::Use::write, false);
    write(window, operand, place, [&](const Data& data, Joined* whole) { window.put(data, place, whole); });
  });
}

void Access::accumulate(const View& from, Operator op, At at, Where where) const {
  on_window("Epoch::accumulate", window_, where, [&](core::Window& window) {
    const Data operand = core::data_of(from);
    const core::Place place = place_of(from, operand, element_, at);
    announce(window, place, core::Use::update, false);
    write(window, operand, place,
          [&](const Data& data, Joined* whole) { window.update({reduction_of(op), data}, place, whole); });
  });
}

void Access::get(const View& into, At at, Where where) const {
  on_window("Epoch::get", window_, where, [&](core::Window& window) {
    const Data data = core::data_of(into);
    const core::Place place = place_of(into, data, element_, at);
    announce(window, place, core::Use::read, true);
    complete(window, at.rank, [&](Joined* whole) { window.get(data, place, whole); });
  });
}

Pending Access::start_get(const View& into, At at, Where where) const {
  return on_window("Epoch::iget", window_, where, [&](core::Window& window) {
    const Data data = core::data_of(into);
    const core::Place place = place_of(into, data, element_, at);
    announce(window, place, core::Use::read, true);
    const auto get = [&](Joined* whole) { window.get(data, place, whole); };
    return Pending(core::join(window.engine(), nullptr, get).detach());
  });
}

void Access::fetch(const void* operand, const void* expected, void* old, Operator op, At at,
                   Where where) const {
  on_window("Epoch::fetch_op", window_, where, [&](core::Window& window) {
    const Data result = core::data_of({old, 1, element_});
    const core::Update update{reduction_of(op),
                              {core::displaced(operand, 0), 1, result.type},
                              result,
                              static_cast<const std::byte*>(expected)};
    const core::Place place{at.rank, static_cast<core::Bytes>(at.index), 1, result.type};
    announce(window, place, update.changes() ? core::Use::update : core::Use::fetch, true);
    complete(window, at.rank, [&](Joined* whole) { window.update(update, place, whole); });
  });
}

void Access::flush(int rank, Where where) const {
  on_window("Epoch::flush", window_, where, [&](core::Window& window) {
    settle(window, rank);
    window.flush(rank);
  });
}

void Access::flush(Where where) const {
  on_window("Epoch::flush", window_, where, [](core::Window& window) {
    settle(window, std::nullopt);
    window.flush_all();
  });
}

}  // namespace belay::detail
