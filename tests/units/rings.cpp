// One ring of shared memory, with both its ends in this process.
#include <doctest/doctest.h>
#include <sys/mman.h>
#include <unistd.h>
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <random>
#include <set>
#include <span>
#include <vector>
import belay.transport.shm.ring;

using namespace belay::core;

namespace {

constexpr Bytes channel_size = ring_offset + 256 * kib, trays_size = 4 * largest_packet;

Descriptor file_of(Bytes size) {
  Descriptor file(::memfd_create("ring", MFD_CLOEXEC));
  REQUIRE(::ftruncate(file.number(), size) == 0);
  return file;
}

// Checks that packets arrive whole and in order.
struct Link final : Sink {
  bool send(Bytes size) {
    std::vector<std::byte> bytes(size);
    std::ranges::generate(bytes, [this] { return static_cast<std::byte>(++next_byte % 251); });
    const Data data = raw_bytes(bytes.data(), size);
    if (!writer.write({}, {.data = &data, .size = size})) return false;
    in_flight.push_back(bytes);
    return true;
  }

  void receive(std::size_t packets) {
    while (packets-- > 0 && reader.ready()) reader.read(Process{0}, *this);
  }

  bool deliver(Process /*from*/, const Header& /*header*/, std::span<const std::byte> payload) override {
    REQUIRE(!in_flight.empty());
    REQUIRE(std::ranges::equal(payload, in_flight.front()));
    in_flight.pop_front();
    pages.insert(reinterpret_cast<std::uintptr_t>(payload.data()) / (4 * kib));
    return true;
  }

  Descriptor file = file_of(channel_size + trays_size);
  Trays writers_trays{{file, channel_size, trays_size}, true};
  Trays readers_trays{{file, channel_size, trays_size}, false};
  RingWriter writer{{file, 0, channel_size}, writers_trays};
  RingReader reader{{file, 0, channel_size}, readers_trays};
  std::deque<std::vector<std::byte>> in_flight;
  std::set<std::uintptr_t> pages;
  unsigned next_byte = 0;
};

}  // namespace

TEST_CASE("packets of any size survive a reader that falls behind and catches up") {
  std::mt19937 random(1);
  Link link;
  int refusals = 0;
  for (int step = 0; step < 600; ++step) {
    if (random() % 2 == 0) link.writer.expect_reply();
    const Bytes most = largest_packet >> random() % 10;
    for (auto burst = random() % 12; burst > 0; --burst)
      refusals += link.send(static_cast<Bytes>(random()) % (most + 1)) ? 0 : 1;
    if (step / 100 % 2 == 0) link.receive(random() % 24);
  }
  link.receive(link.in_flight.size());
  CHECK(link.in_flight.empty());
  CHECK(refusals > 0);
}

TEST_CASE("light traffic in one direction stays in a few pages, and leaves the whole ring for a burst") {
  Link link;
  for (int round = 0; round < 500; ++round) {
    link.writer.expect_reply();
    REQUIRE(link.send(kib / 2));
    link.receive(1);
  }
  CHECK(link.pages.size() <= 12);
  while (link.send(4 * kib)) {
  }
  CHECK(link.in_flight.size() >= 63);
  link.receive(link.in_flight.size());
}
