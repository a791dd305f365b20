// The server's side of the PMI-1 wire protocol: a store of keys and values, a barrier, and abort.
#pragma once
#include <sys/socket.h>
#include <unistd.h>
#include <charconv>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>
#include "system.hpp"

namespace belay::launcher {

class PmiServer {
 public:
  enum class Stage { not_started, started, finalized };

  explicit PmiServer(int size) : size_(size) {
    store_["PMI_process_mapping"] = "(vector,(0,1," + std::to_string(size) + "))";
  }

  // Ranks are added in order. `application` says which program of the command line it runs.
  void add_rank(Descriptor socket, int application) { clients_.push_back({std::move(socket), application}); }

  // Answers the requests that have arrived from a rank. Throws if one of them ends the job.
  void serve(int rank) {
    Client& client = clients_[rank];
    client.socket.read_into(client.input);
    for (size_t end = 0; (end = client.input.find('\n')) != std::string::npos;) {
      const std::string request = client.input.substr(0, end);
      client.input.erase(0, end + 1);
      answer(rank, request);
    }
    if (client.input.size() > longest_request) reject(rank, client.input);
  }

  [[nodiscard]] Stage stage(int rank) const { return clients_[rank].stage; }
  [[nodiscard]] bool in_use() const { return in_use_; }
  [[nodiscard]] bool barrier_waits() const { return in_barrier_ > 0; }

 private:
  static constexpr size_t longest_request = 2048;

  struct Client {
    Descriptor socket;
    int application;
    std::string input;
    Stage stage = Stage::not_started;
    bool in_barrier = false;
  };

  // A request is `name=text` fields between spaces. A value comes last, and may hold spaces itself.
  static std::string field(const std::string& request, const std::string& name) {
    const size_t found = (" " + request).find(" " + name + "=");
    if (found == std::string::npos) return "";
    const size_t start = found + name.size() + 1;
    return request.substr(start, name == "value" ? std::string::npos : request.find(' ', start) - start);
  }

  void answer(int rank, const std::string& request) {
    const std::string command = field(request, "cmd");
    if (command == "init") {
      clients_[rank].stage = Stage::started;
      in_use_ = true;
      reply(rank, "response_to_init pmi_version=1 pmi_subversion=1 rc=0");
    } else if (command == "get_maxes") {
      reply(rank, "maxes kvsname_max=256 keylen_max=64 vallen_max=1024 rc=0");
    } else if (command == "get_appnum") {
      reply(rank, "appnum appnum=" + std::to_string(clients_[rank].application) + " rc=0");
    } else if (command == "get_universe_size") {
      reply(rank, "universe_size size=" + std::to_string(size_) + " rc=0");
    } else if (command == "get_my_kvsname") {
      reply(rank, "my_kvsname kvsname=belay_" + std::to_string(getpid()) + " rc=0");
    } else if (command == "put") {
      store_[field(request, "key")] = field(request, "value");
      reply(rank, "put_result rc=0");
    } else if (command == "get") {
      const auto found = store_.find(field(request, "key"));
      reply(rank, found == store_.end() ? "get_result rc=-1 msg=no_such_key"
                                        : "get_result rc=0 value=" + found->second);
    } else if (command == "barrier_in" && !std::exchange(clients_[rank].in_barrier, true)) {
      enter_barrier();
    } else if (command == "finalize") {
      clients_[rank].stage = Stage::finalized;
      reply(rank, "finalize_ack rc=0");
    } else if (command == "abort") {
      abort_job(rank, field(request, "exitcode"));
    } else {
      reject(rank, request);
    }
  }

  void enter_barrier() {
    if (++in_barrier_ < size_) return;
    in_barrier_ = 0;
    for (int rank = 0; rank < size_; ++rank) {
      clients_[rank].in_barrier = false;
      reply(rank, "barrier_out rc=0");
    }
  }

  // A rank waits for each reply, so there is room for it. A rank that has died is reported when reaped.
  void reply(int rank, const std::string& text) {
    const std::string line = "cmd=" + text + "\n";
    send(clients_[rank].socket.number(), line.data(), line.size(), MSG_NOSIGNAL);
  }

  [[noreturn]] static void abort_job(int rank, std::string_view code_text) {
    int code = exit_failure;
    std::from_chars(code_text.begin(), code_text.end(), code);
    // Only eight bits reach the shell, and a failure must not turn into success.
    const int low_bits = code & 0xff;
    throw Failure(
        low_bits == 0 && code != 0 ? exit_failure : low_bits,
        "rank " + std::to_string(rank) + " aborted the job with code " + std::to_string(code) + ".");
  }

  [[noreturn]] static void reject(int rank, const std::string& request) {
    throw Failure(exit_failure, "rank " + std::to_string(rank) + " sent " + excerpt(request) +
                                    ", which is not a PMI-1 request that mpiexec serves.");
  }

  int size_;
  int in_barrier_ = 0;
  bool in_use_ = false;
  std::vector<Client> clients_;
  std::unordered_map<std::string, std::string> store_;
};

}  // namespace belay::launcher
