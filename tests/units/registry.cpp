// Handles, and the slots behind them.
#include <doctest/doctest.h>
#include <cstdint>
#include <map>
#include <random>
#include <string>
#include <vector>
import belay.base.error;
import belay.registry.registry;

using namespace belay::core;

namespace {

template <Kind K>
struct Counted : Object {
  static constexpr Kind kind = K;
  static inline int alive = 0;
  Counted() { ++alive; }
  ~Counted() override { --alive; }
};
using Comm = Counted<Kind::comm>;
using Type = Counted<Kind::datatype>;

std::string complaint(const Registry& registry, Handle handle) {
  try {
    registry.get<Comm>(handle);
  } catch (const belay::Error& error) {
    CHECK(error.error_class() == belay::ErrorClass::comm);
    return error.what();
  }
  return "";
}

}  // namespace

TEST_CASE("each kind of bad handle is named") {
  Registry registry;
  const Handle freed = registry.add(make<Comm>());
  registry.remove(freed);
  const Handle reused = registry.add(make<Comm>());
  CHECK(complaint(registry, reused).empty());
  CHECK(complaint(registry, freed).starts_with("The communicator has already been freed"));
  CHECK(complaint(registry, Handle{256}).starts_with("The communicator is MPI_COMM_NULL"));
  CHECK(complaint(registry, registry.add(make<Type>())).find("(datatype)") != std::string::npos);
  CHECK(complaint(registry, Handle{0x7ffd1234}).starts_with("0x7ffd1234 is not the handle"));
  CHECK(complaint(registry, Handle::none).starts_with("0x0 is not the handle"));
}

TEST_CASE("freeing gives up only the user's claim") {
  Registry registry;
  const Handle handle = registry.add(make<Comm>());
  Ref<Comm> pending = registry.get<Comm>(handle);
  CHECK(registry.share(*pending) == handle);
  registry.remove(handle);
  CHECK(registry.find<Comm>(handle) == pending.get());
  registry.remove(handle);
  CHECK(registry.find<Comm>(handle) == nullptr);
  {
    const Registry::Revival revival(registry, *pending);
    CHECK(revival.handle() == handle);
    CHECK(registry.find<Comm>(registry.from_integer(registry.to_integer(handle))) == pending.get());
    CHECK_THROWS_AS(registry.remove(handle), belay::Error);
  }
  CHECK(registry.find<Comm>(handle) == nullptr);
  CHECK(Comm::alive == 1);
  pending = nullptr;
  CHECK(Comm::alive == 0);
}

TEST_CASE("handles and integers stay distinct under random churn") {
  Registry registry;
  std::mt19937 random(1);
  std::map<std::int32_t, Handle> live;
  std::map<std::int32_t, Handle> freed;
  for (int step = 0; step < 20000; ++step) {
    if (live.empty() || random() % 5 < 3) {
      const Handle handle = registry.add(make<Comm>());
      REQUIRE(live.emplace(registry.to_integer(handle), handle).second);
    } else {
      const auto victim = live.lower_bound(static_cast<std::int32_t>(random() % live.rbegin()->first));
      registry.remove(victim->second);
      freed.insert(live.extract(victim));
    }
  }
  for (const auto& [integer, handle] : live) REQUIRE(registry.from_integer(integer) == handle);
  for (const auto& [integer, handle] : freed) {
    REQUIRE(registry.find<Comm>(handle) == nullptr);
    REQUIRE(registry.find<Comm>(registry.from_integer(integer)) == nullptr);
  }
  CHECK(Comm::alive == live.size());
}
