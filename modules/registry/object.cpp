// Shared ownership of the engine's objects. The user's handle is one owner, and each pending
// operation is another, so freeing an object that is in use is safe.
module;
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <utility>
export module belay.registry.object;
export import belay.base.pool;

export namespace belay::core {

// What a user holds. Below 4096 it is a predefined handle of the standard ABI. Otherwise it packs a
// kind, a slot of the registry and that slot's generation.
enum class Handle : std::uint64_t { none };

// Each class that users hold handles to names its own in `static constexpr Kind kind`.
enum class Kind : std::uint8_t {
  none,
  comm,
  datatype,
  op,
  request,
  group,
  info,
  errhandler,
  message,
  session,
  window,
  file,
  keyval,
  memory,
  tool,
};

// The count is not atomic: the lock that every call holds protects it.
class Object : public Pooled {
 public:
  Object() = default;
  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;
  virtual ~Object() = default;

  // The last handle that the registry gave out for it, perhaps freed since.
  [[nodiscard]] Handle handle() const { return handle_; }
  void set_handle(Handle handle) const { handle_ = handle; }

  void retain() const noexcept { ++owners_; }
  void release() const noexcept {
    if (--owners_ == 0) delete this;
  }

 private:
  mutable std::size_t owners_ = 1;  // its maker, so that an object on the stack is never deleted
  mutable Handle handle_ = Handle::none;
};

// One owner of an Object, or none.
template <class T>
class Ref {
 public:
  Ref() = default;
  Ref(std::nullptr_t) {}
  Ref(T& object) : object_(&object) { object.retain(); }
  Ref(const Ref& other) : object_(other.object_) {
    if (object_ != nullptr) object_->retain();
  }
  Ref(Ref&& other) noexcept : object_(other.detach()) {}
  template <class U>
    requires std::convertible_to<U*, T*>
  Ref(Ref<U> other) noexcept : object_(other.detach()) {}
  Ref& operator=(Ref other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Ref() {
    if (object_ != nullptr) object_->release();
  }

  // Takes over, and gives up, a count that is already there.
  static Ref adopt(T* object) {
    Ref ref;
    ref.object_ = object;
    return ref;
  }
  T* detach() noexcept { return std::exchange(object_, nullptr); }

  [[nodiscard]] T* get() const { return object_; }
  T& operator*() const { return *object_; }
  T* operator->() const { return object_; }
  explicit operator bool() const { return object_ != nullptr; }

 private:
  T* object_ = nullptr;
};

template <class T, class... Args>
Ref<T> make(Args&&... args) {
  return Ref<T>::adopt(new T(std::forward<Args>(args)...));
}

}  // namespace belay::core
