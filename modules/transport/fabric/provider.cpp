// Choosing libfabric's provider, and the interface that it uses.
module;
#include <netinet/in.h>
#include <rdma/fabric.h>
#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <utility>
#include <vector>
export module belay.transport.fabric.provider;
export import belay.base.settings;
export import belay.transport.fabric.library;
import belay.base.fail;

namespace belay::core {

// Cards first. `net` is what libfabric 1.17 calls the `tcp` of later versions. psm3 must be asked for,
// since it claims plain Ethernet and may then hang.
constexpr auto best_first = std::to_array<std::string_view>(
    {"cxi", "efa", "opx", "psm2", "verbs;ofi_rxm", "tcp", "net", "tcp;ofi_rxm"});

FabricOwner<fi_info> hints_for(std::string_view provider, std::uint64_t extras) {
  FabricOwner<fi_info> hints(libfabric().dupinfo(nullptr));
  if (!hints) check_fabric(-ENOMEM, "describe an endpoint");
  hints->caps = FI_MSG | FI_RMA | extras;
  hints->mode = FI_CONTEXT | FI_CONTEXT2;
  hints->ep_attr->type = FI_EP_RDM;
  hints->tx_attr->msg_order = hints->rx_attr->msg_order = FI_ORDER_SAS;
  hints->domain_attr->mr_mode =
      FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
  hints->domain_attr->threading = FI_THREAD_DOMAIN;
  hints->domain_attr->control_progress = hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
  hints->fabric_attr->prov_name = ::strndup(provider.data(), provider.size());
  return hints;
}

bool over_sockets(const fi_info& offer) {
  const std::string_view name = offer.fabric_attr->prov_name;
  return name.starts_with("tcp") || name.starts_with("net") || name.starts_with("udp") || name == "sockets";
}

// A job on one host stays off the network. Any other needs an address that its peers can route to.
bool well_placed(const fi_info& offer, const Settings& settings, bool one_host) {
  const auto* address = static_cast<const sockaddr_in6*>(offer.src_addr);
  const bool ipv6 = over_sockets(offer) && address != nullptr && address->sin6_family == AF_INET6;
  if (ipv6 && IN6_IS_ADDR_LINKLOCAL(&address->sin6_addr)) return false;
  const std::string_view interface = offer.domain_attr->name;
  if (!settings.interface.empty()) return interface == settings.interface;
  return !over_sockets(offer) || (interface == "lo") == one_host;
}

export struct Choice {
  FabricOwner<fi_info> info;
  std::vector<std::string> interfaces;  // all on which the provider was offered
  std::string explanation;
};

std::string listed(const auto& names) {
  std::string list;
  for (const auto& name : names) list += text("{}{}", list.empty() ? "" : ", ", name);
  return list;
}

// A name may also bring layered providers, as `tcp` brings `tcp;ofi_rxm`. `exact` passes over those.
Choice offer_with(std::uint64_t extras, std::string_view provider, bool exact, const Settings& settings,
                  bool one_host) {
  fi_info* first = nullptr;
  if (libfabric().getinfo(FI_VERSION(1, 17), nullptr, nullptr, 0, hints_for(provider, extras).get(),
                          &first) != 0)
    return {};
  const FabricOwner<fi_info> offers(first);
  Choice choice;
  for (const fi_info* offer = first; offer != nullptr; offer = offer->next) {
    if (exact && provider != offer->fabric_attr->prov_name) continue;
    if (std::ranges::count(choice.interfaces, offer->domain_attr->name) == 0)
      choice.interfaces.emplace_back(offer->domain_attr->name);
    if (!choice.info && well_placed(*offer, settings, one_host))
      choice.info.reset(libfabric().dupinfo(offer));
  }
  return choice;
}

// With atomics, if it has them. `net` claims to, but its functions are stubs.
Choice offer_of(std::string_view provider, bool exact, const Settings& settings, bool one_host) {
  Choice choice = provider == "net" ? Choice{} : offer_with(FI_ATOMIC, provider, exact, settings, one_host);
  return choice.info ? std::move(choice) : offer_with(0, provider, exact, settings, one_host);
}

Choice explained(Choice choice, std::string_view why_provider, const Settings& settings, bool one_host) {
  const fi_info& info = *choice.info;
  const std::string_view why_interface = !settings.interface.empty() ? "BELAY_INTERFACE names it"
                                         : !over_sockets(info)       ? "it is the provider's first"
                                         : one_host ? "a job on one host stays off the network"
                                                    : "it is the first that other hosts can reach";
  const std::uint32_t version = libfabric().version();
  choice.explanation = text(
      "  provider   {}, of libfabric {}.{}, because {}\n  interface  {}, out of {}, because {}\n  atomics    "
      "{}\n",
      info.fabric_attr->prov_name, FI_MAJOR(version), FI_MINOR(version), why_provider, info.domain_attr->name,
      listed(choice.interfaces), why_interface,
      (info.caps & FI_ATOMIC) != 0 ? "the provider's" : "in software");
  return choice;
}

export Choice choose_provider(const Settings& settings, bool one_host) {
  const std::string place = !settings.interface.empty()
                                ? text("\"{}\", which BELAY_INTERFACE names", settings.interface)
                            : one_host ? "the loopback interface"
                                       : "any network interface";
  if (!settings.provider.empty()) {
    for (const bool exact : {true, false}) {
      if (Choice choice = offer_of(settings.provider, exact, settings, one_host); choice.info)
        return explained(std::move(choice), "BELAY_PROVIDER names it", settings, one_host);
    }
    fail(ErrorClass::other,
         "BELAY_PROVIDER is \"{}\", but libfabric has no such provider on {}.\n`fi_info` lists those that it "
         "has.",
         settings.provider, place);
  }
  std::vector<std::string_view> missing;
  for (const std::string_view provider : best_first) {
    if (Choice choice = offer_of(provider, true, settings, one_host); choice.info) {
      const std::string why =
          missing.empty() ? "it is the best" : "these better ones are not offered: " + listed(missing);
      return explained(std::move(choice), why, settings, one_host);
    }
    missing.push_back(provider);
  }
  fail(ErrorClass::other, "libfabric has no provider on {}.\nCheck that it is up, with `ip address`.", place);
}

}  // namespace belay::core
