// The hints of a communicator. Belay matches as fast without the standard's assertions, so it only
// remembers them, for tools and libraries that ask. Any other key is dropped.
module;
#include <array>
#include <optional>
#include <string_view>
#include <utility>
export module belay.comm.hints;
export import belay.comm.communicator;
import belay.comm.surroundings;

namespace belay::core {

constexpr std::array<std::string_view, 5> assertions{"mpi_assert_no_any_tag", "mpi_assert_no_any_source",
                                                     "mpi_assert_exact_length", "mpi_assert_allow_overtaking",
                                                     "mpi_assert_strict_persistent_collective_ordering"};

export void set_hint(Communicator& communicator, std::string_view key, std::string_view value) {
  Ref<Info> hints = communicator.hints ? communicator.hints->copy() : make<Info>();
  hints->set(key, value);
  communicator.hints = std::move(hints);
}

// Hints that `given` does not mention keep their values.
export void take_hints(Communicator& communicator, const Info& given) {
  for (const std::string_view key : assertions) {
    const std::optional<std::string_view> value = given.get(key);
    if (value && (*value == "true" || *value == "false")) set_hint(communicator, key, *value);
  }
}

// With the defaults.
export Ref<Info> hints_in_use(const Communicator& communicator) {
  auto hints = make<Info>();
  for (const std::string_view key : assertions) hints->set(key, "false");
  hints->set("mpi_memory_alloc_kinds", memory_kinds);
  if (communicator.hints) hints->merge(*communicator.hints);
  return hints;
}

}  // namespace belay::core
