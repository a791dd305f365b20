// The libfabric objects that make up an endpoint, and how the ranks of a job open them together.
module;
#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
export module belay.transport.fabric.resources;
export import belay.transport.fabric.completions;
export import belay.transport.fabric.directory;
export import belay.transport.fabric.provider;
import belay.base.fail;
import belay.base.system;

namespace belay::core {

// They open in this order, and close in the reverse.
export struct Resources {
  // Publishes the endpoint's contact, which peers can get after the job's next barrier.
  Resources(Job& job, const Settings& settings, bool one_host);

  Choice choice;
  fi_info* info = choice.info.get();
  FabricOwner<fid_fabric> fabric;
  FabricOwner<fid_domain> domain;
  Directory directory;
  Completions completions;
  FabricOwner<fid_ep> endpoint;
};

Choice restricted(Choice choice, const Settings& settings) {
  fi_info& info = *choice.info;
  info.ep_attr->max_msg_size = std::min<std::size_t>(info.ep_attr->max_msg_size, settings.largest_transfer);
  if (settings.strict_registration) {
    // A layered provider takes its addresses and keys from the one below, which would not follow.
    const bool layered = std::string_view(info.fabric_attr->prov_name).find(';') != std::string_view::npos;
    info.domain_attr->mr_mode |=
        FI_MR_LOCAL | FI_MR_ALLOCATED | (layered ? 0 : FI_MR_VIRT_ADDR | FI_MR_PROV_KEY);
  }
  return choice;
}

bool named_by_socket(const fi_info& info) {
  return info.addr_format == FI_SOCKADDR || info.addr_format == FI_SOCKADDR_IN ||
         info.addr_format == FI_SOCKADDR_IN6;
}

Resources::Resources(Job& job, const Settings& settings, bool one_host)
    : choice(restricted(choose_provider(settings, one_host), settings)),
      fabric(open_fabric_object<fid_fabric>(
          "open a fabric", [&](auto out) { return libfabric().fabric(info->fabric_attr, out, nullptr); })),
      domain(open_fabric_object<fid_domain>(
          "open a domain", [&](auto out) { return fi_domain(fabric.get(), info, out, nullptr); })),
      directory(job, *info, *domain),
      completions(*info, *fabric, *domain),
      endpoint(open_fabric_object<fid_ep>(
          "open an endpoint", [&](auto out) { return fi_endpoint(domain.get(), info, out, nullptr); })) {
  check_fabric(fi_ep_bind(endpoint.get(), &directory.table().fid, 0), "bind an address vector");
  check_fabric(fi_ep_bind(endpoint.get(), &completions.queue()->fid, FI_TRANSMIT | FI_RECV),
               "bind a completion queue");
  check_fabric(fi_enable(endpoint.get()), "enable an endpoint");
  std::string name(Contact::longest_name, '\0');
  std::size_t size = name.size();
  check_fabric(fi_getname(&endpoint->fid, name.data(), &size), "name an endpoint");
  name.resize(size);
  // On one host, the launcher sees every death.
  directory.publish(std::move(name),
                    !one_host && named_by_socket(*info) ? static_cast<int>(settings.peer_timeout) : 0);
  choice.explanation += directory.watching()
                            ? text("  lost peers end the job after {} s\n", settings.peer_timeout)
                            : "  lost peers are left to the launcher and the provider\n";
}

// Every rank calls this, which is a barrier. It gives the job's token, if all have the same provider.
export std::uint64_t agree_on_token(Job& job, const fi_info& info) {
  const std::string provider = info.fabric_attr->prov_name;
  if (job.place().self == Process{0}) job.put("fabric", text("{} {}", unguessable_number(), provider));
  job.barrier();
  const std::string agreed = job.get(Process{0}, "fabric");
  if (const std::string first = agreed.substr(agreed.find(' ') + 1); first != provider) {
    fail(ErrorClass::other,
         "This host's best libfabric provider is {}, but that of rank 0 is {}.\n"
         "Set BELAY_PROVIDER to one that every host has.",
         provider, first);
  }
  return std::strtoull(agreed.c_str(), nullptr, 10);
}

}  // namespace belay::core
