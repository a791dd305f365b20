// Reading a whole number from text.
module;
#include <charconv>
#include <concepts>
#include <optional>
#include <string_view>
#include <system_error>
export module belay.base.number;

export namespace belay::core {

// Gives nothing unless all of `digits` is a number that fits.
template <std::integral Number>
std::optional<Number> whole_number(std::string_view digits, int base = 10) {
  Number number = 0;
  const auto [end, failure] = std::from_chars(digits.begin(), digits.end(), number, base);
  if (failure != std::errc{} || end != digits.end()) return std::nullopt;
  return number;
}

}  // namespace belay::core
