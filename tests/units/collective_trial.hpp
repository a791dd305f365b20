// One random collective call, and the serial result that it must give.
#pragma once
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

namespace belay::core::trials {

using Word = std::uint64_t;
using Pattern = Collective::Pattern;

inline Word mixed(Word a, Word b, Word c) {
  const Word sum = (a * 0x9e3779b97f4a7c15 + b) * 0xbf58476d1ce4e5b9 + c + 1;
  return (sum ^ sum >> 29) * 0x94d049bb133111eb;
}

// A word holds the map x -> high * x + low, and composing maps is associative but not commutative.
inline Word composed(Word left, Word right) {
  const auto factor = static_cast<std::uint32_t>((left >> 32 | 1) * (right >> 32 | 1));
  return Word{factor} << 32 | static_cast<std::uint32_t>((left >> 32 | 1) * right + left);
}

inline const Datatype& word_type() { return predefined_type(Predefined::uint64); }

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

}  // namespace belay::core::trials
