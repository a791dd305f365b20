// The owner of a shared mapping of a file. A forked child does not inherit it, so the child cannot
// disturb its parent's job.
module;
#include <sys/mman.h>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
export module belay.base.mapping;
export import belay.base.descriptor;
export import belay.base.quantities;
import belay.base.fail;

export namespace belay::core {

// A multiple of the page size on every processor that Linux commonly runs on.
inline constexpr Bytes mapping_unit = 64 * kib;

class Mapping {
 public:
  Mapping() = default;
  Mapping(const Descriptor& file, Bytes offset, Bytes size)
      : Mapping(map(nullptr, size, MAP_SHARED, file.number(), offset)) {}
  Mapping(Mapping&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}
  Mapping& operator=(Mapping other) noexcept {
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Mapping() {
    if (!bytes_.empty()) ::munmap(bytes_.data(), bytes_.size());
  }

  // Private memory, to be shared later. `size` is a multiple of mapping_unit.
  static Mapping reserve(Bytes size, Bytes alignment) {
    const Bytes slack = round_up(alignment, mapping_unit);
    const auto whole = map(nullptr, size + slack, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    const auto start = static_cast<Bytes>(reinterpret_cast<std::uintptr_t>(whole.data()));
    const Bytes skipped = round_up(start, alignment) - start;
    const Mapping before(whole.first(skipped));
    const Mapping after(whole.subspan(skipped + size));
    return Mapping(whole.subspan(skipped, size));
  }
  // Puts part of a file in place of what is there.
  void share(const Descriptor& file, Bytes offset) {
    map(bytes_.data(), std::ssize(bytes_), MAP_SHARED | MAP_FIXED, file.number(), offset);
  }

  [[nodiscard]] std::span<std::byte> bytes() const { return bytes_; }
  // For types that are valid when all their bytes are zero, as a fresh file's are.
  template <class T>
  [[nodiscard]] T* as(Bytes offset = 0) const {
    return reinterpret_cast<T*>(bytes_.data() + offset);
  }

 private:
  explicit Mapping(std::span<std::byte> bytes) : bytes_(bytes) {}

  static std::span<std::byte> map(void* place, Bytes size, int flags, int file, Bytes offset) {
    void* start = ::mmap(place, size, PROT_READ | PROT_WRITE, flags, file, offset);
    if (start == MAP_FAILED) fail_system(text("map {} bytes of memory", size));
    ::madvise(start, size, MADV_DONTFORK);
    return {static_cast<std::byte*>(start), static_cast<std::size_t>(size)};
  }

  std::span<std::byte> bytes_;
};

}  // namespace belay::core
