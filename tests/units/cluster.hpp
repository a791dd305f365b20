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
#include <map>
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
    std::function<int(int rank)> host_of = [](int) { return 0; };
    Bytes packet_size = 16 * kib;
    std::size_t packets_in_flight = 64;  // to each rank
    // Packets take one round each, in any number, and everything else takes no time.
    bool lockstep = false;
    bool crowded = false;
    Settings settings;
  };

  struct Totals {
    long packets = 0;
    long bytes = 0;
    long packets_between_hosts = 0;
    int rounds = 0;  // in lockstep
  };

  using Program = std::function<void(Engine& engine, const Context& world)>;

  // Runs `program` on every rank, and then serves the others until all have finished.
  static Totals run(const Options& options, const Program& program) {
    Cluster cluster(options, program);
    cluster.schedule();
    return cluster.totals_;
  }

  // For a program. Serves the other ranks until all have called this, and itself sends nothing.
  static void meet(Engine& engine) {
    running->meet([&] { engine.poll(); });
  }
  // For a program: the totals since the last call. Call it on one rank, between two meetings.
  static Totals take_totals() { return std::exchange(running->totals_, {}); }

 private:
  static constexpr std::size_t stack_size = 256 * kib;

  struct Parcel {
    Process from;
    Header header;
    std::vector<std::byte> payload;
  };

  struct Node {
    ucontext_t context{};
    std::unique_ptr<std::byte[]> stack = std::make_unique_for_overwrite<std::byte[]>(stack_size);
    std::deque<Parcel> inbox;
    std::vector<int> refused;                   // who waits for room in the inbox
    std::map<std::string, std::string> values;  // that it has put
    int host = 0;
    bool runnable = false;
    bool ended = false;
  };

  struct Place final : Job {
    Place(Cluster& cluster, int rank) : Job({Process{rank}, cluster.options_.ranks}), cluster(cluster) {}
    void put(std::string_view key, std::string_view value) override {
      CHECK(value.size() <= longest_value);
      cluster.nodes_[index_of(place().self)].values[std::string(key)] = value;
    }
    std::string get(Process owner, std::string_view key) override {
      return cluster.nodes_[index_of(owner)].values.at(std::string(key));
    }
    void enter_barrier() override {
      cluster.meet([this] { cluster.leave(cluster.nodes_[index_of(place().self)], false); });
    }
    bool barrier_passed() override { return true; }
    Cluster& cluster;
  };

  // The near one delivers for both.
  struct Wire final : Transport {
    Wire(Cluster& cluster, int rank, bool near) : cluster(cluster), rank(rank), near(near) {}
    [[nodiscard]] bool reaches(Process peer) const override {
      return !near || cluster.nodes_[index_of(peer)].host == cluster.nodes_[rank].host;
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
      : options_(options), program_(program), random_(options.seed), nodes_(options.ranks) {
    for (int rank = 0; rank < options.ranks; ++rank) {
      nodes_[rank].host = options.host_of(rank);
      members_[nodes_[rank].host].push_back(Process{rank});
    }
  }

  // Calls `idle` until every rank has come here.
  void meet(const std::function<void()>& idle) {
    const long everyone = (arrivals_ / options_.ranks + 1) * options_.ranks;
    if (++arrivals_ == everyone) wake_all();
    while (arrivals_ < everyone) idle();
  }

  bool send(int from, int to, const Header& header, Payload payload) {
    Node& target = nodes_[to];
    if (!options_.lockstep && target.inbox.size() >= options_.packets_in_flight) {
      target.refused.push_back(from);
      return false;
    }
    Parcel parcel{Process{from}, header, std::vector<std::byte>(payload.size)};
    if (payload.size > 0) payload.data->pack(payload.offset, parcel.payload);
    if (options_.lockstep) {
      in_transit_.emplace_back(to, std::move(parcel));
    } else {
      target.inbox.push_back(std::move(parcel));
      wake(to);
    }
    ++totals_.packets;
    if (target.host != nodes_[from].host) ++totals_.packets_between_hosts;
    totals_.bytes += payload.size;
    wake(from);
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
      if (!sink.deliver(from, parcel.header, parcel.payload)) break;
    }
    for (const int waiting : std::exchange(node.refused, {})) wake(waiting);
    wake(rank);
    return true;
  }

  void wake(int rank) {
    if (!nodes_[rank].ended && !std::exchange(nodes_[rank].runnable, true)) runnable_.push_back(rank);
  }

  void wake_all() {
    for (int rank = 0; rank < options_.ranks; ++rank) wake(rank);
  }

  bool next_round() {
    if (in_transit_.empty()) return false;
    ++totals_.rounds;
    for (auto& [to, parcel] : std::exchange(in_transit_, {})) {
      nodes_[to].inbox.push_back(std::move(parcel));
      wake(to);
    }
    return !runnable_.empty();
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
      const long events = totals_.packets + arrivals_;
      wake_all();
      while (!runnable_.empty() || next_round()) {
        std::swap(runnable_[random_() % runnable_.size()], runnable_.back());
        current_ = runnable_.back();
        runnable_.pop_back();
        enter(nodes_[current_]);
      }
      idle_sweeps = totals_.packets + arrivals_ == events ? idle_sweeps + 1 : 0;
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
      auto job = std::make_unique<Place>(*this, rank);
      if (members_.size() > 1) job->learn_hosts(members_[nodes_[rank].host]);
      Lock lock;
      Engine engine(lock, {.settings = options_.settings,
                           .job = std::move(job),
                           .near = std::make_unique<Wire>(*this, rank, true),
                           .far = std::make_unique<Wire>(*this, rank, false),
                           .crowded = options_.crowded});
      try {
        program_(engine, *make<Context>(ContextId::world, make<Group>(Process{0}, options_.ranks), rank));
      } catch (const std::exception& error) {
        FAIL_CHECK("rank ", rank, " threw: ", std::string(error.what()));
      }
      meet(engine);
      engine.finish();
    }
    leave(nodes_[rank], true);
  }

  static inline Cluster* running = nullptr;
  Options options_;
  const Program& program_;
  std::minstd_rand random_;
  std::vector<Node> nodes_;
  std::vector<std::pair<int, Parcel>> in_transit_;
  std::vector<int> runnable_;
  int current_ = 0;
  std::map<int, std::vector<Process>> members_;  // of each host
  long arrivals_ = 0;
  Totals totals_;
  ucontext_t scheduler_{};
  [[maybe_unused]] const void* home_stack_ = nullptr;
  [[maybe_unused]] std::size_t home_stack_size_ = 0;
};

}  // namespace belay::core
