// Seeded fuzzing of what comes from the network: frames go through the gate and the screen into a real
// engine, whose own packets show the fuzzer which transfers to name.
#include <doctest/doctest.h>
#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <deque>
#include <memory>
#include <optional>
#include <random>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>
#include "mutation.hpp"
import belay.message.engine;
import belay.message.matching;
import belay.message.screen;
import belay.transport.fabric.wire;

using namespace belay::core;

namespace {

constexpr std::uint64_t token = 0x0123456789abcdef;
constexpr int ranks = 2;
constexpr Process peer{1};

using Buffer = std::vector<std::byte>;

Buffer message_of(const Front& front, std::span<const std::byte> payload) {
  Buffer message = bytes_of(front);
  message.insert(message.end(), payload.begin(), payload.end());
  return message;
}

struct Alone final : Job {
  Alone() : Job({Process{0}, ranks}) {}
  void put(std::string_view /*key*/, std::string_view /*value*/) override {}
  std::string get(Process /*owner*/, std::string_view /*key*/) override { return {}; }
  void enter_barrier() override {}
  bool barrier_passed() override { return true; }
};

struct Network final : Transport {
  explicit Network(Process reached) : reached(reached) {}
  [[nodiscard]] bool reaches(Process process) const override { return process == reached; }
  [[nodiscard]] Bytes packet_size() const override { return kib; }

  bool send(Process /*to*/, const Header& header, Payload payload) override {
    const auto kind = static_cast<Packet>(header.kind);
    if (kind == Packet::offer || kind == Packet::loose_offer || kind == Packet::accept) {
      Terms terms;
      payload.data->pack(0, std::as_writable_bytes(std::span(&terms, 1)));
      transfers[sent++ % transfers.size()] = terms.transfer;
    }
    return true;
  }

  bool poll(Sink& sink) override {
    const Buffer message = std::exchange(arriving, {});
    const std::optional<Frame> frame = gate.open(message);
    if (!frame || frame->front.from != peer || gate.admit(*frame, inflow) != Admission::packet) return false;
    sink.deliver(peer, frame->front.header, frame->payload);
    return true;
  }

  Process reached;
  Gate gate{token, ranks, 32, well_formed};
  Inflow inflow{.received = 1, .greeted = true};
  Buffer arriving;
  std::array<std::uint64_t, 4> transfers{};
  unsigned sent = 0;
};

Buffer plausible_message(std::mt19937& random, const Network& network, const Context& world) {
  const auto kind = static_cast<Packet>(random() % (static_cast<unsigned>(Packet::recalled) + 1));
  const std::uint32_t size = random() % 200;
  const bool opening = kind == Packet::eager || kind == Packet::offer || kind == Packet::loose_offer;
  const Header header{.subject = opening ? channel_of(world, Lane::user) : network.transfers[random() % 4],
                      .source = 1,
                      .tag = static_cast<Tag>(random() % 3),
                      .signature = static_cast<std::uint32_t>(byte_type().signature()),
                      .kind = static_cast<std::uint8_t>(kind),
                      .size = size};
  const bool data = kind == Packet::eager || kind == Packet::eager_rest || kind == Packet::data;
  return message_of(
      {token, peer, network.inflow.received, header},
      data ? Buffer(size >> random() % 2, std::byte{7}) : bytes_of(Terms{network.transfers[0], size}));
}

// A receive with bytes on both sides that nothing may touch.
struct Guarded {
  static constexpr Bytes guard = 16;
  Buffer memory;
  Ref<Request> request;
};

void fuzz_engine(unsigned seed) {
  std::mt19937 random(seed);
  Buffer source(300);
  std::deque<Guarded> receives;
  auto far = std::make_unique<Network>(peer);
  Network& network = *far;
  Lock lock;
  Engine engine(lock, {.job = std::make_unique<Alone>(),
                       .near = std::make_unique<Network>(Process{0}),
                       .far = std::move(far)});
  const auto world = make<Context>(ContextId::world, make<Group>(Process{0}, ranks), 0);

  constexpr int steps = 1500;
  for (int step = 0; step < steps; ++step) {
    const auto size = static_cast<Bytes>(random() % 200);
    if (step % 8 == 0) {
      Guarded& each = receives.emplace_back(Guarded{Buffer(size + 2 * Guarded::guard)});
      each.request = engine.receive(*world, raw_bytes(&each.memory[Guarded::guard], size), {});
    }
    if (step % 32 == 0) engine.send(*world, raw_bytes(source.data(), size), {1, 0}, SendMode::synchronous);
    network.arriving = plausible_message(random, network, *world);
    mutate(network.arriving, random);
    engine.poll();
  }
  CHECK(network.inflow.received > steps / 4);  // it got past the gate
  CHECK(network.inflow.received < steps * 3 / 4);

  int done = 0, wrong = 0;
  for (const auto& [memory, request] : receives) {
    const std::span bytes(memory);
    wrong += std::ranges::count(bytes.first(Guarded::guard), std::byte{}) != Guarded::guard ||
             std::ranges::count(bytes.last(Guarded::guard), std::byte{}) != Guarded::guard;
    if (!request->done()) continue;
    ++done;
    const Status& status = request->status();
    wrong += status.source < 0 || status.source >= ranks || status.bytes < 0 ||
             status.bytes > std::ssize(memory) - 2 * Guarded::guard;
  }
  CHECK(done > 10);
  CHECK(wrong == 0);
}

}  // namespace

TEST_CASE("no message from the network takes an engine outside its buffers") {
  for (unsigned seed = 1; seed <= 40; ++seed) {
    CAPTURE(seed);
    fuzz_engine(seed);
  }
}

TEST_CASE("a message is admitted only with the token, in its turn, and if it is well formed") {
  const Gate gate(token, ranks, 32, well_formed);
  Inflow inflow;
  const auto admission = [&](const Front& front, const Buffer& payload) {
    const Buffer message = message_of(front, payload);
    const std::optional<Frame> frame = gate.open(message);
    return frame ? gate.admit(*frame, inflow) : Admission::drop;
  };
  const std::string contact = Contact{1, "host", "name"}.encode();
  const auto greeting = std::as_bytes(std::span(contact));
  CHECK(admission({token, peer, 0, {}}, {}) == Admission::drop);
  CHECK(admission({token, peer, 0, {}}, {greeting.begin(), greeting.end()}) == Admission::greeting);

  const Header eager{.source = 1, .size = 4};
  const Buffer four(4);
  for (int bit = 0; bit < 64; ++bit)
    CHECK(admission({token ^ 1UL << bit, peer, 1, eager}, four) == Admission::drop);
  for (const int from : {-1, ranks})
    CHECK(admission({token, Process{from}, 1, eager}, four) == Admission::drop);
  for (const unsigned sequence : {0U, 33U})
    CHECK(admission({token, peer, sequence, eager}, four) == Admission::drop);
  CHECK(admission({token, peer, 2, eager}, four) == Admission::early);

  const auto of_kind = [](Packet kind) { return Header{.kind = static_cast<std::uint8_t>(kind)}; };
  for (const auto& [header, payload] : std::vector<std::pair<Header, Buffer>>{
           {{.source = ranks, .size = 4}, four},
           {{.tag = any_tag, .size = 4}, four},
           {{.size = 3}, four},
           {{.size = eager_limit + 1}, four},
           {{.kind = 200}, four},
           {of_kind(Packet::offer), four},
           {of_kind(Packet::offer), bytes_of(Terms{.size = -1})},
           {of_kind(Packet::loose_offer), bytes_of(Terms{.size = eager_limit + 1})},
           {of_kind(Packet::fetch), bytes_of(Terms{})},
           {of_kind(Packet::placed), bytes_of(Terms{})}})
    CHECK(admission({token, peer, 1, header}, payload) == Admission::drop);
  CHECK(admission({token, peer, 1, eager}, four) == Admission::packet);
  CHECK(admission({token, peer, 1, eager}, four) == Admission::drop);
}

TEST_CASE("a damaged contact is refused, or is fit to print and to give to libfabric") {
  std::mt19937 random(1);
  const std::string whole = Contact{4711, "node17", std::string("\2\0name", 6)}.encode();
  CHECK(Contact::decode(whole).value_or(Contact{}).encode() == whole);
  int wrong = 0;
  for (int step = 0; step < 20000; ++step) {
    Buffer bytes(whole.size());
    std::memcpy(bytes.data(), whole.data(), whole.size());
    mutate(bytes, random);
    const auto contact = Contact::decode({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
    if (!contact) continue;
    wrong += contact->name.empty() || contact->name.size() > Contact::longest_name ||
             std::ranges::any_of(contact->host, [](char letter) { return letter < ' '; });
  }
  CHECK(wrong == 0);
}
