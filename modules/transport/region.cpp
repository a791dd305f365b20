// Memory that a transport has made ready for direct use, by itself or by peers.
module;
#include <cstddef>
#include <cstdint>
#include <span>
export module belay.transport.region;
export import belay.base.quantities;
export import belay.registry.object;

export namespace belay::core {

// What a peer quotes to reach some bytes of a Region.
struct Location {
  std::uint64_t address = 0;
  std::uint64_t key = 0;

  [[nodiscard]] Location operator+(Bytes distance) const { return {address + distance, key}; }
};

// The memory stays ready for as long as this lives. It does not own the memory.
class Region : public Object {
 public:
  [[nodiscard]] std::span<std::byte> bytes() const { return bytes_; }
  [[nodiscard]] Location location_of(const std::byte* byte) const { return start_ + (byte - bytes_.data()); }
  // What libfabric wants beside a local address.
  [[nodiscard]] void* descriptor() const { return descriptor_; }

 protected:
  explicit Region(std::span<std::byte> bytes) : bytes_(bytes) {}

  Location start_;
  void* descriptor_ = nullptr;

 private:
  std::span<std::byte> bytes_;
};

}  // namespace belay::core
