// How the ranks of a host find each other, under any launcher. All try to bind one abstract Unix
// socket, named at random by rank 0. Such names belong to a network namespace, so each host has one
// winner. The others connect to it before a barrier, and after it the winner hands them the file.
module;
#include <sched.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>
#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstring>
#include <optional>
#include <string>
#include <vector>
module belay.transport.shm.host;
import belay.base.fail;
import belay.base.system;

namespace belay::core {
namespace {

struct Hello {
  Process process;
  cpu_set_t cores;
};

// The list of members follows it.
struct Welcome {
  int members;
  bool crowded;
};

// A message that carries one descriptor beside a Welcome.
struct Parcel {
  Welcome welcome{};
  iovec body{&welcome, sizeof welcome};
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))]{};
  msghdr message{.msg_iov = &body, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
};

template <class Call>
auto uninterrupted(Call call) {
  auto result = call();
  while (result < 0 && errno == EINTR) result = call();
  return result;
}

// That rank knows the cause, and only the first error of a job is shown. So this one waits to be ended.
[[noreturn]] void fail_for_lost_rank() {
  ::sleep(2);
  fail(ErrorClass::other, "Another rank on this host ended while the job was starting.");
}

void check_sent(ssize_t result) {
  if (result < 0 && (errno == EPIPE || errno == ECONNRESET)) fail_for_lost_rank();
  checked(result, "reach another rank on this host");
}

void write_packet(const Descriptor& socket, const void* bytes, std::size_t size) {
  check_sent(uninterrupted([&] { return ::send(socket.number(), bytes, size, MSG_NOSIGNAL); }));
}

void read_packet(const Descriptor& socket, void* bytes, std::size_t size) {
  const auto read = uninterrupted([&] { return ::recv(socket.number(), bytes, size, 0); });
  if (read != static_cast<ssize_t>(size)) fail_for_lost_rank();
}

// Anyone on the host can list abstract sockets, so both ends check whom they are talking to.
bool same_user(const Descriptor& socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return ::getsockopt(socket.number(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == ::geteuid();
}

Hello own_hello(Process self) {
  Hello hello{.process = self};
  if (::sched_getaffinity(0, sizeof hello.cores, &hello.cores) != 0) {  // more cores than the set can hold
    std::memset(&hello.cores, 0xff, sizeof hello.cores);
  }
  return hello;
}

struct Meeting {
  Descriptor socket;
  bool leading;
};

Meeting go_to(const std::string& name) {
  sockaddr_un place{.sun_family = AF_UNIX};
  name.copy(place.sun_path + 1, sizeof place.sun_path - 1);
  const auto* address = reinterpret_cast<const sockaddr*>(&place);
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + name.size());
  const auto open = [](int flags) {
    return Descriptor(
        checked(::socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | flags, 0), "open a Unix socket"));
  };
  while (true) {
    if (Descriptor listener = open(SOCK_NONBLOCK); ::bind(listener.number(), address, size) == 0) {
      checked(::listen(listener.number(), SOMAXCONN), "listen for this host's ranks");
      return {std::move(listener), true};
    }
    if (errno != EADDRINUSE) fail_system("name a Unix socket");
    if (Descriptor leader = open(0); ::connect(leader.number(), address, size) == 0) {
      return {std::move(leader), false};
    }
    if (errno != ECONNREFUSED && errno != EINTR) fail_system("reach another rank on this host");
    ::sched_yield();  // the winner is about to listen
  }
}

Descriptor anonymous_file(Bytes size) {
  Descriptor file(checked(::memfd_create("belay", MFD_CLOEXEC), "create shared memory"));
  checked(::ftruncate(file.number(), size), "size shared memory");
  return file;
}

}  // namespace

Host::Host(Job& job, Bytes (*transport_size)(int ranks))
    : members_{job.place().self}, process_id_(::getpid()) {
  if (job.place().self == Process{0}) job.put("host", text("belay-{:016x}", unguessable_number()));
  job.barrier();
  const Meeting meeting = go_to(job.get(Process{0}, "host"));
  if (!meeting.leading) {
    if (!same_user(meeting.socket))
      fail(ErrorClass::other, "The ranks on this host belong to different users.");
    const Hello hello = own_hello(job.place().self);
    write_packet(meeting.socket, &hello, sizeof hello);
  }
  job.barrier();
  meeting.leading ? lead(meeting.socket, transport_size) : follow(meeting.socket);
  ledger_offset_ = transport_size(static_cast<int>(members_.size()));
  ledger_ = Mapping(file_, ledger_offset_, mapping_unit);
}

void Host::lead(const Descriptor& listener, Bytes (*transport_size)(int ranks)) {
  cpu_set_t cores = own_hello(members_[0]).cores;
  std::vector<Descriptor> followers;
  while (Descriptor follower{::accept4(listener.number(), nullptr, nullptr, SOCK_CLOEXEC)}) {
    if (!same_user(follower)) continue;
    Hello hello{};
    read_packet(follower, &hello, sizeof hello);
    members_.push_back(hello.process);
    CPU_OR(&cores, &cores, &hello.cores);
    followers.push_back(std::move(follower));
  }
  if (errno != EAGAIN) fail_system("accept this host's ranks");
  std::ranges::sort(members_);
  const int count = static_cast<int>(members_.size());
  crowded_ = count > CPU_COUNT(&cores);
  const Bytes size = transport_size(count) + mapping_unit;
  check_file_size(size);
  file_ = anonymous_file(size);

  Parcel parcel{.welcome = {count, crowded_}};
  cmsghdr* rights = CMSG_FIRSTHDR(&parcel.message);
  *rights = {.cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
  const int number = file_.number();
  std::memcpy(CMSG_DATA(rights), &number, sizeof number);
  for (const Descriptor& follower : followers) {
    check_sent(uninterrupted([&] { return ::sendmsg(follower.number(), &parcel.message, MSG_NOSIGNAL); }));
    write_packet(follower, members_.data(), members_.size() * sizeof(Process));
  }
}

void Host::follow(const Descriptor& leader) {
  Parcel parcel;
  const auto read =
      uninterrupted([&] { return ::recvmsg(leader.number(), &parcel.message, MSG_CMSG_CLOEXEC); });
  const cmsghdr* rights = CMSG_FIRSTHDR(&parcel.message);
  if (read != sizeof(Welcome)) fail_for_lost_rank();
  if (rights == nullptr) {
    errno = EMFILE;  // the kernel drops a descriptor that it has no number for
    fail_system("receive shared memory");
  }
  int number = -1;
  std::memcpy(&number, CMSG_DATA(rights), sizeof number);
  file_ = Descriptor(number);
  crowded_ = parcel.welcome.crowded;
  members_.resize(parcel.welcome.members);
  read_packet(leader, members_.data(), members_.size() * sizeof(Process));
}

std::optional<int> Host::seat_of(Process process) const {
  const auto found = std::ranges::lower_bound(members_, process);
  if (found == members_.end() || *found != process) return std::nullopt;
  return static_cast<int>(found - members_.begin());
}

}  // namespace belay::core
