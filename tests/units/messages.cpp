// The engine's protocols, on a simulated network.
#include <doctest/doctest.h>
#include <algorithm>
#include <array>
#include <deque>
#include <numeric>
#include <random>
#include <vector>
#include "cluster.hpp"
import belay.message.engine;

using namespace belay;
using namespace belay::core;

namespace {

using Numbers = std::vector<int>;

Data data_of(Numbers& numbers) {
  return {reinterpret_cast<std::byte*>(numbers.data()), std::ssize(numbers),
          &predefined_type(Predefined::int_)};
}

Numbers counting(std::size_t size, int first) {
  Numbers numbers(size);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

void finish(Engine& engine, const Ref<Request>& request) {
  if (request) engine.wait(*request);
}

void meet(Engine& engine, const Context& world) {
  const Address other{.rank = 1 - world.rank(), .tag = 0, .lane = Lane::collective};
  finish(engine, engine.send(world, raw_bytes(nullptr, 0), other));
  finish(engine, engine.receive(world, raw_bytes(nullptr, 0), other));
}

// The messages from each sender to rank 0. A message starts with its place in this list.
struct Plan {
  Plan(unsigned seed, int senders, int length) : tags(senders + 1), sizes(senders + 1) {
    std::minstd_rand random(seed);
    for (int sender = 1; sender <= senders; ++sender) {
      for (int index = 0; index < length; ++index) {
        tags[sender].push_back(static_cast<int>(random() % 5));
        sizes[sender].push_back(1 + random() % (random() % 16 == 0 ? largest : 20));
      }
    }
  }
  static constexpr std::size_t largest = 20000;
  std::vector<std::vector<Tag>> tags;
  std::vector<std::vector<std::size_t>> sizes;
};

}  // namespace

TEST_CASE("each receive, in posting order, takes a sender's oldest message that it matches") {
  constexpr int senders = 3;
  constexpr int length = 60;
  for (unsigned seed = 1; seed <= 12; ++seed) {
    CAPTURE(seed);
    const Plan plan(seed, senders, length);
    Cluster::Options options{
        .ranks = senders + 1, .seed = seed, .packet_size = 4096, .packets_in_flight = 1 + seed * 3};
    if (seed % 3 == 0) options.settings.unexpected_budget = 20 * kib * (seed - 3);
    Cluster::run(options, [&](Engine& engine, const Context& world) {
      std::minstd_rand random(seed * 77 + world.rank());
      std::deque<Numbers> buffers;
      std::vector<Ref<Request>> requests;
      if (world.rank() != 0) {
        for (int index = 0; index < length; ++index) {
          buffers.push_back(counting(plan.sizes[world.rank()][index], index));
          const SendMode mode = random() % 5 == 0 ? SendMode::synchronous : SendMode::standard;
          requests.push_back(
              engine.send(world, data_of(buffers.back()), {0, plan.tags[world.rank()][index]}, mode));
          if (random() % 3 == 0) engine.poll();
        }
        for (const auto& request : requests) finish(engine, request);
        return;
      }
      // Odd seeds let the messages pile up, and even ones the receives.
      for (unsigned polls = 0; polls < (seed % 2) * 1000; ++polls) engine.poll();
      std::vector<Address> patterns;
      const auto post = [&](Address pattern) {
        patterns.push_back(pattern);
        requests.push_back(engine.receive(world, data_of(buffers.emplace_back(Plan::largest)), pattern));
      };
      for (int count = 0; count < senders * length; ++count) {
        post({random() % 3 == 0 ? any_source : static_cast<Rank>(1 + random() % senders),
              random() % 4 == 0 ? any_tag : static_cast<Tag>(random() % 5)});
        if (random() % 8 == 0) engine.poll();
      }
      for (int count = 0; count < senders * length; ++count) post({});
      engine.wait_until([&] { return std::ranges::count_if(requests, &Request::done) == senders * length; });

      std::vector<std::vector<bool>> taken(senders + 1, std::vector<bool>(length));
      const auto oldest = [&](Rank source, Tag tag) {
        int index = 0;
        while (index < length &&
               (taken[source][index] || (tag != any_tag && plan.tags[source][index] != tag)))
          ++index;
        return index;
      };
      for (std::size_t turn = 0; turn < requests.size(); ++turn) {
        const Address pattern = patterns[turn];
        if (!requests[turn]->done()) {  // then no later receive took a message that it matches
          for (Rank source = 1; source <= senders; ++source) {
            if (pattern.rank == any_source || pattern.rank == source)
              CHECK(oldest(source, pattern.tag) == length);
          }
          requests[turn]->cancel();
          CHECK(requests[turn]->status().cancelled);
          continue;
        }
        const Status& status = requests[turn]->status();
        const int index = oldest(status.source, pattern.tag);
        REQUIRE(index < length);
        CHECK((pattern.rank == any_source || pattern.rank == status.source));
        CHECK(status.tag == plan.tags[status.source][index]);
        buffers[turn].resize(status.bytes / sizeof(int));
        CHECK(buffers[turn] == counting(plan.sizes[status.source][index], index));
        taken[status.source][index] = true;
      }
    });
  }
}

TEST_CASE("a sender that outruns its receiver fills the budget, waits, and keeps its order") {
  constexpr int messages = 200;
  constexpr std::size_t length = 64 * kib / sizeof(int);
  Cluster::Options options;
  options.settings.unexpected_budget = 4 * mib;
  int sent = 0;
  Cluster::run(options, [&](Engine& engine, const Context& world) {
    if (world.rank() == 0) {
      for (; sent < messages; ++sent) {
        Numbers numbers = counting(length, sent);
        finish(engine, engine.send(world, data_of(numbers), {1, 0}));
      }
      return;
    }
    for (int polls = 0; polls < 1500; ++polls) engine.poll();
    CHECK(sent * 64 * kib <= 4 * mib);
    CHECK(sent * 64 * kib > 3 * mib);
    for (int index = 0; index < messages; ++index) {
      Numbers numbers(length);
      finish(engine, engine.receive(world, data_of(numbers), {0, 0}));
      CHECK(numbers == counting(length, index));
    }
  });
}

TEST_CASE("the last of many messages can be received first, with no budget at all") {
  constexpr int messages = 3000;
  Cluster::Options options;
  options.settings.unexpected_budget = 0;
  Cluster::run(options, [&](Engine& engine, const Context& world) {
    Numbers numbers = counting(messages, 0);
    const auto element = [&](int index) { return raw_bytes(&numbers[index], sizeof(int)); };
    std::vector<Ref<Request>> requests;
    for (int index = 0; index < messages && world.rank() == 0; ++index) {
      requests.push_back(engine.send(world, element(index), {1, index}));
    }
    for (const auto& request : requests) finish(engine, request);
    for (int index = messages - 1; index >= 0 && world.rank() == 1; --index) {
      numbers[index] = -1;
      finish(engine, engine.receive(world, element(index), {0, index}));
    }
    CHECK(numbers == counting(messages, 0));
  });
}

TEST_CASE("a send buffer that is taken back can be overwritten at once") {
  for (int polls = 0; polls < 12; ++polls) {
    Cluster::run({.packets_in_flight = 2}, [&](Engine& engine, const Context& world) {
      Numbers numbers = world.rank() == 0 ? counting(100000, 0) : Numbers(100000);
      if (world.rank() == 0) {
        const Ref<Request> request = engine.send(world, data_of(numbers), {1, 0});
        for (int poll = 0; poll < polls; ++poll) engine.poll();
        engine.take_back(*request);
        numbers = {};
      } else {
        finish(engine, engine.receive(world, data_of(numbers), {0, 0}));
        CHECK(numbers == counting(100000, 0));
      }
    });
  }
}

TEST_CASE("a receive buffer that is taken back is not written again") {
  for (int polls = 0; polls < 12; ++polls) {
    Cluster::run({.packets_in_flight = 2}, [&](Engine& engine, const Context& world) {
      Numbers numbers = counting(100000, world.rank());
      if (world.rank() == 0) {
        engine.take_back(*engine.send(world, data_of(numbers), {1, 0}));
        meet(engine, world);
        return;
      }
      const Ref<Request> request = engine.receive(world, data_of(numbers), {0, 0});
      for (int poll = 0; poll < polls; ++poll) engine.poll();
      engine.take_back(*request);
      const Numbers before = numbers;
      meet(engine, world);
      engine.wait(*request);
      CHECK(numbers == before);
    });
  }
}

TEST_CASE("a send is either cancelled or received, never both") {
  for (unsigned seed = 1; seed <= 96; ++seed) {
    const std::size_t length = std::array{3, 1000, 16000, 100000}[seed / 4 % 4];
    const SendMode mode = seed / 16 % 2 == 0 ? SendMode::cancellable : SendMode::synchronous;
    Cluster::Options options{.seed = seed};
    if (seed > 64)
      options.settings.unexpected_budget = 256 * kib;  // too little credit, so that offers are loose
    bool cancelled = false;
    bool received = false;
    Cluster::run(options, [&](Engine& engine, const Context& world) {
      Numbers numbers = counting(length, world.rank());
      if (world.rank() == 0) {
        const Ref<Request> request = engine.send(world, data_of(numbers), {1, 0}, mode);
        request->cancel();
        engine.wait(*request);
        cancelled = request->status().cancelled;
        meet(engine, world);
        return;
      }
      if (seed % 4 == 0) meet(engine, world);
      for (unsigned poll = 1; poll < seed % 4; ++poll) engine.poll();
      const Ref<Request> request = engine.receive(world, data_of(numbers), {0, 0});
      if (seed % 4 != 0) meet(engine, world);
      request->cancel();
      engine.wait(*request);
      received = !request->status().cancelled;
      CHECK(numbers == counting(length, received ? 0 : 1));
    });
    CHECK(cancelled != received);
    if (seed % 4 == 0) CHECK(cancelled);
  }
}

TEST_CASE("a message that does not fit, or is of another type, is an error that frees its sender") {
  for (const std::size_t length : {10, 5000, 100000}) {
    Cluster::run({}, [&](Engine& engine, const Context& world) {
      Numbers numbers = counting(length, world.rank());
      Data data = data_of(numbers);
      if (world.rank() == 0) {
        for (const Tag tag : {0, 1}) finish(engine, engine.send(world, data, {1, tag}));
        return;
      }
      const Ref<Request> cut = engine.receive(world, {data.base, data.count - 1, data.type}, {0, 0});
      engine.wait(*cut);
      CHECK(cut->error()->error_class() == ErrorClass::truncate);
      CHECK(numbers.back() == length);
      data.type = &predefined_type(Predefined::float_);
      const Ref<Request> garbled = engine.receive(world, data, {0, 1});
      engine.wait(*garbled);
      CHECK(garbled->error()->error_class() == ErrorClass::type);
    });
  }
}
