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
#include <vector>
#include "cluster.hpp"
import belay.collective.collective;
import belay.datatype.constructors;
import belay.message.engine;
import belay.message.persistent;

using namespace belay;
using namespace belay::core;

namespace {

using Word = std::uint64_t;
using Pattern = Collective::Pattern;

Word mixed(Word a, Word b, Word c) {
  const Word sum = (a * 0x9e3779b97f4a7c15 + b) * 0xbf58476d1ce4e5b9 + c + 1;
  return (sum ^ sum >> 29) * 0x94d049bb133111eb;
}

// A word holds the map x -> high * x + low, and composing maps is associative but not commutative.
Word composed(Word left, Word right) {
  const auto factor = static_cast<std::uint32_t>((left >> 32 | 1) * (right >> 32 | 1));
  return Word{factor} << 32 | static_cast<std::uint32_t>((left >> 32 | 1) * right + left);
}

const Datatype& word_type() { return predefined_type(Predefined::uint64); }

// Blocks of words that are `step` apart, which may be negative. Unequal blocks are in reverse, with gaps.
struct Buffer {
  Buffer(std::vector<Count> sizes, bool varying, int step) : counts(std::move(sizes)), step(step) {
    Count end = 0;
    starts.resize(counts.size());
    for (std::size_t turn = 0; turn < counts.size(); ++turn) {
      const std::size_t block = varying ? counts.size() - 1 - turn : turn;
      starts[block] = end;
      end += counts[block] + (varying ? 1 : 0);
    }
    words.assign((end + 2) * std::abs(step), 0xdead);
    origin = step > 0 ? 1 : std::ssize(words) - 2;
  }

  Word& at(std::size_t block, Count index) { return words[origin + (starts[block] + index) * step]; }
  void fill(std::size_t block, const std::function<Word(Count)>& value) {
    for (Count index = 0; index < counts[block]; ++index) at(block, index) = value(index);
  }
  Data first(const Datatype& type) {
    return {reinterpret_cast<std::byte*>(&words[origin]), counts[0], &type};
  }

  std::vector<Count> counts;
  std::vector<Count> starts;
  std::vector<Word> words;
  Count origin;
  int step;
};

// One random call. Every rank draws the same one.
class Trial {
 public:
  Trial(Engine& engine, const Context& context, unsigned seed)
      : engine_(engine), context_(context), seed_(seed), random_(mixed(seed, 0, 0)) {}

  bool passes() {
    const int last = static_cast<int>(context_.inter() ? Pattern::reduce_scatter : Pattern::exscan);
    pattern_ = static_cast<Pattern>(1 + seed_ % last);
    return pattern_ < Pattern::reduce ? moves_data() : reduces();
  }

 private:
  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[random_() % choices.size()];
  }
  bool coin() { return random_() % 2 == 0; }

  [[nodiscard]] int self() const { return world_rank(context_.group().process(context_.rank())); }
  [[nodiscard]] int peer(Rank rank) const { return world_rank(context_.peers().process(rank)); }
  [[nodiscard]] int peers() const { return context_.peers().size(); }

  // What a call names the root, which is this process of the world.
  [[nodiscard]] Rank root_argument() const {
    const Rank among_peers = context_.peers().rank_of(Process{root_});
    return among_peers != undefined ? among_peers : root_ == self() ? root_here : proc_null;
  }

  const Datatype& type_for(int step) {
    if (step == 1) return word_type();
    const Ref<Datatype> type = resized_type(word_type(), 0, step * Bytes{sizeof(Word)});
    type->commit();
    return static_cast<const Datatype&>(*borrowed_.emplace_back(type));
  }

  Blocks blocks_of(Buffer& buffer, bool varying) {
    const Data first = buffer.first(type_for(buffer.step));
    if (!varying) return first;
    if (pattern_ != Pattern::alltoall || !typed_blocks_) {
      return {first.base, keep(buffer.counts), keep(buffer.starts), *first.type};
    }
    std::vector<Count> bytes = buffer.starts;
    for (Count& start : bytes) start *= first.type->extent();
    const auto& types = type_lists_.emplace_back(bytes.size(), first.type);
    return {first.base, keep(buffer.counts), keep(bytes), types.data()};
  }
  Numbers keep(const std::vector<Count>& numbers) { return arrays_.emplace_back(numbers).data(); }

  // What the call borrowed is gone before it is complete. A persistent one runs twice.
  void carry_out(Collective call, Buffer& receive) {
    call.tuning = &tuning_;
    if (form_ == 0) return run_collective(engine_, context_, call);
    const Ref<Request> request = form_ == 1 ? start_collective(engine_, context_, call)
                                            : persistent_collective(engine_, context_, call);
    for (auto& array : arrays_) std::ranges::fill(array, -1);
    borrowed_.clear();
    type_lists_.clear();
    const std::vector<Word> before = form_ == 2 ? receive.words : std::vector<Word>();
    for (int round = 0; round < form_; ++round) {
      if (form_ == 2) {
        std::ranges::copy(before, receive.words.begin());
        static_cast<Persistent&>(*request).start();
      }
      engine_.wait(*request);
      request->raise_error();
      request->retire();
    }
  }

  [[nodiscard]] bool flows(int from, int to) const {
    if (pattern_ == Pattern::gather) return to == root_;
    if (pattern_ == Pattern::broadcast || pattern_ == Pattern::scatter) return from == root_;
    return pattern_ != Pattern::barrier;
  }
  [[nodiscard]] bool same_for_all() const {
    return pattern_ != Pattern::scatter && pattern_ != Pattern::alltoall;
  }
  [[nodiscard]] Count count(int from, int to) const {
    if (!varying_ || pattern_ == Pattern::broadcast) return count_;
    return static_cast<Count>(mixed(seed_, same_for_all() ? from : from + to, in_place_ ? 0 : from) >> 8) %
           (count_ + 1);
  }
  [[nodiscard]] std::function<Word(Count)> values(int from, int to) const {
    return [=, this](Count index) { return mixed(from, same_for_all() ? 0 : to, index); };
  }

  bool moves_data() {
    const bool many_out = !same_for_all();
    const bool many_in = pattern_ != Pattern::broadcast && pattern_ != Pattern::scatter;
    const auto target = [&](Rank block) { return many_out ? peer(block) : root_; };
    const auto source = [&](Rank block) { return many_in ? peer(block) : root_; };
    std::vector<Count> sent(many_out ? peers() : 1);
    std::vector<Count> received(many_in ? peers() : 1);
    for (Rank block = 0; block < std::ssize(sent); ++block) sent[block] = count(self(), target(block));
    for (Rank block = 0; block < std::ssize(received); ++block)
      received[block] = count(source(block), self());
    const auto step = [&](int which) { return std::array{1, 1, 2, -1}[mixed(seed_, self(), which) >> 62]; };
    Buffer send(sent, varying_ && many_out, step(0));
    Buffer receive(received, varying_ && many_in, step(1));
    for (Rank block = 0; block < std::ssize(sent); ++block) send.fill(block, values(self(), target(block)));

    const Rank root = root_argument();
    const bool rooted = pattern_ <= Pattern::scatter;
    const bool in_place = in_place_ && (!rooted || self() == root_);
    if (pattern_ == Pattern::broadcast && self() == root_) receive.fill(0, values(root_, root_));
    for (Rank block = 0; in_place && many_in && block < peers(); ++block) {
      if (many_out || block == context_.rank()) receive.fill(block, values(self(), peer(block)));
    }
    Buffer expected = receive;
    const bool untouched = pattern_ == Pattern::barrier || (!many_in && (root < 0 || (in_place && many_out)));
    for (Rank block = 0; !untouched && block < std::ssize(received); ++block) {
      if (flows(source(block), self())) expected.fill(block, values(source(block), self()));
    }

    const Blocks out = in_place && many_in ? Blocks() : blocks_of(send, varying_ && many_out);
    const Blocks in = blocks_of(receive, varying_ && many_in);
    const auto at_root = [&](const Blocks& blocks) { return self() == root_ ? blocks : Blocks(); };
    const auto describe = [&] {
      switch (pattern_) {
        case Pattern::barrier: return Collective::barrier();
        case Pattern::broadcast: return Collective::broadcast(in.first(), root);
        case Pattern::gather: return Collective::gather(out.first(), at_root(in), root, varying_);
        case Pattern::scatter:
          return Collective::scatter(at_root(out), in_place ? Data{} : in.first(), root, varying_);
        case Pattern::allgather: return Collective::allgather(out.first(), in);
        default: return Collective::alltoall(out, in);
      }
    };
    carry_out(describe(), receive);
    return receive.words == expected.words;
  }

  const Reduction& reduction_for(Word (*function)(Word, Word), bool commutative, int step) {
    const auto apply = [=](const void* in, void* inout, Count count, const Datatype& /*type*/) {
      for (Count index = 0; index < count; ++index) {
        Word& right = static_cast<Word*>(inout)[index * step];
        right = function(static_cast<const Word*>(in)[index * step], right);
      }
    };
    return static_cast<const Reduction&>(*borrowed_.emplace_back(user_reduction(apply, commutative)));
  }

  bool reduces() {
    const int choice = one_of({0, 1, 1, 2});
    const int step = choice == 0 ? 1 : one_of({1, 2, -1});
    const auto function = choice == 1 ? composed : +[](Word left, Word right) { return left + right; };
    const Reduction& reduction =
        choice == 0 ? predefined_reduction(Operator::sum) : reduction_for(function, choice == 2, step);

    // The parts of a reduce-scatter add up to the same on both sides of an intercommunicator.
    const bool scatters = pattern_ == Pattern::reduce_scatter;
    std::vector<Count> parts(scatters ? context_.size() : 1, count_);
    if (scatters && context_.inter()) std::ranges::fill(parts, count_ / 4 * peers());
    for (std::size_t part = 1; varying_ && part < parts.size(); ++part) {
      const Count moved = static_cast<Count>(mixed(seed_, part, 0) >> 8) % (parts[part - 1] + 1);
      parts[part - 1] -= moved;
      parts[part] += moved;
    }
    const auto own = parts.begin() + (scatters ? context_.rank() : 0);
    const Count start = std::accumulate(parts.begin(), own, Count{0});
    const Count total = std::accumulate(own, parts.end(), start);

    const bool in_place = in_place_ && (pattern_ != Pattern::reduce || self() == root_);
    Buffer send({total}, false, step);
    Buffer receive({in_place ? total : *own}, false, step);
    Buffer& operand = in_place ? receive : send;
    operand.fill(0, [&](Count index) { return mixed(self(), 0, index); });
    Buffer expected = receive;
    const int operands = pattern_ == Pattern::scan                        ? context_.rank() + 1
                         : pattern_ == Pattern::exscan                    ? context_.rank()
                         : pattern_ == Pattern::reduce && self() != root_ ? 0
                                                                          : peers();
    for (Count index = 0; operands > 0 && index < *own; ++index) {
      Word sum = mixed(peer(0), 0, start + index);
      for (Rank rank = 1; rank < operands; ++rank) sum = function(sum, mixed(peer(rank), 0, start + index));
      expected.at(0, index) = sum;
    }

    Data result = receive.first(type_for(step));
    result.count = *own;
    const void* mine = operand.first(word_type()).base;
    const auto describe = [&] {
      switch (pattern_) {
        case Pattern::reduce: return Collective::reduce(mine, result, reduction, root_argument());
        case Pattern::allreduce: return Collective::allreduce(mine, result, reduction);
        case Pattern::scan: return Collective::scan(mine, result, reduction);
        case Pattern::exscan: return Collective::exscan(mine, result, reduction);
        default:
          return Collective::reduce_scatter(mine, result, reduction, varying_ ? keep(parts) : Numbers());
      }
    };
    carry_out(describe(), receive);
    return receive.words == expected.words;
  }

  Engine& engine_;
  const Context& context_;
  unsigned seed_;
  std::mt19937_64 random_;
  Pattern pattern_{};
  const Count count_ = one_of({0, 1, 2, 7, 24, 67, 160});
  const int root_ = static_cast<int>(random_() % engine_.place().size);
  const bool in_place_ = coin() && !context_.inter();
  const bool varying_ = coin();
  const bool typed_blocks_ = coin();
  const int form_ = one_of({0, 0, 1, 2});
  // Thresholds so low that small data reaches every algorithm.
  const Tuning tuning_{.tree_bits = one_of({1, 2, 5}),
                       .direct_ranks = one_of({1, 4, 16}),
                       .flat_ranks = one_of({1, 1, 16}),
                       .window = one_of({1, 3, 16}),
                       .forwarded_block = one_of<Bytes>({0, 64, kib}),
                       .shuffled_block = one_of<Bytes>({0, 256}),
                       .long_message = one_of<Bytes>({16, 64, mib}),
                       .segment = one_of<Bytes>({64, 256, mib}),
                       .few_rounds = one_of({false, false, true})};
  std::vector<Ref<const Object>> borrowed_;
  std::vector<std::vector<Count>> arrays_;
  std::vector<std::vector<const Datatype*>> type_lists_;
};

// Half of the runs have no budget for eager messages, so that every send waits for its receive.
Cluster::Options narrow(int ranks, unsigned seed) {
  Cluster::Options options{.ranks = ranks, .seed = seed, .packet_size = 256, .packets_in_flight = 8};
  if (seed % 2 == 0) options.settings.unexpected_budget = 0;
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

TEST_CASE("every collective on an intercommunicator gives the serial result") {
  for (int ranks = 2; ranks <= 13; ++ranks) {
    Cluster::run(narrow(ranks, ranks), [&](Engine& engine, const Context& world) {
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
  for (const int ranks : {2, 5, 17}) {
    int entered = 0;
    Cluster::run({.ranks = ranks}, [&](Engine& engine, const Context& world) {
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
  for (const int ranks : {3, 6, 13}) {
    for (const int count : {5, 3000, 30000}) {
      std::vector<double> first;
      for (unsigned seed = 1; seed <= 2; ++seed) {
        Cluster::run({.ranks = ranks, .seed = seed}, [&](Engine& engine, const Context& world) {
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
    const auto totals = Cluster::run({.ranks = ranks}, [&](Engine& engine, const Context& world) {
      std::vector<Word> send(ranks);
      std::vector<Word> receive(ranks);
      Collective call = Collective::allreduce(send.data(), slice(data_of(receive), 0, 1), sum());
      call.pattern = static_cast<Pattern>(pattern);
      run_collective(engine, world, call);
    });
    const int logarithm = std::bit_width(unsigned{ranks});
    // A packet of a later round that comes early lengthens the chain, although nothing waited for it.
    CHECK(totals.rounds <= 3 * logarithm);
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
  for (int ranks = 2; ranks <= 9; ++ranks) {
    Cluster::run(narrow(ranks, ranks), [](Engine& engine, const Context& world) {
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
