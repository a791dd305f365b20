// The events that BELAY_TRACE asks for, as text in the Trace Event Format, which Perfetto reads. A rank is
// a process there, a call is a slice, and a message is a flow from one slice to another.
module;
#include <algorithm>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
export module belay.comm.timeline;
export import belay.message.witness;
import belay.base.fail;

export namespace belay::core {

// One call, or several of one name in a row.
struct Slice {
  const char* call = nullptr;
  double start = 0;
  double end = 0;
  Count calls = 1;
  Traffic traffic;
  std::string subject;  // the communicator, window or file, if the call moved data
  std::string route;    // from Timeline::route, if it sent a message
};

struct Arrow {
  ContextId context;
  Process from;
  Process to;
  Tag tag;

  auto operator<=>(const Arrow&) const = default;
};

// Each event starts with a comma, so the events of all ranks can follow `opening` in any order.
class Timeline {
 public:
  static constexpr std::string_view opening =
      R"([{"ph":"M","name":"process_sort_index","pid":0,"args":{"sort_index":0}})";
  static constexpr std::string_view closing = "\n]\n";

  // `origin` is time zero on this rank's clock.
  Timeline(Rank rank, double origin) : rank_(rank), origin_(origin) {}

  [[nodiscard]] std::string heading() const;
  [[nodiscard]] std::string slice(int thread, const Slice& slice) const;
  static std::string route(const Arrow& arrow);
  std::string departure(int thread, double time, const Arrow& arrow);
  std::string arrival(int thread, double time, const Arrow& arrow);

 private:
  [[nodiscard]] std::string place(int thread, double time) const;

  Rank rank_;
  double origin_;
  // Messages with one envelope are matched in order, so both ends number them alike.
  std::map<Arrow, Count> departed_;
  std::map<Arrow, Count> arrived_;
};

}  // namespace belay::core

namespace belay::core {
namespace {

// The length of the well-formed UTF-8 character that `rest` starts with, or 0 (RFC 3629, section 4).
std::size_t character_length(std::string_view rest) {
  const auto byte = [&](std::size_t index) { return index < rest.size() ? rest[index] & 0xff : 0; };
  const int lead = byte(0);
  if (lead < 0x80) return 1;
  const int least = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
  const int most = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
  if (lead < 0xc2 || lead > 0xf4 || byte(1) < least || byte(1) > most) return 0;
  const std::size_t length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
  for (std::size_t index = 2; index < length; ++index) {
    if ((byte(index) & 0xc0) != 0x80) return 0;
  }
  return length;
}

// A user's name may be any bytes, and MPI may have cut it inside a character.
std::string json_string(std::string_view name) {
  std::string quoted = "\"";
  while (!name.empty()) {
    const std::size_t length = character_length(name);
    const int lead = name.front() & 0xff;
    if (length == 0 || lead < ' ' || lead == '"' || lead == '\\' || lead == 0x7f) {
      quoted += text("\\u{:04x}", length == 0 ? 0xfffd : lead);
    } else {
      quoted += name.substr(0, length);
    }
    name.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return quoted + '"';
}

// Perfetto reads an id as 64 bits in hexadecimal.
std::string flow(const Arrow& arrow, Count serial) {
  const std::string key = text("{} {} {} {} {}", static_cast<std::uint64_t>(arrow.context),
                               world_rank(arrow.from), world_rank(arrow.to), arrow.tag, serial);
  return text(R"("cat":"message","name":"message","id":"{:#x}")", std::hash<std::string>{}(key));
}

std::int64_t nanoseconds(double seconds) { return static_cast<std::int64_t>(std::max(0.0, seconds) * 1e9); }
std::string microseconds(std::int64_t nanoseconds) {
  return text("{}.{:03}", nanoseconds / 1000, nanoseconds % 1000);
}

}  // namespace

std::string Timeline::place(int thread, double time) const {
  return text(R"("pid":{},"tid":{},"ts":{})", rank_, thread, microseconds(nanoseconds(time - origin_)));
}

// Perfetto shows the number after the name.
std::string Timeline::heading() const {
  return text(
      ",\n"
      R"({{"ph":"M","name":"process_name","pid":{},"args":{{"name":"rank"}}}})",
      rank_);
}

std::string Timeline::slice(int thread, const Slice& slice) const {
  std::string details;
  if (slice.calls > 1) details = text(R"(,"args":{{"calls":{}}})", slice.calls);
  if (!slice.subject.empty()) {
    details = text(R"(,"args":{{"on":{},"bytes out":{},"bytes in":{}{}}})", json_string(slice.subject),
                   slice.traffic.out, slice.traffic.in, slice.route);
  }
  // Both ends are rounded first, so that slices nest as their calls did.
  const std::int64_t length = nanoseconds(slice.end - origin_) - nanoseconds(slice.start - origin_);
  return text(
      ",\n"
      R"({{"ph":"X","name":"{}",{},"dur":{}{}}})",
      slice.call, place(thread, slice.start), microseconds(length), details);
}

std::string Timeline::route(const Arrow& arrow) {
  return text(R"(,"to":{},"tag":{})", world_rank(arrow.to), arrow.tag);
}

std::string Timeline::departure(int thread, double time, const Arrow& arrow) {
  return text(
      ",\n"
      R"({{"ph":"s",{},{}}})",
      flow(arrow, departed_[arrow]++), place(thread, time));
}

std::string Timeline::arrival(int thread, double time, const Arrow& arrow) {
  return text(
      ",\n"
      R"({{"ph":"f","bp":"e",{},{}}})",
      flow(arrow, arrived_[arrow]++), place(thread, time));
}

}  // namespace belay::core
