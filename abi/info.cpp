// Info objects.
module;
#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>
export module belay.abi.info;
import belay.abi;
import belay.comm.surroundings;

namespace belay::abi {
using namespace core;

// A value, if there is one, and whether there is.
template <class Value>
using Found = std::pair<std::optional<Value>, bool>;

Info& changeable(Info& info) {
  if (Registry::predefined(info.handle())) {
    fail(ErrorClass::info, "MPI_INFO_ENV cannot be changed or freed. Use a copy from MPI_Info_dup.");
  }
  return info;
}

}  // namespace belay::abi

export namespace belay::abi {

Ref<Info> info_create() { return make<Info>(); }

Ref<Info> info_create_env(int argc, char** argv) {
  const bool given = kind::natural::in("argc", argc) > 0 && argv != nullptr;
  const auto words =
      given ? std::vector<std::string>(argv, std::find(argv, argv + argc, nullptr)) : own_command_line();
  return launch_info(words);
}

Ref<Info> info_dup(const Info& info) { return info.copy(); }

void info_free(Held<Info> info) {
  changeable(kind::info::in("info", c_handle<void*>(info.handle)));
  info.release();
}

void info_set(Info& info, std::string_view key, std::string_view value) { changeable(info).set(key, value); }
void info_delete(Info& info, std::string_view key) { changeable(info).erase(key); }

int info_get_nkeys(const Info& info) { return info.size(); }
std::string_view info_get_nthkey(const Info& info, int number) { return info.key(number); }

Found<std::string_view> info_get_string(const Info& info, std::string_view key) {
  const auto value = info.get(key);
  return {value, value.has_value()};
}

Found<std::string_view> info_get(const Info& info, std::string_view key, int /*length*/) {
  return info_get_string(info, key);
}

Found<int> info_get_valuelen(const Info& info, std::string_view key) {
  const auto value = info.get(key);
  return value ? Found<int>(value->size(), true) : Found<int>();
}

}  // namespace belay::abi
