// What is behind every Datatype: its type map, kept as the constructors described it.
// Types may nest to any depth, so nothing here recurses.
module;
#include <cstddef>
#include <cstdint>
#include <forward_list>
#include <memory>
#include <optional>
#include <string>
#include <vector>
export module belay.datatype.typemap;
export import belay.datatype.constructors;
export import belay.datatype.layout;

export namespace belay::core {

class TypeMap;

// Arithmetic on sizes and displacements, which raises an error in place of overflowing.
Bytes plus(Bytes left, Bytes right);
Bytes times(Bytes left, Bytes right);

// `count` blocks, each some consecutive elements of a type. An empty list means that all blocks
// follow the rule beside it.
struct Composition {
  Count count = 1;
  Count length = 1;
  std::vector<Count> lengths;
  Count first = 0;
  Count stride = 0;
  std::vector<Count> displacements;
  Bytes unit = 1;  // of the three above
  Ref<const TypeMap> old;
  std::vector<Ref<const TypeMap>> types;

  [[nodiscard]] bool regular() const { return lengths.empty() && displacements.empty() && types.empty(); }
  [[nodiscard]] Count length_of(Count block) const { return lengths.empty() ? length : lengths[block]; }
  [[nodiscard]] Bytes displacement_of(Count block) const;
  [[nodiscard]] const TypeMap& type_of(Count block) const { return old ? *old : *types[block]; }
};

// The standard's lower and upper bound markers.
struct Markers {
  Bytes lower_bound;
  Bytes extent;
};

// A constructor's arguments, where its blocks do not show them.
struct Recipe {
  std::vector<int> before;
  std::vector<Count> counts;  // these are large in a large-count call
  std::vector<int> after;
  const Datatype* old = nullptr;  // kept alive through the blocks
};

class TypeMap final : public Datatype {
 public:
  explicit TypeMap(const TypeFacts& facts);
  TypeMap(Combiner combiner, Composition&& blocks, std::optional<Markers> markers = {});
  ~TypeMap() override;

  [[nodiscard]] const Composition& blocks() const { return blocks_; }
  [[nodiscard]] bool scalar() const { return combiner == Combiner::named && blocks_.types.empty(); }
  [[nodiscard]] bool marked() const { return marked_; }
  [[nodiscard]] Count elements() const { return elements_; }
  [[nodiscard]] Bytes external_size() const { return external_size_; }

  static void sign_exactly();
  void compile_and_commit();
  // These need a committed type.
  [[nodiscard]] const Layout& layout() const { return layout_; }
  [[nodiscard]] bool accepts(Signature sent, Bytes sent_bytes) const;

  // Calls visit(type) on this type and those inside it, inner ones first, except where done(type).
  // A visit must make done(type) true.
  template <class Done, class Visit>
  void bottom_up(Done done, Visit visit) const;

  // Covers the first `amount` of endless copies of this type, in bytes or in elements as `measure`
  // says, by calls of visit(type, copies). Returns the scalar that it ends inside, if it does.
  struct Remainder {
    const TypeMap* scalar;
    Count amount;
  };
  template <class Measure, class Visit>
  Remainder walk_prefix(Count amount, Measure measure, Visit visit) const;

  Combiner combiner;
  bool large = false;
  bool stand_in = false;  // its contents are those of the type inside it
  std::unique_ptr<Recipe> recipe;
  mutable std::unique_ptr<std::string> given_name;

 private:
  friend class Tally;
  friend class Digest;

  void compile();
  void sign();

  Composition blocks_;
  Count elements_ = 0;
  Bytes external_size_ = 0;
  Bytes alignment_ = 1;
  bool marked_ = false;

  bool compiled_ = false;
  std::uint32_t classes_ = 0;
  std::uint32_t hash_ = 0;
  Layout layout_;
  Bodies bodies_;  // the layout may also use those of inner types
};

const TypeMap& map_of(const Datatype& type) { return static_cast<const TypeMap&>(type); }

template <class Done, class Visit>
void TypeMap::bottom_up(Done done, Visit visit) const {
  std::vector<const TypeMap*> waiting;
  for (const TypeMap* type = this;;) {
    const std::size_t before = waiting.size();
    const auto require = [&](const Ref<const TypeMap>& inner) {
      if (done(*inner)) return;
      if (waiting.size() == before) waiting.push_back(type);
      waiting.push_back(inner.get());
    };
    if (!done(*type)) {
      if (type->blocks_.old) require(type->blocks_.old);
      for (const Ref<const TypeMap>& inner : type->blocks_.types) require(inner);
      if (waiting.size() == before) visit(*type);
    }
    if (waiting.empty()) return;
    type = waiting.back();
    waiting.pop_back();
  }
}

template <class Measure, class Visit>
TypeMap::Remainder TypeMap::walk_prefix(Count amount, Measure measure, Visit visit) const {
  for (const TypeMap* type = this;;) {
    const Count each = (type->*measure)();
    if (amount >= each) visit(*type, amount / each);
    amount %= each;
    if (amount == 0) return {nullptr, 0};
    if (type->scalar()) return {type, amount};
    const Composition& blocks = type->blocks_;
    Count block = 0;
    for (; !blocks.old; ++block) {
      const Count whole = blocks.length_of(block) * (blocks.type_of(block).*measure)();
      if (amount < whole) break;
      if (whole != 0) visit(blocks.type_of(block), blocks.length_of(block));
      amount -= whole;
    }
    type = &blocks.type_of(block);
  }
}

}  // namespace belay::core
