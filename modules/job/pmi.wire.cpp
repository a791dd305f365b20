// The PMI-1 wire protocol: lines of `key=value` words, each request followed by its reply.
module;
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <cerrno>
#include <cstdlib>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
module belay.job.pmi;
import belay.base.fail;
import belay.base.number;

namespace belay::core {
namespace {

constexpr std::size_t longest_line = 4096;

std::string_view field(std::string_view line, std::string_view key) {
  while (!line.empty()) {
    const std::string_view word = line.substr(0, line.find(' '));
    if (word.starts_with(key) && word.substr(key.size()).starts_with('=')) return word.substr(key.size() + 1);
    line.remove_prefix(word.size() == line.size() ? word.size() : word.size() + 1);
  }
  return {};
}

template <class Number = int>
Number to_number(std::string_view digits, std::string_view what, int base = 10) {
  if (const auto number = whole_number<Number>(digits, base)) return *number;
  fail(ErrorClass::other, "The launcher gave \"{}\" for {}, which is not a number.", digits, what);
}

int number_in_environment(const char* variable) {
  const char* value = std::getenv(variable);
  return to_number(value == nullptr ? "" : value, variable);
}

// A program that this rank runs is no part of the job, so it must not find the variable.
int take_socket() {
  if (std::getenv("PMI_FD") == nullptr) return -1;
  const int socket = number_in_environment("PMI_FD");
  ::unsetenv("PMI_FD");
  return socket;
}

// The socket stays open for the life of the process, since a session may join the job again.
class Wire {
 public:
  explicit Wire(int socket) : socket_(socket) {
    checked(::fcntl(socket, F_SETFD, FD_CLOEXEC),
            "use the launcher's socket, which PMI_FD names and wrappers must keep open");
  }

  [[nodiscard]] int socket() const { return socket_; }

  bool say(const std::string& request) const {
    const std::string line = request + '\n';
    for (std::string_view rest = line; !rest.empty();) {
      const auto sent = ::send(socket_, rest.data(), rest.size(), MSG_NOSIGNAL);
      if (sent < 0 && errno != EINTR) return false;
      if (sent > 0) rest.remove_prefix(sent);
    }
    return true;
  }

  // The next reply, if all of it has come. It must be of this `kind`.
  std::optional<std::string> heard(std::string_view kind) {
    while (unread_.find('\n') == std::string::npos) {
      char piece[1024];
      const auto size = ::recv(socket_, piece, sizeof piece, MSG_DONTWAIT);
      if (size < 0 && (errno == EAGAIN || errno == EINTR)) return std::nullopt;
      if (size <= 0 || unread_.size() > longest_line) lost();
      unread_.append(piece, size);
    }
    std::string line = unread_.substr(0, unread_.find('\n'));
    unread_.erase(0, line.size() + 1);
    if (const std::string_view code = field(line, "rc"); !code.empty() && code != "0") {
      fail(ErrorClass::other, "The launcher refused a request: {}", line);
    }
    if (field(line, "cmd") != kind) {
      fail(ErrorClass::other, "The launcher does not speak PMI-1: in place of {} it sent \"{}\".", kind,
           line);
    }
    return line;
  }

  std::string ask(const std::string& request, std::string_view kind_of_reply) {
    if (!say(request)) lost();
    while (true) {
      pollfd reply{.fd = socket_, .events = POLLIN};
      ::poll(&reply, 1, -1);
      if (std::optional<std::string> line = heard(kind_of_reply)) return std::move(*line);
    }
  }

  [[noreturn]] static void lost() { fail(ErrorClass::other, "The connection to the launcher is lost."); }

 private:
  int socket_;
  std::string unread_;
};

class PmiJob final : public Job {
 public:
  PmiJob(Place place, Wire wire)
      : Job(place),
        wire_(std::move(wire)),
        store_(field(wire_.ask("cmd=get_my_kvsname", "my_kvsname"), "kvsname")) {}

  // Values go in hexadecimal, since the protocol has no quoting.
  void put(std::string_view key, std::string_view value) override {
    std::string digits;
    for (const char byte : value) digits += text("{:02x}", static_cast<unsigned char>(byte));
    wire_.ask(text("cmd=put kvsname={} key={} value={}", store_, full_key(place().self, key), digits),
              "put_result");
  }

  std::string get(Process owner, std::string_view key) override {
    const std::string reply =
        wire_.ask(text("cmd=get kvsname={} key={}", store_, full_key(owner, key)), "get_result");
    const std::string_view digits = field(reply, "value");
    if (digits.size() % 2 != 0) fail(ErrorClass::other, "The launcher cut the value of {} short.", key);
    std::string value;
    for (std::size_t at = 0; at < digits.size(); at += 2) {
      value += static_cast<char>(to_number<unsigned char>(digits.substr(at, 2), key, 16));
    }
    return value;
  }

  void enter_barrier() override {
    if (!wire_.say("cmd=barrier_in")) Wire::lost();
  }
  bool barrier_passed() override { return wire_.heard("barrier_out").has_value(); }
  [[nodiscard]] int descriptor() const override { return wire_.socket(); }
  void leave() override { wire_.ask("cmd=finalize", "finalize_ack"); }

 private:
  void report_abort(int code) override { wire_.say(text("cmd=abort exitcode={}", code)); }

  // A key can be put only once, so each start of the engine has its own.
  [[nodiscard]] std::string full_key(Process owner, std::string_view key) const {
    return text("belay-{}-{}-{}", start_, world_rank(owner), key);
  }

  static inline int starts = 0;
  int start_ = starts++;
  Wire wire_;
  std::string store_;
};

}  // namespace

std::unique_ptr<Job> join_pmi_job() {
  static const int socket = take_socket();
  if (socket < 0) return nullptr;
  return join_pmi_job(socket, number_in_environment("PMI_RANK"), number_in_environment("PMI_SIZE"));
}

std::unique_ptr<Job> join_pmi_job(int socket, int rank, int size) {
  if (rank < 0 || rank >= size) fail(ErrorClass::other, "The launcher made this rank {} of {}.", rank, size);
  Wire wire(socket);
  wire.ask("cmd=init pmi_version=1 pmi_subversion=1", "response_to_init");
  const int application =
      to_number(field(wire.ask("cmd=get_appnum", "appnum"), "appnum"), "the application's number");
  const int universe =
      to_number(field(wire.ask("cmd=get_universe_size", "universe_size"), "size"), "the universe's size");
  const Job::Place place{Process{rank}, size, application, universe < size ? size : universe};
  return std::make_unique<PmiJob>(place, std::move(wire));
}

}  // namespace belay::core
