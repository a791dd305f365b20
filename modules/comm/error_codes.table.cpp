// Keeping the user's error codes.
module;
#include <limits>
#include <map>
#include <string>
#include <string_view>
#include <utility>
module belay.comm.error_codes;
import belay.base.fail;

namespace belay::core {
namespace {

constexpr std::size_t longest_string = 511;
constexpr int first_tool_class = 1001;
constexpr int last_tool_class = 1018;

// Empty for a code that the standard does not define.
std::string predefined_string(int code) {
  const auto error_class = static_cast<ErrorClass>(code);
  if (!name_of(error_class).empty()) return text("{}: {}", name_of(error_class), meaning_of(error_class));
  if (code >= first_tool_class && code <= last_tool_class)
    return text("error {} of the tool interface", code);
  return code == ErrorCodes::last_predefined ? "MPI_ERR_LASTCODE: the last predefined error code" : "";
}

}  // namespace

int ErrorCodes::add(Added added) {
  if (last_used_ == std::numeric_limits<int>::max()) {
    fail(ErrorClass::other, "There are no more error codes. Remove the latest ones.");
  }
  added_.emplace(last_used_ + 1, std::move(added));
  return ++last_used_;
}

ErrorCodes::Added& ErrorCodes::added(int code) {
  const auto found = added_.find(code);
  if (found == added_.end()) {
    fail(ErrorClass::arg,
         "{} is not an error code that this program has added. "
         "Use one from MPI_Add_error_class or MPI_Add_error_code.",
         code);
  }
  return found->second;
}

void ErrorCodes::remove(int code) {
  if (added(code).has_string) {
    fail(ErrorClass::arg, "The error code {} has a string. Call MPI_Remove_error_string first.", code);
  }
  added_.erase(code);
  last_used_ = added_.empty() ? last_predefined : added_.rbegin()->first;
}

int ErrorCodes::add_class() {
  const int code = add({});
  return added(code).error_class = code;
}

int ErrorCodes::add_code(int error_class) {
  if (error_class == 0 || class_of(error_class) != error_class) {
    fail(ErrorClass::arg, "{} is not an error class. Use an MPI_ERR_ constant or MPI_Add_error_class.",
         error_class);
  }
  const int code = add({.error_class = error_class});
  if (error_class > last_predefined) ++added(error_class).codes;
  return code;
}

void ErrorCodes::add_string(int code, std::string_view words) {
  if (words.size() > longest_string) {
    fail(ErrorClass::arg, "The string has {} characters. Use one with at most {}.", words.size(),
         longest_string);
  }
  added(code).words = words;
  added(code).has_string = true;
}

void ErrorCodes::remove_class(int error_class) {
  const Added& entry = added(error_class);
  if (entry.error_class != error_class) {
    fail(ErrorClass::arg, "{} is an error code, not a class. Use MPI_Remove_error_code.", error_class);
  }
  if (entry.codes > 0) {
    fail(ErrorClass::arg, "The error class {} has {} codes. Remove them first.", error_class, entry.codes);
  }
  remove(error_class);
}

void ErrorCodes::remove_code(int code) {
  const int error_class = added(code).error_class;
  if (error_class == code) {
    fail(ErrorClass::arg, "{} is an error class, not a code. Use MPI_Remove_error_class.", code);
  }
  remove(code);
  if (error_class > last_predefined) --added(error_class).codes;
}

void ErrorCodes::remove_string(int code) {
  if (!std::exchange(added(code).has_string, false)) {
    fail(ErrorClass::arg, "The error code {} has no string to remove.", code);
  }
  added(code).words.clear();
}

bool ErrorCodes::knows(int code) const { return added_.contains(code) || !predefined_string(code).empty(); }

int ErrorCodes::class_of(int code) const {
  if (!knows(code)) {
    fail(ErrorClass::arg, "{} is not an error code. Pass one that an MPI call has returned or added.", code);
  }
  return added_.contains(code) ? added_.at(code).error_class : code;
}

std::string ErrorCodes::string_of(int code) const {
  return added_.contains(code) ? added_.at(code).words : predefined_string(class_of(code));
}

ErrorCodes& error_codes() {
  static auto* const codes = new ErrorCodes;  // calls may come after the destructors of statics
  return *codes;
}

}  // namespace belay::core
