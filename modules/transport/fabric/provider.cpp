// Choosing libfabric's provider, and the interface that it uses.
module;
#include <netinet/in.h>
#include <rdma/fabric.h>
#include <array>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <utility>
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

// A name may also bring layered providers, as `tcp` brings `tcp;ofi_rxm`. `exact` passes over those.
FabricOwner<fi_info> offer_with(std::uint64_t extras, std::string_view provider, bool exact,
                                const Settings& settings, bool one_host) {
  fi_info* first = nullptr;
  if (libfabric().getinfo(FI_VERSION(1, 17), nullptr, nullptr, 0, hints_for(provider, extras).get(),
                          &first) != 0)
    return {};
  const FabricOwner<fi_info> offers(first);
  for (const fi_info* offer = first; offer != nullptr; offer = offer->next) {
    if ((!exact || provider == offer->fabric_attr->prov_name) && well_placed(*offer, settings, one_host)) {
      return FabricOwner<fi_info>(libfabric().dupinfo(offer));
    }
  }
  return {};
}

// With atomics, if it has them. `net` claims to, but its functions are stubs.
FabricOwner<fi_info> offer_of(std::string_view provider, bool exact, const Settings& settings,
                              bool one_host) {
  auto offer = provider == "net" ? nullptr : offer_with(FI_ATOMIC, provider, exact, settings, one_host);
  return offer ? std::move(offer) : offer_with(0, provider, exact, settings, one_host);
}

export FabricOwner<fi_info> choose_provider(const Settings& settings, bool one_host) {
  const std::string place = !settings.interface.empty()
                                ? text("\"{}\", which BELAY_INTERFACE names", settings.interface)
                            : one_host ? "the loopback interface"
                                       : "any network interface";
  if (!settings.provider.empty()) {
    for (const bool exact : {true, false}) {
      if (auto offer = offer_of(settings.provider, exact, settings, one_host)) return offer;
    }
    fail(ErrorClass::other,
         "BELAY_PROVIDER is \"{}\", but libfabric has no such provider on {}.\n`fi_info` lists those that it "
         "has.",
         settings.provider, place);
  }
  for (const std::string_view provider : best_first) {
    if (auto offer = offer_of(provider, true, settings, one_host)) return offer;
  }
  fail(ErrorClass::other, "libfabric has no provider on {}.\nCheck that it is up, with `ip address`.", place);
}

}  // namespace belay::core
