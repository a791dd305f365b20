// What each rank shows the others on its host: who has knocked, whether it sleeps, and what for.
module;
#include <sys/socket.h>
#include <sys/un.h>
#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
export module belay.transport.shm.board;
export import belay.base.descriptor;
export import belay.base.site;
export import belay.transport.transport;
import belay.base.fail;

export namespace belay::core {

inline constexpr int most_ranks_on_a_host = 4096;

enum class Presence : std::uint32_t { awake, asleep, asleep_for_room };

struct Board {
  // A rank polls only the rings that have been busy lately. The writers of the others knock.
  [[gnu::noinline]] void knock(int seat) {
    const std::uint64_t bit = std::uint64_t{1} << seat % 64;
    if ((knocks[seat / 64].load(std::memory_order_relaxed) & bit) != 0) return;
    knocks[seat / 64].fetch_or(bit);
    knocked.store(true);
  }

  template <class Answer>
  void answer_knocks(int seats, Answer answer) {
    knocked.exchange(false);
    for (int word = 0; word * 64 < seats; ++word) {
      for (std::uint64_t bits = knocks[word].exchange(0); bits != 0; bits &= bits - 1) {
        answer(word * 64 + std::countr_zero(bits));
      }
    }
  }

  alignas(2 * cache_line) std::atomic<Presence> presence;
  alignas(2 * cache_line) std::atomic<bool> knocked;
  std::array<std::atomic<std::uint64_t>, most_ranks_on_a_host / 64> knocks;

  sockaddr_un doorbell;
  socklen_t doorbell_size;

  // See belay.transport.shm.deadlock.
  struct Plight {
    std::atomic<std::uint64_t> changes;             // odd while the rank is stuck
    std::atomic<std::uint64_t> packets_unreceived;  // sent less received, which may wrap
    std::atomic<std::uint64_t> spell;
    std::atomic<std::uint64_t> looked_at;
    std::atomic<bool> finishing;
    std::atomic<bool> reported;  // only on the first board: some rank is saying why the job ends
    Site site;
    std::array<char, 400> waiting_for;
  };
  alignas(2 * cache_line) Plight plight;
};

// A datagram socket, since a sleeper must be able to poll it beside libfabric's descriptor, and one
// descriptor then serves for any number of peers.
class Doorbell {
 public:
  explicit Doorbell(Board& own)
      : socket_(
            checked(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "open a Unix socket")) {
    own.doorbell.sun_family = AF_UNIX;
    own.doorbell_size = sizeof own.doorbell;
    auto* address = reinterpret_cast<sockaddr*>(&own.doorbell);
    checked(::bind(socket_.number(), address, sizeof(sa_family_t)),
            "name a Unix socket");  // the kernel chooses
    checked(::getsockname(socket_.number(), address, &own.doorbell_size), "name a Unix socket");
  }

  [[nodiscard]] int descriptor() const { return socket_.number(); }

  // Only the first of several wakers pays for the system call.
  [[gnu::noinline]] void wake(Board& sleeper) const {
    if (sleeper.presence.exchange(Presence::awake) == Presence::awake) return;
    ::sendto(socket_.number(), "", 1, 0, reinterpret_cast<const sockaddr*>(&sleeper.doorbell),
             sleeper.doorbell_size);
  }

  void silence() const {
    char ring = 0;
    while (::recv(socket_.number(), &ring, 1, 0) >= 0) {
    }
  }

 private:
  Descriptor socket_;
};

}  // namespace belay::core
