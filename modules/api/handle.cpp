// How the C++ interface refers to the engine's objects: by the same checked handles as C. So a stale or
// moved-from one is an error, and one that outlives its job is harmless.
module;
#include <cstdint>
#include <source_location>
#include <utility>
export module belay.api.handle;
export import belay.base.error;

export namespace belay::detail {

using Where = std::source_location;

enum class Handle : std::uint64_t { none };

template <class C>
Handle from_c(C* handle) {
  return Handle{reinterpret_cast<std::uintptr_t>(handle)};
}
template <class C>
C* to_c(Handle handle) {
  return reinterpret_cast<C*>(static_cast<std::uintptr_t>(handle));
}

// Throws an Error that has this rank in it.
[[noreturn]] void refuse(ErrorClass error_class, const char* message, Where where);

enum class Claim : bool { borrowed, owned };

// Releasing an object never waits for another rank's matching call.
class Owner {
 public:
  inline explicit Owner(Handle handle, Claim claim = Claim::owned) : handle_(handle), claim_(claim) {}
  inline Owner(Owner&& other) noexcept : handle_(other.release()), claim_(other.claim_) {}
  inline Owner& operator=(Owner other) noexcept {
    std::swap(handle_, other.handle_);
    std::swap(claim_, other.claim_);
    return *this;
  }
  inline ~Owner() {
    if (claim_ == Claim::owned && handle_ != Handle::none) drop();
  }

  [[nodiscard]] inline Handle get() const { return handle_; }
  inline Handle release() { return std::exchange(handle_, Handle::none); }

 private:
  void drop() noexcept;

  Handle handle_;
  Claim claim_;
};

}  // namespace belay::detail
