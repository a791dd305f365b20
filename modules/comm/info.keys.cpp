// Setting and finding the keys of an info object.
module;
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>
module belay.comm.info;
import belay.base.fail;

namespace belay::core {
namespace {

std::string_view checked_key(std::string_view key) {
  if (key.empty() || key.size() > Info::longest_key) {
    fail(ErrorClass::info_key, "The key has {} characters. Use one with 1 to {}.", key.size(),
         Info::longest_key);
  }
  return key;
}

}  // namespace

std::optional<std::string_view> Info::get(std::string_view key) const {
  const auto found = values_.find(checked_key(key));
  if (found == values_.end()) return std::nullopt;
  return found->second;
}

void Info::set(std::string_view key, std::string_view value) {
  if (value.size() > longest_value) {
    fail(ErrorClass::info_value, "The value for \"{}\" has {} characters. Use one with at most {}.", key,
         value.size(), longest_value);
  }
  const auto [entry, added] = values_.insert_or_assign(std::string(checked_key(key)), std::string(value));
  if (added) order_.push_back(&entry->first);
}

void Info::erase(std::string_view key) {
  const auto found = values_.find(checked_key(key));
  if (found == values_.end()) {
    fail(ErrorClass::info_nokey, "The info object has no key \"{}\". Keys are case-sensitive.", key);
  }
  std::erase(order_, &found->first);
  values_.erase(found);
}

void Info::merge(const Info& other) {
  for (const std::string* key : other.order_) set(*key, other.values_.at(*key));
}

Ref<Info> Info::copy() const {
  auto twin = make<Info>();
  twin->merge(*this);
  return twin;
}

std::string_view Info::key(int number) const {
  if (number < 0 || number >= size()) {
    fail(ErrorClass::arg, "There is no key number {}: the info object has {}, numbered from 0.", number,
         size());
  }
  return *order_[number];
}

}  // namespace belay::core
