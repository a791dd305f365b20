// Packing and unpacking. Every piece knows its place in the packed stream, so pieces move in
// whichever order is fastest: an array of structs goes a field at a time, in tiles that fit the cache.
module;
#include <unistd.h>
#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <span>
#include <vector>
module belay.datatype.layout;
import belay.datatype.moves;

namespace belay::core {
namespace {

// Where the system does not know, the smallest that is usual.
const Bytes first_level_cache = std::max<Bytes>(::sysconf(_SC_LEVEL1_DCACHE_SIZE), 32 * kib);
// The packed bytes of a tile. With its gaps, both sides stay in the first-level cache.
const Bytes tile_bytes = first_level_cache / 8;
// A loop shorter than this costs more to start than to run.
constexpr Count short_loop = 8;
// A table with more runs than this is a long enough loop by itself.
constexpr Count most_columns = 16;
// Bodies nested deeper wait in a list, so that no datatype can overflow the stack.
constexpr Count deepest_recursion = 32;

// One thing's place on both sides.
struct Place {
  std::byte* memory;
  std::byte* packed;

  [[nodiscard]] Place after(Bytes in_memory, Bytes in_packed) const {
    return {displaced(memory, in_memory), packed + in_packed};
  }
};

// Evenly spaced copies of one thing.
struct Rows {
  Place first;
  Count count;
  Bytes memory_stride;
  Bytes packed_stride;

  [[nodiscard]] Place row(Count index) const {
    return first.after(index * memory_stride, index * packed_stride);
  }
  [[nodiscard]] Rows column(Bytes in_memory, Bytes in_packed) const {
    return {first.after(in_memory, in_packed), count, memory_stride, packed_stride};
  }
};

// Bytes [offset, offset + length) of a thing at `place.memory`, packed from `place.packed` on.
struct Window {
  Place place;
  Bytes offset;
  Bytes length;
};

// Splits a window over things of `size` bytes into a partial head, whole rows and a partial tail.
template <class Partial, class Whole>
void split(Window window, Bytes size, Bytes stride, Partial partial, Whole whole) {
  auto [place, offset, length] = window;
  if (offset != 0) {
    place = place.after(offset / size * stride, 0);
    if (const Bytes skip = offset % size; skip != 0) {
      const Bytes head = std::min(length, size - skip);
      partial(Window{place, skip, head});
      length -= head;
      if (length == 0) return;
      place = place.after(stride, head);
    }
  }
  const Rows rows{place, length / size, stride, size};
  if (rows.count != 0) whole(rows);
  if (length % size != 0) partial(Window{rows.row(rows.count), 0, length % size});
}

template <class Move>
void in_tiles(const Rows& rows, Move move) {
  const Count tile = std::max(short_loop, tile_bytes / rows.packed_stride);
  for (Count done = 0; done < rows.count; done += tile) {
    move(Rows{rows.row(done), std::min(tile, rows.count - done), rows.memory_stride, rows.packed_stride});
  }
}

// Whether the lines that a layout touches are still in the first-level cache for its neighbour.
// A stride that is a multiple of a large power of two uses only some of the cache's sets.
bool stays_cached(const Layout& layout) {
  return layout.count <=
         first_level_cache / 2 / std::clamp(layout.stride & -layout.stride, cache_line, 4 * kib);
}

class Mover {
 public:
  explicit Mover(Direction direction) : direction_(direction) {}

  void move(const Layout& layout, Bytes extent, const Window& window) {
    split(
        window, layout.bytes(), extent, [&](const Window& part) { part_of_layout(layout, part); },
        [&](const Rows& rows) { layouts(layout, rows); });
    while (!postponed_.empty()) {
      const Postponed next = postponed_.back();
      postponed_.pop_back();
      part_of_sequence(*next.body, next.window);
    }
  }

 private:
  struct Postponed {
    const Body* body;
    Window window;
  };

  void layouts(const Layout& layout, const Rows& unshifted) {
    const Rows rows = unshifted.column(layout.offset, 0);
    if (layout.count == 1) return bodies(layout, rows);
    // Of the two loops, the inner should be long, and should step through memory finely.
    const bool too_short = layout.count < short_loop && rows.count > layout.count;
    const bool transposed = rows.count >= short_loop / 2 &&
                            std::abs(rows.memory_stride) < std::abs(layout.stride) && !stays_cached(layout);
    if (too_short || transposed) {
      return in_tiles(rows, [&](const Rows& tile) {
        for (Count index = 0; index < layout.count; ++index) {
          bodies(layout, tile.column(index * layout.stride, index * layout.size));
        }
      });
    }
    for (Count index = 0; index < rows.count; ++index) {
      bodies(layout, {rows.row(index), layout.count, layout.stride, layout.size});
    }
  }

  void bodies(const Layout& layout, const Rows& rows) {
    if (layout.body == nullptr) return runs(rows, layout.size);
    const Body& body = *layout.body;
    if (body.depth > deepest_recursion) {
      for (Count row = 0; row < rows.count; ++row)
        postponed_.push_back({&body, {rows.row(row), 0, layout.size}});
    } else if (body.table() && (rows.count < short_loop || body.runs > most_columns)) {
      for (Count row = 0; row < rows.count; ++row) table_runs(body, rows.row(row), 0, body.offsets.size());
    } else if (body.parts.size() == 1) {
      layouts(body.parts.front(), rows);
    } else {
      in_tiles(rows, [&](const Rows& tile) { columns(body, tile); });
    }
  }

  void columns(const Body& body, const Rows& rows) {
    for (std::size_t run = 0; run < body.offsets.size(); ++run) {
      runs(rows.column(body.offsets[run], body.start(run)), body.start(run + 1) - body.start(run));
    }
    for (std::size_t part = 0; part < body.parts.size(); ++part) {
      layouts(body.parts[part], rows.column(0, body.starts[part]));
    }
  }

  void part_of_layout(const Layout& layout, Window window) {
    window.place = window.place.after(layout.offset, 0);
    split(
        window, layout.size, layout.stride, [&](const Window& part) { part_of_body(layout.body, part); },
        [&](const Rows& rows) { bodies(layout, rows); });
  }

  void part_of_body(const Body* body, const Window& window) {
    if (body == nullptr) return run(window.place.after(window.offset, 0), window.length);
    if (body->table()) return part_of_table(*body, window);
    if (body->depth > deepest_recursion) return postponed_.push_back({body, window});
    part_of_sequence(*body, window);
  }

  void part_of_sequence(const Body& body, Window window) {
    for (std::size_t part = body.piece_at(window.offset); window.length != 0; ++part) {
      const Bytes length = std::min(window.length, body.starts[part + 1] - window.offset);
      part_of_layout(body.parts[part], {window.place, window.offset - body.starts[part], length});
      window = {window.place.after(0, length), window.offset + length, window.length - length};
    }
  }

  void part_of_table(const Body& table, const Window& window) {
    const auto [place, begin, length] = window;
    const Bytes end = begin + length;
    const std::size_t first = table.piece_at(begin);
    const std::size_t last = table.piece_at(end - 1);
    run(place.after(table.offsets[first] + begin - table.start(first), 0),
        std::min(end, table.start(first + 1)) - begin);
    if (first == last) return;
    table_runs(table, place.after(0, table.start(first + 1) - begin), first + 1, last);
    run(place.after(table.offsets[last], table.start(last) - begin), end - table.start(last));
  }

  void table_runs(const Body& table, Place place, std::size_t first, std::size_t last) const {
    const auto count = static_cast<Count>(last - first);
    if (table.width != 0) {
      move_indexed(direction_, place.memory, place.packed, &table.offsets[first], count, table.width);
    } else {
      move_ragged(direction_, place.memory, place.packed, &table.offsets[first], count, &table.starts[first]);
    }
  }

  void runs(const Rows& rows, Bytes width) const {
    const auto [memory, packed] = rows.first;
    if (direction_ == Direction::pack) {
      move_strided(packed, rows.packed_stride, memory, rows.memory_stride, rows.count, width);
    } else {
      move_strided(memory, rows.memory_stride, packed, rows.packed_stride, rows.count, width);
    }
  }

  void run(Place place, Bytes width) const { runs({place, 1, 0, 0}, width); }

  Direction direction_;
  std::vector<Postponed> postponed_;
};

}  // namespace

void pack_layout(const Layout& layout, const Data& data, Bytes offset, std::span<std::byte> out) {
  Mover(Direction::pack)
      .move(layout, data.type->extent(), {{data.base, out.data()}, offset, std::ssize(out)});
}

void unpack_layout(const Layout& layout, const Data& data, Bytes offset, std::span<const std::byte> in) {
  auto* packed = const_cast<std::byte*>(in.data());  // only read
  Mover(Direction::unpack).move(layout, data.type->extent(), {{data.base, packed}, offset, std::ssize(in)});
}

}  // namespace belay::core
