// Registering memory with libfabric, by whichever rules the provider has.
module;
#include <rdma/fabric.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <random>
#include <span>
#include <string_view>
#include <utility>
export module belay.transport.fabric.registrar;
export import belay.transport.fabric.library;
export import belay.transport.transport;
import belay.base.fail;
import belay.base.list;
import belay.base.system;

namespace belay::core {

// Under FI_MR_ENDPOINT, an endpoint refuses to close until those that are bound to it have.
struct Binding : Link<Binding> {
  FabricOwner<fid_mr> region;
};

export class Registrar {
 public:
  // It keeps the number of its regions in `live`.
  Registrar(const fi_info& info, fid_domain& domain, fid_ep& endpoint, std::int64_t& live)
      : info_(info), domain_(domain), endpoint_(endpoint), live_(live) {}

  [[nodiscard]] bool needs(int registration_mode) const {
    return (info_.domain_attr->mr_mode & registration_mode) != 0;
  }

  // The region keeps alive `owner`, of which this registrar is a part.
  Ref<Region> add(std::shared_ptr<const void> owner, std::span<std::byte> bytes, std::uint64_t access);

  // Providers check neither rule, and a card answers a breach by corrupting data or hanging.
  [[nodiscard]] void* descriptor_of(std::span<const std::byte> bytes, const Region* region) const {
    const bool covered = region != nullptr && bytes.data() >= region->bytes().data() &&
                         bytes.data() + bytes.size() <= region->bytes().data() + region->bytes().size();
    if (bytes.size() > info_.ep_attr->max_msg_size || (!covered && needs(FI_MR_LOCAL))) [[unlikely]]
      fail(ErrorClass::intern, "A transfer of {} bytes is too long for libfabric, or is not registered.",
           bytes.size());
    return covered ? region->descriptor() : nullptr;
  }

  // Before the endpoint closes.
  void close_bound() {
    while (Binding* binding = bindings_.pop()) binding->region.reset();
  }

 private:
  class Registration;

  const fi_info& info_;
  fid_domain& domain_;
  fid_ep& endpoint_;
  std::int64_t& live_;
  List<Binding, Binding> bindings_;
  std::mt19937_64 keys_{unguessable_number()};
};

class Registrar::Registration final : public Region {
 public:
  Registration(Registrar& registrar, std::shared_ptr<const void> owner, std::span<std::byte> bytes,
               std::uint64_t access);
  ~Registration() override { --registrar_.live_; }

 private:
  Registrar& registrar_;
  std::shared_ptr<const void> owner_;
  Binding binding_;
};

Registrar::Registration::Registration(Registrar& registrar, std::shared_ptr<const void> owner,
                                      std::span<std::byte> bytes, std::uint64_t access)
    : Region(bytes), registrar_(registrar), owner_(std::move(owner)) {
  fid_mr* region = nullptr;
  int result = -FI_ENOKEY;
  while (result == -FI_ENOKEY) {  // the key is in use
    const auto key = static_cast<std::uint32_t>(registrar.keys_());
    result = fi_mr_reg(&registrar.domain_, bytes.data(), bytes.size(), access, 0, key, 0, &region, nullptr);
  }
  check_fabric(result, "register memory");
  binding_.region.reset(region);
  if (registrar.needs(FI_MR_ENDPOINT)) {
    check_fabric(fi_mr_bind(region, &registrar.endpoint_.fid, 0), "bind memory to an endpoint");
    check_fabric(fi_mr_enable(region), "enable registered memory");
    registrar.bindings_.push(binding_);
  }
  descriptor_ = fi_mr_desc(region);
  start_ = {.address = registrar.needs(FI_MR_VIRT_ADDR) ? reinterpret_cast<std::uintptr_t>(bytes.data()) : 0,
            .key = fi_mr_key(region)};
  ++registrar.live_;
}

Ref<Region> Registrar::add(std::shared_ptr<const void> owner, std::span<std::byte> bytes,
                           std::uint64_t access) {
  return make<Registration>(*this, std::move(owner), bytes, access);
}

}  // namespace belay::core
