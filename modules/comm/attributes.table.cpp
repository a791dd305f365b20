// Keeping attributes. A callback may change the table, so no position in it is held across one.
module;
#include <cstdint>
#include <iterator>
#include <list>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>
module belay.comm.attributes;
import belay.base.error;

namespace belay::core {

class Attributes::Table : public Object {
 public:
  struct Entry {
    Ref<Keyval> key;
    Attribute attribute;
    bool leaving = false;  // its delete callback is running, and must not run again
  };

  ~Table() override {
    while (!entries.empty()) remove(*entries.back().key);
  }

  Entry* find(const Keyval& key) {
    const auto found = places_.find(&key);
    return found == places_.end() ? nullptr : &*found->second;
  }

  void put(Keyval& key, Attribute attribute) {
    const auto place = entries.insert(entries.end(), {.key = key, .attribute = attribute});
    const auto [old, added] = places_.try_emplace(&key, place);
    if (added) {
      ++key.uses_;
    } else {
      entries.erase(std::exchange(old->second, place));
    }
  }

  void remove(Keyval& key) noexcept {
    const Ref<Keyval> kept = key;
    const auto place = places_.extract(&key);
    if (place.empty()) return;
    entries.erase(place.mapped());
    if (--key.uses_ == 0) key.on_unused();
  }

  // Runs the delete callback, if the key has a value.
  void retire(const Object& owner, Keyval& key) {
    Entry* entry = find(key);
    if (entry == nullptr || std::exchange(entry->leaving, true)) return;
    try {
      key.on_delete(owner, entry->attribute);
    } catch (...) {
      if (Entry* staying = find(key)) staying->leaving = false;
      throw;
    }
  }

  std::list<Entry> entries;  // in the order in which they were set

 private:
  std::unordered_map<const Keyval*, std::list<Entry>::iterator> places_;
};

Attributes::Table& Attributes::table() const {
  if (!slot_) slot_ = make<Table>();
  return static_cast<Table&>(*slot_);
}

const Attribute* Attributes::find(const Keyval& key) const {
  const Table::Entry* entry = slot_ ? table().find(key) : nullptr;
  return entry == nullptr ? nullptr : &entry->attribute;
}

void Attributes::set(Keyval& key, Attribute attribute) const {
  const Ref<Keyval> kept = key;
  table().retire(*owner_, key);
  table().put(key, attribute);
}

void Attributes::erase(Keyval& key) const {
  const Ref<Keyval> kept = key;
  table().retire(*owner_, key);
  table().remove(key);
}

void Attributes::erase_all() const {
  while (!table().entries.empty()) erase(*table().entries.back().key);
}

void Attributes::copy_all(const Attributes& twin) const {
  std::vector<Ref<Keyval>> keys;
  for (const Table::Entry& entry : table().entries) keys.push_back(entry.key);
  try {
    for (const Ref<Keyval>& key : keys) {
      const Attribute* original = find(*key);
      if (original == nullptr) continue;
      if (const auto copy = key->on_copy(*owner_, *original)) twin.table().put(*key, *copy);
    }
  } catch (...) {
    // The copies so far may own something. The failure to report is the first one.
    // NOLINTNEXTLINE(modernize-loop-convert)
    for (auto key = keys.rbegin(); key != keys.rend(); ++key) {
      try {
        twin.erase(**key);
      } catch (const Error&) {
        twin.table().remove(**key);
      }
    }
    throw;
  }
}

}  // namespace belay::core
