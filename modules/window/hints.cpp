// The hints of a window. Belay gives the strongest guarantees whatever they say, so it only remembers
// them, for tools and libraries that ask. Any other key is dropped.
module;
#include <array>
#include <optional>
#include <string_view>
#include <utility>
export module belay.window.hints;
export import belay.window.window;
import belay.comm.surroundings;

namespace belay::core {

constexpr auto default_window_hints = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"no_locks", "false"},
    {"accumulate_ordering", "rar,raw,war,waw"},
    {"accumulate_ops", "same_op_no_op"},
    {"mpi_accumulate_granularity", "0"},
    {"same_size", "false"},
    {"same_disp_unit", "false"},
    {"alloc_shared_noncontig", "false"},
});

// With the defaults.
export Ref<Info> hints_in_use(const Window& window) {
  auto hints = make<Info>();
  for (const auto& [key, value] : default_window_hints) hints->set(key, value);
  hints->set("mpi_memory_alloc_kinds", memory_kinds);
  if (window.hints) hints->merge(*window.hints);
  return hints;
}

// Hints that `given` does not mention keep their values.
export void take_hints(Window& window, const Info& given) {
  if (given.size() == 0) return;
  Ref<Info> hints = hints_in_use(window);
  for (const auto& [key, usual] : default_window_hints) {
    const std::optional<std::string_view> value = given.get(key);
    if (value && (usual != "false" || *value == "true" || *value == "false")) hints->set(key, *value);
  }
  window.hints = std::move(hints);
}

}  // namespace belay::core
