// The compiled form of a datatype: where its bytes are, in packing order, with the types forgotten.
module;
#include <cstddef>
#include <cstdint>
#include <forward_list>
#include <span>
#include <vector>
export module belay.datatype.layout;
export import belay.datatype.data;

export namespace belay::core {

struct Body;

// `count` bodies of `size` packed bytes each, `stride` apart in memory. The first packed byte is at
// `offset`, and every body measures from its own first byte, so no sum of offsets can overflow.
struct Layout {
  Bytes offset = 0;
  Count count = 0;
  Bytes stride = 0;
  Bytes size = 0;
  const Body* body = nullptr;  // null for a plain run of bytes

  [[nodiscard]] Bytes bytes() const { return count * size; }
  [[nodiscard]] bool gapless() const { return count <= 1 && body == nullptr; }
};

// Either a table of runs, or a sequence of smaller layouts.
struct Body {
  std::vector<std::int32_t> offsets;  // of a table's runs
  Bytes width = 0;                    // of each of them, or 0 if they differ
  std::vector<Layout> parts;
  // Where each run or part starts in the packed body, and then its end. Empty if there is a `width`.
  std::vector<Bytes> starts;
  Count runs = 0;  // at all depths
  Count depth = 0;

  [[nodiscard]] bool table() const { return parts.empty(); }
  [[nodiscard]] Bytes start(std::size_t piece) const {
    return width != 0 ? static_cast<Bytes>(piece) * width : starts[piece];
  }
  // The run or part that holds a packed byte.
  [[nodiscard]] std::size_t piece_at(Bytes position) const;
};

// The owner of the bodies that some layouts point to.
using Bodies = std::forward_list<Body>;

Layout repeated(const Layout& layout, Count count, Bytes stride, Bodies& bodies);

// Makes one layout from many, choosing the fastest form for each stretch.
class Joiner {
 public:
  Joiner(Bodies& bodies, Count expected) : bodies_(bodies) { runs_.reserve(expected); }

  void add(const Layout& layout, Bytes displacement);
  Layout finish();

 private:
  void add_run(Run run);
  void add_runs(const Layout& layout, Bytes displacement);
  void close_runs();
  Layout tabulate(std::span<const Run> runs);

  Bodies& bodies_;
  std::vector<Layout> parts_;
  std::vector<Run> runs_;  // those since the last part
};

// Data's operations, for data whose type has this layout.
void pack_layout(const Layout& layout, const Data& data, Bytes offset, std::span<std::byte> out);
void unpack_layout(const Layout& layout, const Data& data, Bytes offset, std::span<const std::byte> in);
std::span<Run> runs_of_layout(const Layout& layout, const Data& data, Bytes offset, std::span<Run> out);

}  // namespace belay::core
