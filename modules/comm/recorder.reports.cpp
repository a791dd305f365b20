// Agreeing on a clock when a job starts, and bringing the records to rank 0 when it ends. The ranks need
// not share a file system.
module;
#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdio>
#include <limits>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <unordered_map>
#include <utility>
#include <vector>
module belay.comm.recorder;
import belay.base.fail;
import belay.base.system;

namespace belay::core {
namespace {

// No constructor is at work at either moment, so its lane is free.
Address line_to(Rank rank) { return {rank, 0, Lane::construction}; }

// It waits for its receiver, so rank 0 holds one piece at a time.
template <class T>
void tell(const Communicator& world, Rank rank, std::span<T> items) {
  Engine& engine = world.engine();
  const Data data = raw_bytes(items.data(), items.size_bytes());
  if (const Ref<Request> sending = engine.send(world, data, line_to(rank), SendMode::synchronous))
    engine.wait(*sending);
}

template <class T>
std::vector<T> hear(const Communicator& world, Rank rank) {
  Engine& engine = world.engine();
  const Bytes size = engine.await(world, line_to(rank)).bytes;
  std::vector<T> items(size / sizeof(T));
  engine.wait(*engine.receive(world, raw_bytes(items.data(), size), line_to(rank)));
  return items;
}

void tell_time(const Communicator& world, Rank rank, double time) { tell(world, rank, std::span(&time, 1)); }
double hear_time(const Communicator& world, Rank rank) { return hear<double>(world, rank).front(); }

// Rank 0's present, on this rank's clock. Another host's clock is placed by the quickest of a few round
// trips, so it is right to half of that trip.
double common_origin(const Communicator& world) {
  constexpr int round_trips = 8;
  if (world.rank() != 0) {
    const bool same_clock = world.engine().shares_host(Process{});
    for (int trip = 0; !same_clock && trip < round_trips; ++trip) {
      hear_time(world, 0);
      tell_time(world, 0, monotonic_seconds());
    }
    return hear_time(world, 0);
  }
  const double origin = monotonic_seconds();
  for (Rank rank = 1; rank < world.size(); ++rank) {
    const bool same_clock = world.engine().shares_host(Process{rank});
    double quickest = std::numeric_limits<double>::infinity();
    double ahead = 0;
    for (int trip = 0; !same_clock && trip < round_trips; ++trip) {
      const double asked = monotonic_seconds();
      tell_time(world, rank, asked);
      const double theirs = hear_time(world, rank);
      const double length = monotonic_seconds() - asked;
      if (length < quickest) ahead = theirs - (asked + length / 2);
      quickest = std::min(quickest, length);
    }
    tell_time(world, rank, origin + ahead);
  }
  return origin;
}

}  // namespace

void Recorder::begin(const Communicator& world) {
  if (const std::string& path = world.engine().settings().trace; !path.empty() && !trace_) {
    Spool spool = world.rank() == 0 ? Spool::at(path) : Spool::temporary();
    const Timeline timeline(world.rank(), common_origin(world));
    if (world.rank() == 0) spool.append(Timeline::opening);
    spool.append(timeline.heading());
    trace_ = Trace{timeline, std::move(spool)};
  }
  tallies_.clear();
  seconds_in_calls_ = 0;
  began_ = monotonic_seconds();
}

void Recorder::end(const Communicator& world) {
  for (auto& [id, thread] : threads_) {
    while (!thread.open.empty()) close(id, thread);
    write(id, thread, {});
  }
  if (world.engine().settings().profile) report_profile(world);
  report_trace(world);
}

void Recorder::report_profile(const Communicator& world) {
  std::array times{monotonic_seconds() - began_, seconds_in_calls_};
  std::vector<ProfileRow> rows;
  for (const auto& [call, tally] : tallies_) {
    auto& name = rows.emplace_back(ProfileRow{.tally = tally}).call;
    std::string_view(call).copy(name.data(), name.size() - 1);
  }
  if (world.rank() != 0) {
    tell<double>(world, 0, times);
    tell<ProfileRow>(world, 0, rows);
    return;
  }
  std::vector<RankProfile> ranks{{times[0], times[1], rows}};
  for (Rank rank = 1; rank < world.size(); ++rank) {
    const std::vector<double> theirs = hear<double>(world, rank);
    ranks.push_back({theirs[0], theirs[1], hear<ProfileRow>(world, rank)});
  }
  std::fflush(stdout);
  std::fputs(profile_report(ranks).c_str(), stderr);
}

void Recorder::report_trace(const Communicator& world) {
  if (!trace_) return;
  Spool& spool = trace_->spool;
  if (world.rank() == 0) {
    for (Rank rank = 1; rank < world.size(); ++rank) {
      for (std::vector<char> piece; !(piece = hear<char>(world, rank)).empty();)
        spool.append({piece.data(), piece.size()});
    }
    spool.close_with(Timeline::closing);
  } else {
    std::string piece;
    do {
      piece = spool.take_piece();
      tell<char>(world, 0, piece);
    } while (!piece.empty());
  }
  if (spool.error() == 0) return;
  const std::string place = world.rank() == 0 ? world.engine().settings().trace : "a file in TMPDIR";
  std::fputs(text("belay: rank {}: the trace is incomplete\n  Could not write {}: {}.\n", world.rank(), place,
                  std::generic_category().message(spool.error()))
                 .c_str(),
             stderr);
}

}  // namespace belay::core
