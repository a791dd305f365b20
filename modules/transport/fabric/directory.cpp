// The peers of an endpoint: where they are, and whether they are still there.
module;
#include <rdma/fabric.h>
#include <rdma/fi_domain.h>
#include <unistd.h>
#include <array>
#include <cstdio>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>
export module belay.transport.fabric.directory;
export import belay.job.job;
export import belay.transport.fabric.library;
export import belay.transport.fabric.wire;
import belay.base.fail;
import belay.base.report;
import belay.transport.fabric.watch;

namespace belay::core {

export class Directory {
 public:
  Directory(Job& job, const fi_info& info, fid_domain& domain);

  [[nodiscard]] fid_av& table() const { return *table_; }
  [[nodiscard]] const Contact& own() const { return own_; }

  // Before the job's barrier. With a time-out, and a `name` that is a socket's address, peers are watched.
  void publish(std::string name, int timeout_seconds);
  // After it. These two are watched from the start, so that each rank and each host has a watcher.
  void watch_neighbours(Process next_rank, Process on_next_host);

  // A peer is looked up in the launcher on first use, unless it has introduced itself.
  fi_addr_t address_of(Process peer) {
    if (addresses_[index_of(peer)] == FI_ADDR_NOTAVAIL) [[unlikely]]
      introduce(peer, job_.get(peer, "endpoint"));
    return addresses_[index_of(peer)];
  }
  void introduce(Process peer, std::string_view contact);

  [[nodiscard]] bool watching() const { return watch_.has_value(); }
  void check_peers(bool closing) {
    if (!watch_) return;
    if (const std::optional<Watch::Loss> loss = watch_->check(closing)) [[unlikely]]
      lose(loss->peer, loss->reason);
  }
  // Ends the job. No error handler could mend this.
  [[noreturn]] void lose(Process peer, std::string_view reason);

 private:
  Contact meet(Process peer, std::string_view contact);

  Job& job_;
  Contact own_;
  std::vector<fi_addr_t> addresses_;
  std::unordered_map<Process, std::string> hosts_;  // of those that are met
  FabricOwner<fid_av> table_;
  std::optional<Watch> watch_;
};

Directory::Directory(Job& job, const fi_info& info, fid_domain& domain)
    : job_(job), addresses_(job.place().size, FI_ADDR_NOTAVAIL) {
  fi_av_attr wanted{.type = info.domain_attr->av_type, .count = addresses_.size()};
  table_ = open_fabric_object<fid_av>("open an address vector",
                                      [&](auto out) { return fi_av_open(&domain, &wanted, out, nullptr); });
}

void Directory::publish(std::string name, int timeout_seconds) {
  std::array<char, Contact::longest_host + 1> host{};
  checked(::gethostname(host.data(), host.size()), "get the name of this host");
  if (timeout_seconds > 0) watch_.emplace(SocketAddress(name, 0), timeout_seconds);
  own_ = {.host = host.data(), .name = std::move(name)};
  if (watch_) own_.watch_port = watch_->port();
  job_.put("endpoint", own_.encode());
}

void Directory::watch_neighbours(Process next_rank, Process on_next_host) {
  for (const Process peer : {next_rank, on_next_host}) meet(peer, job_.get(peer, "endpoint"));
}

Contact Directory::meet(Process peer, std::string_view contact) {
  std::optional<Contact> met = Contact::decode(contact);
  if (!met) fail(ErrorClass::other, "The launcher gave a damaged address for rank {}.", world_rank(peer));
  hosts_[peer] = met->host;
  if (watch_ && met->watch_port != 0) watch_->add(peer, SocketAddress(met->name, met->watch_port));
  return *std::move(met);
}

void Directory::introduce(Process peer, std::string_view contact) {
  fi_addr_t& address = addresses_[index_of(peer)];
  if (address != FI_ADDR_NOTAVAIL) return;
  std::string name = meet(peer, contact).name;
  name.resize(Contact::longest_name + 1);  // the provider reads as much as it expects
  if (fi_av_insert(table_.get(), name.data(), 1, &address, 0, nullptr) != 1)
    lose(peer, "libfabric refuses its address");
}

void Directory::lose(Process peer, std::string_view reason) {
  const std::string heading = text("rank {} on {} has lost rank {} on {}: {}.", world_rank(job_.place().self),
                                   own_.host, world_rank(peer), hosts_[peer], reason);
  std::fflush(nullptr);
  std::fputs(report(heading, "The job ends. Check that rank, its host and the network.").c_str(), stderr);
  job_.abort(static_cast<int>(ErrorClass::proc_aborted));
}

}  // namespace belay::core
