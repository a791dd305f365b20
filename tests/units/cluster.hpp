// Many engines in one process, each on a stack of its own, joined by a network in memory that is
// slow, narrow and unfair in ways that a seed decides. Include this last, and then
// `import belay.message.engine;` as well, which tells the build about it.
#pragma once
#include <doctest/doctest.h>
#include <ucontext.h>
#include <algorithm>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <exception>
#include <functional>
#include <memory>
#include <random>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
#include <sanitizer/common_interface_defs.h>
#else
#define __sanitizer_start_switch_fiber(...)
#define __sanitizer_finish_switch_fiber(...)
#endif
import belay.message.engine;

namespace belay::core {

class Cluster {
 public:
  struct Options {
    int ranks = 2;
    unsigned seed = 1;
    int ranks_per_host = 1 << 30;
    Bytes packet_size = 16 * kib;
    std::size_t packets_in_flight = 64;  // to each rank
    bool crowded = false;
    Settings settings;
  };

  struct Totals {
    long packets = 0;
    long bytes = 0;
    int rounds = 0;  // the longest chain of packets, each sent after the one before had arrived
  };

  using Program = std::function<void(Engine& engine, const Context& world)>;

  // Runs `program` on every rank, and then serves the others until all have finished.
  static Totals run(const Options& options, const Program& program) {
    Cluster cluster(options, program);
    cluster.schedule();
    return cluster.totals_;
  }

 private:
  static constexpr std::size_t stack_size = 256 * kib;

  struct Parcel {
    Process from;
    Header header;
    std::vector<std::byte> payload;
    int round;
  };

  struct Node {
    ucontext_t context{};
    std::unique_ptr<std::byte[]> stack = std::make_unique_for_overwrite<std::byte[]>(stack_size);
    std::deque<Parcel> inbox;
    std::vector<int> refused;  // who waits for room in the inbox
    int round = 0;
    bool runnable = false;
    bool ended = false;
  };

  struct Place final : Job {
    Place(Cluster& cluster, int rank) : Job({Process{rank}, cluster.options_.ranks}), cluster(cluster) {}
    void put(std::string_view /*key*/, std::string_view /*value*/) override {}
    std::string get(Process /*owner*/, std::string_view /*key*/) override { return {}; }
    void enter_barrier() override { ++cluster.finished_; }
    bool barrier_passed() override { return cluster.finished_ == cluster.options_.ranks; }
    Cluster& cluster;
  };

  // The near one delivers for both.
  struct Wire final : Transport {
    Wire(Cluster& cluster, int rank, bool near) : cluster(cluster), rank(rank), near(near) {}
    [[nodiscard]] bool reaches(Process peer) const override {
      const int per_host = cluster.options_.ranks_per_host;
      return !near || world_rank(peer) / per_host == rank / per_host;
    }
    [[nodiscard]] Bytes packet_size() const override { return cluster.options_.packet_size; }
    bool send(Process to, const Header& header, Payload payload) override {
      return cluster.send(rank, world_rank(to), header, payload);
    }
    bool poll(Sink& sink) override { return near && cluster.poll(rank, sink); }
    Cluster& cluster;
    int rank;
    bool near;
  };

  Cluster(const Options& options, const Program& program)
      : options_(options), program_(program), random_(options.seed), nodes_(options.ranks) {}

  bool send(int from, int to, const Header& header, Payload payload) {
    Node& target = nodes_[to];
    if (target.inbox.size() >= options_.packets_in_flight) {
      target.refused.push_back(from);
      return false;
    }
    Parcel parcel{Process{from}, header, std::vector<std::byte>(payload.size), nodes_[from].round + 1};
    if (payload.size > 0) payload.data->pack(payload.offset, parcel.payload);
    target.inbox.push_back(std::move(parcel));
    ++totals_.packets;
    totals_.bytes += payload.size;
    wake(from);
    wake(to);
    return true;
  }

  bool poll(int rank, Sink& sink) {
    Node& node = nodes_[rank];
    if (!node.inbox.empty()) wake(rank);
    leave(node, false);
    if (node.inbox.empty()) return false;
    for (auto turn = 1 + random_() % 4; turn > 0 && !node.inbox.empty(); --turn) {
      const Process from = node.inbox[random_() % node.inbox.size()].from;
      const auto oldest = std::ranges::find(node.inbox, from, &Parcel::from);
      const Parcel parcel = std::move(*oldest);
      node.inbox.erase(oldest);
      node.round = std::max(node.round, parcel.round);
      totals_.rounds = std::max(totals_.rounds, node.round);
      if (!sink.deliver(from, parcel.header, parcel.payload)) break;
    }
    for (const int waiting : std::exchange(node.refused, {})) wake(waiting);
    wake(rank);
    return true;
  }

  void wake(int rank) {
    if (!nodes_[rank].ended && !std::exchange(nodes_[rank].runnable, true)) runnable_.push_back(rank);
  }

  void schedule() {
    for (Node& node : nodes_) {
      ::getcontext(&node.context);
      node.context.uc_stack = {.ss_sp = node.stack.get(), .ss_size = stack_size};
      ::makecontext(&node.context, [] { running->live(); }, 0);
    }
    running = this;
    constexpr int idle_sweeps_in_a_deadlock = 2000;
    for (int idle_sweeps = 0; !std::ranges::all_of(nodes_, &Node::ended);) {
      const long packets = totals_.packets;
      for (int rank = 0; rank < options_.ranks; ++rank) wake(rank);
      while (!runnable_.empty()) {
        std::swap(runnable_[random_() % runnable_.size()], runnable_.back());
        current_ = runnable_.back();
        runnable_.pop_back();
        enter(nodes_[current_]);
      }
      idle_sweeps = totals_.packets == packets ? idle_sweeps + 1 : 0;
      if (idle_sweeps == idle_sweeps_in_a_deadlock) {
        std::fprintf(stderr, "deadlock: %d ranks, seed %u\n", options_.ranks, options_.seed);
        std::abort();
      }
    }
  }

  void enter(Node& node) {
    node.runnable = false;
    [[maybe_unused]] void* saved = nullptr;
    __sanitizer_start_switch_fiber(&saved, node.stack.get(), stack_size);
    ::swapcontext(&scheduler_, &node.context);
    __sanitizer_finish_switch_fiber(saved, nullptr, nullptr);
  }

  void leave(Node& node, bool for_good) {
    node.ended = for_good;
    if (for_good) std::erase(runnable_, current_);
    [[maybe_unused]] void* saved = nullptr;
    __sanitizer_start_switch_fiber(for_good ? nullptr : &saved, home_stack_, home_stack_size_);
    ::swapcontext(&node.context, &scheduler_);
    __sanitizer_finish_switch_fiber(saved, nullptr, nullptr);
  }

  void live() {
    __sanitizer_finish_switch_fiber(nullptr, &home_stack_, &home_stack_size_);
    const int rank = current_;
    {
      Lock lock;
      Engine engine(lock, {.settings = options_.settings,
                           .job = std::make_unique<Place>(*this, rank),
                           .near = std::make_unique<Wire>(*this, rank, true),
                           .far = std::make_unique<Wire>(*this, rank, false),
                           .crowded = options_.crowded});
      try {
        program_(engine, *make<Context>(ContextId::world, make<Group>(Process{0}, options_.ranks), rank));
      } catch (const std::exception& error) {
        FAIL_CHECK("rank ", rank, " threw: ", std::string(error.what()));
      }
      engine.finish();
    }
    leave(nodes_[rank], true);
  }

  static inline Cluster* running = nullptr;
  Options options_;
  const Program& program_;
  std::minstd_rand random_;
  std::vector<Node> nodes_;
  std::vector<int> runnable_;
  int current_ = 0;
  int finished_ = 0;
  Totals totals_;
  ucontext_t scheduler_{};
  [[maybe_unused]] const void* home_stack_ = nullptr;
  [[maybe_unused]] std::size_t home_stack_size_ = 0;
};

}  // namespace belay::core
