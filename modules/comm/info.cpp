// Info objects: keys with text values, numbered in the order in which they were first set.
module;
#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>
export module belay.comm.info;
export import belay.registry.object;

export namespace belay::core {

class Info : public Object {
 public:
  static constexpr Kind kind = Kind::info;
  // One less than the ABI's sizes of buffers, which hold a terminator too.
  static constexpr std::size_t longest_key = 255;
  static constexpr std::size_t longest_value = 1023;

  // These raise MPI_ERR_INFO_KEY for a key that is empty or too long.
  [[nodiscard]] std::optional<std::string_view> get(std::string_view key) const;
  void set(std::string_view key, std::string_view value);
  void erase(std::string_view key);

  // Sets every key of `other`.
  void merge(const Info& other);
  [[nodiscard]] Ref<Info> copy() const;

  [[nodiscard]] int size() const { return static_cast<int>(order_.size()); }
  [[nodiscard]] std::string_view key(int number) const;

 private:
  std::map<std::string, std::string, std::less<>> values_;
  std::vector<const std::string*> order_;  // of the keys in values_
};

}  // namespace belay::core
