// The form of what Belay prints.
module;
#include <string>
#include <string_view>
export module belay.base.report;

export namespace belay::core {

// Ends the words of an error that only follows from another rank's, which is the one worth printing.
inline constexpr const char* follows_another = "See the error of the rank where it first failed.";

// "belay: HEADING", and the lines of `body` indented under it.
std::string report(std::string_view heading, std::string_view body) {
  std::string lines = "belay: " + std::string(heading) + "\n  ";
  for (const char letter : body) lines += letter == '\n' ? "\n  " : std::string(1, letter);
  return lines + "\n";
}

}  // namespace belay::core
