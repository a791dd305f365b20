// mistakes.c, for those mistakes that the types of the C++ interface allow.
#include <source_location>
#include <string_view>
#include <utility>
import belay;

int main(int /*argc*/, char** argv) {
  const std::string_view name = argv[1];
  const bool wrong = std::string_view(argv[2]) == "wrong";
  return belay::run([&](const belay::Comm& world) {
    const int other = 1 - world.rank();
    int number = 0;
    if (name == "both_send_first") {
      const bool first = wrong || world.rank() == 0;
      if (!first) world.recv(number, {.from = other});
      world.send(number, {.to = other});  // send first
      if (first) world.recv(number, {.from = other});
    } else {
      auto window = belay::Window<int>::allocate(world, 2);
      auto epoch = window.fence();
      epoch.put(number, {.rank = 0, .index = wrong || other == 0 ? 0U : 1U});  // put
      std::move(epoch).close();
    }
  });
}
