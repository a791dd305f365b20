// Recording calls as they are made.
module;
#include <unistd.h>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>
module belay.comm.recorder;
import belay.base.system;

namespace belay::core {
namespace {

// A loop that polls would fill a disk. After this many calls of one name that move no data, the next join
// one slice, while each follows the last this closely.
constexpr Count repeats_shown = 100;
constexpr double seconds_between_repeats = 100e-6;

int this_thread() {
  static thread_local const int id = ::gettid();
  return id;
}

bool is_users(const Context& context) { return dynamic_cast<const Communicator*>(&context) != nullptr; }

}  // namespace

void Recorder::enter(const char* call) {
  const double now = monotonic_seconds();
  threads_[this_thread()].open.push_back({.call = call, .start = now});
  if (open_calls_++ == 0) in_calls_since_ = now;
}

void Recorder::leave(const char* call) noexcept {
  const auto found = threads_.find(this_thread());
  if (found == threads_.end()) return;
  auto& [id, thread] = *found;
  if (!thread.open.empty() && thread.open.back().call == call) close(id, thread);
}

void Recorder::close(int id, Thread& thread) {
  Slice slice = std::move(thread.open.back());
  thread.open.pop_back();
  slice.end = monotonic_seconds();
  if (--open_calls_ == 0) seconds_in_calls_ += slice.end - in_calls_since_;
  tallies_[slice.call].add({.calls = 1, .seconds = slice.end - slice.start});
  write(id, thread, std::move(slice));
}

void Recorder::write(int id, Thread& thread, Slice slice) {
  if (!trace_) return;
  Slice& last = thread.last;
  const bool repeat = slice.call == last.call && slice.subject.empty() && last.subject.empty() &&
                      thread.open.empty() && slice.start - last.end < seconds_between_repeats;
  thread.repeats = repeat ? thread.repeats + 1 : 0;
  if (thread.repeats > repeats_shown) {
    last.end = slice.end;
    ++last.calls;
    return;
  }
  if (last.call != nullptr) trace_->spool.append(trace_->timeline.slice(id, last));
  last = std::move(slice);
}

Slice* Recorder::count(const Context& context, Traffic traffic) {
  std::vector<Slice>& open = threads_[this_thread()].open;
  if (open.empty()) return nullptr;
  Slice& slice = open.back();
  slice.traffic = {slice.traffic.out + traffic.out, slice.traffic.in + traffic.in};
  if (trace_ && slice.subject.empty()) slice.subject = context.describe();
  return &slice;
}

void Recorder::sent(const Context& context, Address to, Bytes size) {
  if (!is_users(context)) return;
  accessed(context, {.out = size});
  if (!trace_) return;
  const Arrow arrow{context.id(), context.group().process(context.rank()), context.peers().process(to.rank),
                    to.tag};
  if (Slice* slice = count(context, {})) slice->route = Timeline::route(arrow);
  trace_->spool.append(trace_->timeline.departure(this_thread(), monotonic_seconds(), arrow));
}

void Recorder::matched(const char* poster, const Context& context, const Status& message) {
  if (!is_users(context)) return;
  tallies_[poster].add({.traffic = {.in = message.bytes}});
  if (!trace_) return;
  count(context, {.in = message.bytes});
  const Arrow arrow{context.id(), context.peers().process(message.source),
                    context.group().process(context.rank()), message.tag};
  trace_->spool.append(trace_->timeline.arrival(this_thread(), monotonic_seconds(), arrow));
}

void Recorder::accessed(const Context& context, Traffic traffic) {
  if (const Slice* slice = count(context, traffic)) tallies_[slice->call].add({.traffic = traffic});
}

}  // namespace belay::core
