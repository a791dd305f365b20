// Finding out that a peer has died, or that the link to it is cut.
//
// libfabric reports neither while nothing is in flight, and a peer that is computing answers no message. So
// the question goes to the peer's kernel: each rank has a listening TCP socket, and others begin connections
// to it now and then. They send no data, so the kernel hands none of them to the peer, and they cost it
// nothing however long it is busy or stopped.
module;
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>
export module belay.transport.fabric.watch;
export import belay.base.quantities;
import belay.base.descriptor;
import belay.base.fail;
import belay.base.system;

namespace belay::core {

// Of either version of IP. The two keep their family and port in the same place.
export struct SocketAddress {
  // That of an endpoint which libfabric names by its socket, with another port.
  SocketAddress(std::string_view name, std::uint16_t port) {
    std::memcpy(&value, name.data(), std::min(name.size(), sizeof value));
    value.sin6_port = port;
  }
  sockaddr* generic() { return reinterpret_cast<sockaddr*>(&value); }
  [[nodiscard]] Descriptor open_socket() const {
    return Descriptor(::socket(value.sin6_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  }

  sockaddr_in6 value{};
};

export class Watch {
 public:
  struct Loss {
    Process peer;
    std::string reason;
  };
  // The first peers to be added are asked in every round, and the rest take turns.
  static constexpr std::size_t neighbours = 2;

  Watch(SocketAddress own, int timeout_seconds)
      : listener_(own.open_socket()),
        timeout_seconds_(timeout_seconds),
        most_misses_(std::max(timeout_seconds, fewest_misses)) {
    constexpr int seconds_of_waiting_for_data = 3600;
    const int socket = checked(listener_.number(), "open a socket");
    socklen_t size = sizeof own.value;
    checked(::setsockopt(socket, IPPROTO_TCP, TCP_DEFER_ACCEPT, &seconds_of_waiting_for_data, sizeof(int)),
            "set up a socket");
    checked(::bind(socket, own.generic(), size), "bind a socket");
    checked(::listen(socket, SOMAXCONN), "listen on a socket");
    checked(::getsockname(socket, own.generic(), &size), "name a socket");
    port_ = own.value.sin6_port;
  }

  // In the network's byte order.
  [[nodiscard]] std::uint16_t port() const { return port_; }

  void add(Process process, SocketAddress address) {
    if (probes_.size() < most_probes) probes_.push_back({.peer = peers_.size()});
    peers_.push_back({process, address});
  }

  // Does nothing unless a round is due. Only rounds count towards the time-out, so that a rank which comes
  // back from a long computation gives its peers the whole of it. While `closing`, a peer may have just left.
  std::optional<Loss> check(bool closing) {
    const double now = monotonic_seconds();
    if (now < next_round_) [[likely]]
      return std::nullopt;
    const double interval = static_cast<double>(timeout_seconds_) / most_misses_;
    next_round_ = (now < next_round_ + interval / 2 ? next_round_ : now) + interval;
    return run_round(closing);
  }

 private:
  // So that bad luck with lost packets cannot pass for a cut link.
  static constexpr int fewest_misses = 10;
  static constexpr std::size_t most_probes = 8;

  struct Watched {
    Process process;
    SocketAddress address;
  };
  struct Probe {
    std::size_t peer;
    Descriptor socket;
    int misses = 0;
  };

  // The first call begins a connection, and the next says what became of it.
  int knock(const Probe& probe) {
    SocketAddress& address = peers_[probe.peer].address;
    return ::connect(probe.socket.number(), address.generic(), sizeof address.value) == 0 ? 0 : errno;
  }

  [[gnu::noinline]] std::optional<Loss> run_round(bool closing) {
    for (std::size_t strays = 0; strays < most_probes; ++strays) {
      if (!Descriptor(::accept4(listener_.number(), nullptr, nullptr, SOCK_CLOEXEC))) break;
    }
    for (Probe& probe : probes_) {
      if (probe.socket) {  // a rank that has run out of descriptors learns nothing
        const int error = knock(probe);
        probe.misses = error == 0 ? 0 : probe.misses + 1;
        if ((error == ECONNREFUSED && !closing) || probe.misses >= most_misses_)
          return Loss{peers_[probe.peer].process, explain(error)};
        if (error == 0 && probe.peer >= neighbours)
          probe.peer = neighbours + turns_++ % (peers_.size() - neighbours);
      }
      probe.socket = peers_[probe.peer].address.open_socket();
      const linger reset{.l_onoff = 1, .l_linger = 0};  // so that neither kernel keeps anything
      ::setsockopt(probe.socket.number(), SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
      knock(probe);
    }
    return std::nullopt;
  }

  [[nodiscard]] std::string explain(int error) const {
    if (error == ECONNREFUSED) return "its process has ended, or a firewall refuses connections to it";
    return text("its host has not answered for {} s, which is BELAY_PEER_TIMEOUT{}", timeout_seconds_,
                error == EALREADY ? "" : text(" ({})", std::generic_category().message(error)));
  }

  Descriptor listener_;
  std::uint16_t port_ = 0;
  int timeout_seconds_;
  int most_misses_;
  double next_round_ = 0;
  std::size_t turns_ = 0;
  std::vector<Watched> peers_;
  std::vector<Probe> probes_;
};

}  // namespace belay::core
