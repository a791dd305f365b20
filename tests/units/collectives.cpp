// Every collective algorithm, in every form, against a serial result; and calls that disagree.
#include <doctest/doctest.h>
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <functional>
#include <numeric>
#include <random>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>
#include "collective_trial.hpp"
import belay.collective.collective;
import belay.datatype.constructors;
import belay.message.engine;
import belay.message.persistent;

using namespace belay;
using namespace belay::core;
using namespace belay::core::trials;

namespace {

// Half of the runs have no budget for eager messages, so that every send waits for its receive.
Cluster::Options narrow(int ranks, unsigned seed) {
  Cluster::Options options{.ranks = ranks, .seed = seed, .packet_size = 256, .packets_in_flight = 8};
  if (seed % 2 == 0) options.settings.unexpected_budget = 0;
  return options;
}

// Hosts of one size, of growing sizes, taken in turn, and in no order.
const std::array<int (*)(int), 4> placements{
    [](int rank) { return rank / 2; }, [](int rank) { return static_cast<int>(std::sqrt(rank)); },
    [](int rank) { return rank % 3; }, [](int rank) { return static_cast<int>(mixed(rank, 0, 0) >> 62); }};

Cluster::Options spread(Cluster::Options options, int placement) {
  if (placement >= 0) options.host_of = placements[placement];
  return options;
}

void run_trials(Engine& engine, const Context& context, unsigned first_seed, unsigned trials) {
  for (unsigned seed = first_seed; seed < first_seed + trials; ++seed) {
    if (!Trial(engine, context, seed).passes()) {
      FAIL_CHECK("wrong result: rank ", context.rank(), " of ", context.size(), ", seed ", seed);
    }
  }
}

template <class T>
Data data_of(std::vector<T>& values, Predefined type = Predefined::uint64) {
  return {reinterpret_cast<std::byte*>(values.data()), std::ssize(values), &predefined_type(type)};
}

// The error of a call, or one of class success.
Error outcome(Engine& engine, const Context& context, const Collective& call) {
  try {
    run_collective(engine, context, call);
    return {ErrorClass::success, ""};
  } catch (const Error& error) {
    return error;
  }
}

const Reduction& sum() { return predefined_reduction(Operator::sum); }

void check_still_works(Engine& engine, const Context& world) {
  std::vector<Word> ones{1};
  run_collective(engine, world, Collective::allreduce(ones.data(), data_of(ones), sum()));
  CHECK(ones[0] == static_cast<Word>(world.size()));
}

}  // namespace

TEST_CASE("every collective gives the serial result") {
  for (int ranks = 1; ranks <= 17; ++ranks) {
    for (unsigned run = 0; run < 2; ++run) {
      Cluster::run(narrow(ranks, run), [&](Engine& engine, const Context& world) {
        run_trials(engine, world, 1000 * ranks + 500 * run, ranks <= 8 ? 165 : 55);
      });
    }
  }
}

TEST_CASE("every collective gives the serial result over several hosts") {
  for (const int ranks : {3, 4, 7, 12, 19}) {
    for (int placement = 0; placement < std::ssize(placements); ++placement) {
      Cluster::run(spread(narrow(ranks, placement + ranks), placement),
                   [&](Engine& engine, const Context& world) {
                     run_trials(engine, world, 1000 * ranks + 200 * placement, ranks <= 7 ? 110 : 44);
                     const auto backwards = make<Context>(
                         ContextId{2}, make<Group>(Process{ranks - 1}, ranks, -1), ranks - 1 - world.rank());
                     run_trials(engine, *backwards, 1000 * ranks + 200 * placement + 110, 22);
                   });
    }
  }
}

TEST_CASE("every collective on an intercommunicator gives the serial result") {
  for (int ranks = 2; ranks <= 13; ++ranks) {
    Cluster::run(spread(narrow(ranks, ranks), ranks % 5 - 1), [&](Engine& engine, const Context& world) {
      const int cut = 1 + ranks / 3;
      const Ref<Group> low = make<Group>(Process{0}, cut);
      const Ref<Group> high = make<Group>(Process{cut}, ranks - cut);
      const bool above = world.rank() >= cut;
      const auto both = make<Context>(ContextId{2}, above ? high : low, world.rank() - (above ? cut : 0),
                                      above ? low : high);
      run_trials(engine, *both, 1000 * ranks, 90);
      std::vector<Word> ones{1};
      run_collective(engine, *both, Collective::allreduce(ones.data(), data_of(ones), sum()).locally());
      CHECK(ones[0] == static_cast<Word>(both->size()));
    });
  }
}

TEST_CASE("no rank leaves a barrier before all have entered it") {
  for (const auto& [size, placement] : {std::pair{2, -1}, {5, -1}, {17, -1}, {11, 1}, {11, 3}}) {
    const int ranks = size;
    int entered = 0;
    Cluster::run(spread({.ranks = ranks}, placement), [&](Engine& engine, const Context& world) {
      for (int round = 0; round < ranks; ++round) {
        for (int polls = 0; world.rank() == round && polls < 20; ++polls) engine.poll();
        ++entered;
        run_collective(engine, world, Collective::barrier());
        CHECK(entered >= (round + 1) * ranks);
      }
    });
  }
}

TEST_CASE("a sum of reals has the same bits on every rank and in every run") {
  for (const auto& [ranks, placement] : {std::pair{3, -1}, {6, -1}, {13, -1}, {10, 1}, {8, 2}}) {
    for (const int count : {5, 3000, 30000}) {
      std::vector<double> first;
      for (unsigned seed = 1; seed <= 2; ++seed) {
        Cluster::run(spread({.ranks = ranks, .seed = seed}, placement), [&](Engine& engine,
                                                                            const Context& world) {
          std::vector<double> values(count);
          for (int index = 0; index < count; ++index)
            values[index] = 1e9 / (1.0 + index + 77777.0 * world.rank());
          run_collective(engine, world,
                         Collective::allreduce(values.data(), data_of(values, Predefined::double_), sum()));
          if (first.empty()) first = values;
          CHECK(values == first);
        });
      }
    }
  }
}

TEST_CASE("short collectives take logarithmic rounds") {
  constexpr int ranks = 100;
  for (int pattern = 1; pattern <= static_cast<int>(Pattern::exscan); ++pattern) {
    const auto totals =
        Cluster::run({.ranks = ranks, .lockstep = true}, [&](Engine& engine, const Context& world) {
          std::vector<Word> send(ranks);
          std::vector<Word> receive(ranks);
          Collective call = Collective::allreduce(send.data(), slice(data_of(receive), 0, 1), sum());
          call.pattern = static_cast<Pattern>(pattern);
          run_collective(engine, world, call);
        });
    const int logarithm = std::bit_width(unsigned{ranks});
    CHECK(totals.rounds > 0);
    CHECK(totals.rounds <= logarithm + 1);
    CHECK(totals.packets <= 2 * ranks * logarithm);
  }
}

TEST_CASE("payloads past 2 GiB") {
  // All elements lie at one address, which needs no such memory.
  constexpr Count words = 4096;
  constexpr Count elements = (Count{1} << 31) / (words * sizeof(Word)) + 1;
  const Ref<Datatype> type = resized_type(*contiguous_type(words, word_type()), 0, 0);
  type->commit();
  const auto past_the_limit = struct_type({elements, 1}, {0, words * sizeof(Word)},
                                          std::array<const Datatype*, 2>{type.get(), &word_type()});
  past_the_limit->commit();
  Cluster::run({.ranks = 3, .packet_size = 64 * kib, .packets_in_flight = 4}, [&](Engine& engine,
                                                                                  const Context& world) {
    std::vector<Word> values(words + 1, world.rank());
    run_collective(engine, world, Collective::broadcast({data_of(values).base, 1, past_the_limit.get()}, 1));
    CHECK(values == std::vector<Word>(words + 1, 1));

    Count reduced = 0;
    const auto counting = user_reduction([&](auto, auto, Count count, auto&) { reduced += count; }, true);
    run_collective(engine, world,
                   Collective::scan(values.data(), {data_of(values).base, elements, type.get()}, *counting));
    CHECK(reduced == (world.rank() > 0 ? elements : 0));
  });
}

TEST_CASE("persistent calls can be started in any order") {
  Cluster::run(narrow(5, 2), [](Engine& engine, const Context& world) {
    std::vector<std::vector<Word>> values{{1}, {10}, {100}};
    std::vector<Ref<Request>> requests;
    requests.reserve(values.size());
    for (auto& value : values) {
      requests.push_back(
          persistent_collective(engine, world, Collective::allreduce(value.data(), data_of(value), sum())));
    }
    for (int turn = 0; turn < 3; ++turn)
      static_cast<Persistent&>(*requests[(turn + world.rank()) % 3]).start();
    for (const auto& request : requests) engine.wait(*request);
    CHECK(values == std::vector<std::vector<Word>>{{5}, {50}, {500}});
  });
}

TEST_CASE("calls that disagree are named") {
  struct Case {
    std::function<Collective(std::vector<Word>&)> call;
    ErrorClass error_class;
    std::string words;
  };
  const auto reduce_by = [](Operator id, Rank root, Count count, Predefined type = Predefined::uint64) {
    return [=](std::vector<Word>& values) {
      return Collective::reduce(values.data(), slice(data_of(values, type), 0, count),
                                predefined_reduction(id), root);
    };
  };
  const std::vector<Case> cases{
      {[](auto& values) { return Collective::broadcast(data_of(values), 1); }, ErrorClass::not_same,
       "rank 1 called broadcast with root 1 on an internal context, but this rank called reduce by MPI_SUM "
       "with root 0"},
      {reduce_by(Operator::max, 0, 4), ErrorClass::not_same, "reduce by MPI_MAX"},
      {reduce_by(Operator::sum, 0, 3), ErrorClass::count, "rank 1 sent only 24 bytes"},
      {reduce_by(Operator::sum, 0, 5), ErrorClass::truncate, "rank 1 sent more than 32 bytes"},
      {reduce_by(Operator::sum, 0, 10000), ErrorClass::count, "rank 1 gave another amount"},
      {reduce_by(Operator::sum, 0, 4, Predefined::double_), ErrorClass::type, "MPI_DOUBLE"}};
  Cluster::run({.ranks = 2}, [&](Engine& engine, const Context& world) {
    for (const Case& wrong : cases) {
      std::vector<Word> values(10000);
      const Error error = outcome(
          engine, world, world.rank() == 0 ? reduce_by(Operator::sum, 0, 4)(values) : wrong.call(values));
      if (world.rank() == 0) {
        CHECK(error.error_class() == wrong.error_class);
        CHECK_MESSAGE(std::string(error.what()).find(wrong.words) != std::string::npos,
                      std::string(error.what()));
      }
      check_still_works(engine, world);
    }
  });
}

TEST_CASE("a rank with the wrong count gives no rank a wrong sum, and hangs none") {
  for (int ranks = 2; ranks <= 12; ++ranks) {
    Cluster::run(
        spread(narrow(ranks, ranks), std::max(ranks - 10, -1)), [](Engine& engine, const Context& world) {
          for (Rank wrong = 0; wrong < world.size(); ++wrong) {
            for (const int count : {3, 3000}) {
              std::vector<Word> values(count + (world.rank() == wrong ? 1 : 0));
              const Error error =
                  outcome(engine, world, Collective::allreduce(values.data(), data_of(values), sum()));
              CHECK(error.error_class() != ErrorClass::success);
              check_still_works(engine, world);
            }
          }
        });
  }
}

TEST_CASE("an operation that throws ends the call on every rank") {
  Cluster::run(narrow(6, 2), [](Engine& engine, const Context& world) {
    const auto throwing = user_reduction(
        [&](auto&&... /*operands*/) {
          if (world.rank() == 1) throw std::domain_error("no such sum");
        },
        true);
    std::vector<Word> values(100);
    const Collective call = Collective::allreduce(values.data(), data_of(values), *throwing);
    if (world.rank() == 1) {
      CHECK_THROWS_AS(run_collective(engine, world, call), std::domain_error);
    } else {
      CHECK(outcome(engine, world, call).error_class() == ErrorClass::other);
    }
    check_still_works(engine, world);
  });
}

TEST_CASE("a call that is let go frees its buffers at once, and fails on the other ranks") {
  Cluster::run(narrow(8, 2), [](Engine& engine, const Context& world) {
    std::vector<Word> values(300);
    const Ref<Request> request =
        start_collective(engine, world, Collective::allreduce(values.data(), data_of(values), sum()));
    if (world.rank() == 3) {
      CHECK(request->let_go());
      values = std::vector<Word>();
    }
    engine.wait(*request);
    // The even ranks need only what it had already sent.
    CHECK((request->error() != nullptr || world.rank() % 2 == 0));
    check_still_works(engine, world);
  });
}
