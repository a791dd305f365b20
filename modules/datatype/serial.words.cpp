// The serial form is 64-bit words: a record for each type, inner ones first. A record is a named
// type's value, or `derived` and then its blocks, which refer to earlier records by number.
module;
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>
module belay.datatype.serial;
import belay.base.fail;
import belay.datatype.typemap;

namespace belay::core {
namespace {

using Word = std::int64_t;
constexpr Word derived = 0;
constexpr Word no_record = -1;

class Writer {
 public:
  [[nodiscard]] bool has(const TypeMap& type) const { return numbers_.contains(&type); }

  void write(const TypeMap& type) {
    if (type.combiner == Combiner::named) {
      words_.push_back(static_cast<Word>(type.basic()));
    } else {
      const Composition& blocks = type.blocks();
      words_.insert(words_.end(), {derived, blocks.count, blocks.length, blocks.first, blocks.stride,
                                   blocks.unit, blocks.old ? numbers_.at(blocks.old.get()) : no_record});
      write(blocks.lengths);
      write(blocks.displacements);
      words_.push_back(std::ssize(blocks.types));
      for (const Ref<const TypeMap>& member : blocks.types) words_.push_back(numbers_.at(member.get()));
      words_.insert(words_.end(), {Word{type.marked()}, type.lower_bound(), type.extent()});
    }
    numbers_.emplace(&type, std::ssize(numbers_));
  }

  [[nodiscard]] std::vector<std::byte> bytes() const {
    const auto bytes = std::as_bytes(std::span(words_));
    return {bytes.begin(), bytes.end()};
  }

 private:
  void write(const std::vector<Word>& list) {
    words_.push_back(std::ssize(list));
    words_.insert(words_.end(), list.begin(), list.end());
  }

  std::vector<Word> words_;
  std::unordered_map<const TypeMap*, Word> numbers_;
};

void require(bool condition) {
  if (!condition) {
    fail(ErrorClass::type,
         "A datatype from another rank is damaged. Check that all ranks use the same Belay.");
  }
}

class Reader {
 public:
  explicit Reader(std::span<const std::byte> bytes) : rest_(bytes) {}

  Ref<const Datatype> read_all() {
    Ref<TypeMap> newest;
    do {
      const Word head = word();
      newest = head == derived ? read_derived() : nullptr;
      records_.emplace_back(newest ? *newest : named(head));
    } while (!rest_.empty());
    if (newest) newest->commit();
    return records_.back();
  }

 private:
  static const TypeMap& named(Word value) {
    const auto id = static_cast<Predefined>(value);
    require(static_cast<Word>(id) == value && find_facts(id) != nullptr);
    return map_of(predefined_type(id));
  }

  Ref<TypeMap> read_derived() {
    Composition blocks{.count = word(), .length = word(), .first = word(), .stride = word(), .unit = word()};
    if (const Word old = word(); old != no_record) blocks.old = record(old);
    blocks.lengths = list(blocks.count);
    blocks.displacements = list(blocks.count);
    for (const Word member : list(blocks.count)) blocks.types.push_back(record(member));
    require(blocks.count >= 0 && blocks.length >= 0);
    require(
        std::all_of(blocks.lengths.begin(), blocks.lengths.end(), [](Count length) { return length >= 0; }));
    require(std::ssize(blocks.types) == (blocks.old ? 0 : blocks.count));
    const bool marked = word() != 0;
    const Markers markers{word(), word()};
    return make<TypeMap>(Combiner::resized, std::move(blocks),
                         marked ? std::optional(markers) : std::nullopt);
  }

  [[nodiscard]] const Ref<const TypeMap>& record(Word number) const {
    require(number >= 0 && number < std::ssize(records_));
    return records_[number];
  }

  // Empty, or with an entry for each block.
  std::vector<Word> list(Count blocks) {
    const Word size = word();
    require((size == 0 || size == blocks) && static_cast<std::size_t>(size) <= rest_.size() / sizeof(Word));
    std::vector<Word> words(size);
    for (Word& entry : words) entry = word();
    return words;
  }

  Word word() {
    Word value = 0;
    require(rest_.size() >= sizeof value);
    std::memcpy(&value, rest_.data(), sizeof value);
    rest_ = rest_.subspan(sizeof value);
    return value;
  }

  std::span<const std::byte> rest_;
  std::vector<Ref<const TypeMap>> records_;
};

}  // namespace

std::vector<std::byte> serialise(const Datatype& type) {
  Writer writer;
  map_of(type).bottom_up([&](const TypeMap& inner) { return writer.has(inner); },
                         [&](const TypeMap& inner) { writer.write(inner); });
  return writer.bytes();
}

Ref<const Datatype> deserialise(std::span<const std::byte> bytes) { return Reader(bytes).read_all(); }

}  // namespace belay::core
