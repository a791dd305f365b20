// Formatting and raising errors inside the library. Importers need not include fmt.
module;
#include <fmt/core.h>
#include <cerrno>
#include <string>
#include <string_view>
#include <system_error>
export module belay.base.fail;
export import belay.base.error;

export namespace belay::core {

// The arguments are numbers and strings.
template <class... Args>
std::string text(fmt::format_string<const Args&...> format, const Args&... args) {
  return fmt::vformat(format, fmt::make_format_args(args...));
}

// Out of line and by value, so that a check costs its caller one branch and no stack.
// NOLINTBEGIN(performance-unnecessary-value-param)
template <class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void fail(ErrorClass error_class,
                                                 fmt::format_string<const Args&...> format, Args... args) {
  throw Error(error_class, text<Args...>(format, args...));
}
// NOLINTEND(performance-unnecessary-value-param)

// Raises the failure of a system call, with errno in words. `action` completes "Could not ...".
[[noreturn]] void fail_system(std::string_view action) {
  const int code = errno;
  const bool memory = code == ENOMEM || code == ENOSPC || code == EFBIG;
  const bool descriptors = code == EMFILE || code == ENFILE;
  fail(memory ? ErrorClass::no_mem : ErrorClass::other, "Could not {}: {}.{}", action,
       std::generic_category().message(code), descriptors ? " Raise the limit with `ulimit -n`." : "");
}

// Passes on the result of a system call that returns a negative number on failure.
template <class Result>
Result checked(Result result, std::string_view action) {
  if (result < 0) fail_system(action);
  return result;
}

}  // namespace belay::core
