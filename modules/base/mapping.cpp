// The owner of a shared mapping of a file.
module;
#include <sys/mman.h>
#include <cstddef>
#include <span>
#include <utility>
export module belay.base.mapping;
export import belay.base.descriptor;
export import belay.base.quantities;
import belay.base.fail;

export namespace belay::core {

class Mapping {
 public:
  Mapping() = default;
  // A forked child does not inherit it, so the child cannot disturb its parent's job.
  Mapping(const Descriptor& file, Bytes offset, Bytes size) {
    void* start = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file.number(), offset);
    if (start == MAP_FAILED) fail_system("map shared memory");
    ::madvise(start, size, MADV_DONTFORK);
    bytes_ = {static_cast<std::byte*>(start), static_cast<std::size_t>(size)};
  }
  Mapping(Mapping&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}
  Mapping& operator=(Mapping other) noexcept {
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Mapping() {
    if (!bytes_.empty()) ::munmap(bytes_.data(), bytes_.size());
  }

  [[nodiscard]] std::span<std::byte> bytes() const { return bytes_; }
  // For types that are valid when all their bytes are zero, as a fresh file's are.
  template <class T>
  [[nodiscard]] T* as(Bytes offset = 0) const {
    return reinterpret_cast<T*>(bytes_.data() + offset);
  }

 private:
  std::span<std::byte> bytes_;
};

// A multiple of the page size on every processor that Linux commonly runs on.
inline constexpr Bytes mapping_unit = 64 * kib;

}  // namespace belay::core
