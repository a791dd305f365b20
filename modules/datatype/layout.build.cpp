// Building layouts. A layout never grows by more than a constant factor beyond its description.
module;
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <forward_list>
#include <numeric>
#include <span>
#include <utility>
#include <vector>
module belay.datatype.layout;

namespace belay::core {
namespace {

// Up to this many runs, a piece moves faster as entries of its parent's table than through a call.
constexpr Count most_runs_inlined = 8;
// Runs of unequal size cost a mispredicted branch each, which is worth about this many fixed moves.
constexpr Count moves_per_branch = 8;
// A table this short is learnt by the branch predictor, or moved a column at a time.
constexpr Count short_table = 16;
// How far a table reaches in memory and in packed bytes, so that its offsets fit in 32 bits.
constexpr Bytes table_reach = Bytes{1} << 30;

Count runs_in(const Layout& layout) {
  return layout.count * (layout.body != nullptr ? layout.body->runs : 1);
}

Layout sequence(std::vector<Layout> parts, Bodies& bodies) {
  Body& body = bodies.emplace_front();
  const Bytes origin = parts.front().offset;
  body.starts.reserve(parts.size() + 1);
  body.starts.push_back(0);
  for (Layout& part : parts) {
    part.offset -= origin;
    body.starts.push_back(body.starts.back() + part.bytes());
    body.runs += runs_in(part);
    if (part.body != nullptr) body.depth = std::max(body.depth, part.body->depth + 1);
  }
  body.parts = std::move(parts);
  return {.offset = origin, .count = 1, .size = body.starts.back(), .body = &body};
}

// How many of the first runs fit in one table; at least one.
std::size_t within_reach(std::span<const Run> runs) {
  std::size_t taken = 1;
  for (Bytes total = runs[0].size; taken < runs.size(); ++taken) {
    total += runs[taken].size;
    if (total > table_reach || std::abs(runs[taken].displacement - runs[0].displacement) >= table_reach)
      break;
  }
  return taken;
}

}  // namespace

std::size_t Body::piece_at(Bytes position) const {
  if (position == 0) return 0;
  if (width != 0) return position / width;
  return std::upper_bound(starts.begin(), starts.end(), position) - starts.begin() - 1;
}

Layout repeated(const Layout& layout, Count count, Bytes stride, Bodies& bodies) {
  if (count == 0 || layout.count == 0) return {};
  if (count == 1) return layout;
  Layout result = layout;
  if (layout.gapless() && stride == layout.size) {
    result.size *= count;
    return result;
  }
  if (layout.count > 1) {
    Bytes period = 0;
    if (!__builtin_mul_overflow(layout.count, layout.stride, &period) && period == stride) {
      result.count *= count;
      return result;
    }
    result = sequence({layout}, bodies);
  }
  result.count = count;
  result.stride = stride;
  return result;
}

void Joiner::add(const Layout& layout, Bytes displacement) {
  if (layout.gapless()) return add_run({displacement + layout.offset, layout.size});
  if (runs_in(layout) <= most_runs_inlined) return add_runs(layout, displacement);
  close_runs();
  parts_.push_back(layout);
  parts_.back().offset += displacement;
}

Layout Joiner::finish() {
  close_runs();
  if (parts_.empty()) return {};
  return parts_.size() == 1 ? parts_.front() : sequence(std::move(parts_), bodies_);
}

void Joiner::add_run(Run run) {
  if (!runs_.empty() && runs_.back().displacement + runs_.back().size == run.displacement) {
    runs_.back().size += run.size;
  } else {
    runs_.push_back(run);
  }
}

// Each level of a layout has more runs than the next, so the recursion is shallow.
void Joiner::add_runs(const Layout& layout, Bytes displacement) {
  for (Count index = 0; index < layout.count; ++index) {
    const Bytes origin = displacement + layout.offset + index * layout.stride;
    const Body* body = layout.body;
    if (body == nullptr) {
      add_run({origin, layout.size});
      continue;
    }
    for (const Layout& part : body->parts) add_runs(part, origin);
    for (std::size_t run = 0; run < body->offsets.size(); ++run) {
      add_run({origin + body->offsets[run], body->start(run + 1) - body->start(run)});
    }
  }
}

void Joiner::close_runs() {
  for (std::span<const Run> rest = runs_; !rest.empty();) {
    const std::size_t taken = within_reach(rest);
    parts_.push_back(tabulate(rest.first(taken)));
    rest = rest.subspan(taken);
  }
  runs_.clear();
}

Layout Joiner::tabulate(std::span<const Run> runs) {
  const Count count = std::ssize(runs);
  const Run first = runs[0];
  const Bytes stride = count > 1 ? runs[1].displacement - first.displacement : 0;
  Bytes total = 0;
  Bytes unit = first.size;
  bool evenly_spaced = true;
  for (Count index = 0; index < count; ++index) {
    total += runs[index].size;
    if (runs[index].size != unit) unit = std::gcd(unit, runs[index].size);
    evenly_spaced = evenly_spaced && runs[index].displacement - first.displacement == index * stride;
  }
  const Count units = total / unit;
  if (units == count && evenly_spaced) {
    return {.offset = first.displacement, .count = count, .stride = stride, .size = unit};
  }

  Body& body = bodies_.emplace_front();
  if (units == count || (count > short_table && units <= count * moves_per_branch)) {
    body.width = unit;
    body.offsets.reserve(units);
    for (const Run& run : runs) {
      const Bytes offset = run.displacement - first.displacement;
      for (Bytes done = 0; done < run.size; done += unit) body.offsets.push_back(offset + done);
    }
  } else {
    body.offsets.reserve(count);
    body.starts.reserve(count + 1);
    body.starts.push_back(0);
    for (const Run& run : runs) {
      body.offsets.push_back(run.displacement - first.displacement);
      body.starts.push_back(body.starts.back() + run.size);
    }
  }
  body.runs = std::ssize(body.offsets);
  return {.offset = first.displacement, .count = 1, .size = total, .body = &body};
}

}  // namespace belay::core
