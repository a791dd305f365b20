// Memory that peers can reach directly, and parts of an array that travel with no staging copy.
module;
#include <cstddef>
#include <initializer_list>
#include <new>
#include <span>
#include <type_traits>
#include <utility>
export module belay.api.storage;
export import belay.api.wire;

export namespace belay {

// One dimension of a row-major array, and the part of it that is chosen.
struct Axis {
  std::size_t size;
  std::size_t first = 0;
  std::size_t count = size - first;
};

namespace detail {

struct Allocation {
  Handle block;
  void* base;
};
Allocation allocate(std::size_t count, std::size_t size, std::size_t alignment, Where where);

// `reach` is the number of elements that an array must have.
struct Selection {
  Handle type;
  std::size_t reach;
};
Selection select_strided(Handle element, std::size_t count, std::size_t stride, std::size_t length,
                         Where where);
Selection select_block(Handle element, const Axis* axes, std::size_t count, Where where);
Selection select_indexed(Handle element, const std::size_t* indices, std::size_t count, Where where);

// Raises an error unless `count` elements from `first` on lie within `size`.
inline void check_part(std::size_t first, std::size_t count, std::size_t size, Where where) {
  if (first > size || count > size - first) [[unlikely]]
    refuse(ErrorClass::buffer, "The slice reaches past the end of its storage. Check its first and count.",
           where);
}

}  // namespace detail

// An array of fixed size in registered memory, which makes large messages faster.
template <Plain T>
class Buffer {
 public:
  using value_type = T;

  // Its elements are value-initialised.
  explicit Buffer(std::size_t size, detail::Where where = detail::Where::current())
      : Buffer(detail::allocate(size, sizeof(T), alignof(T), where), size) {}
  Buffer(Buffer&& other) noexcept
      : block_(std::move(other.block_)), elements_(std::exchange(other.elements_, {})) {}
  Buffer& operator=(Buffer other) noexcept {
    std::swap(block_, other.block_);
    std::swap(elements_, other.elements_);
    return *this;
  }

  [[nodiscard]] std::size_t size() const { return elements_.size(); }
  T* data() { return elements_.data(); }
  T* begin() { return data(); }
  T* end() { return data() + size(); }
  T& operator[](std::size_t index) { return elements_[index]; }
  [[nodiscard]] const T* data() const { return elements_.data(); }
  [[nodiscard]] const T* begin() const { return data(); }
  [[nodiscard]] const T* end() const { return data() + size(); }
  const T& operator[](std::size_t index) const { return elements_[index]; }

 private:
  Buffer(detail::Allocation allocation, std::size_t size)
      : block_(allocation.block), elements_(static_cast<T*>(allocation.base), size) {
    for (T& element : elements_) ::new (static_cast<void*>(&element)) T();
  }

  detail::Owner block_;
  std::span<T> elements_;
};

// Some elements of an array. Like a span it borrows the array, and it borrows its Datatype.
template <class T>
class Slice {
 public:
  using value_type = std::remove_const_t<T>;
  static constexpr bool writable = !std::is_const_v<T>;
  static constexpr bool sliced = true;

  explicit Slice(detail::View view) : view_(view) {}
  [[nodiscard]] detail::View described() const { return view_; }

 private:
  detail::View view_;
};

// A choice of elements from an array of T. It is compiled once, and then applies to any array.
template <Plain T>
class Datatype {
  using Where = detail::Where;

 public:
  // `count` runs of `length` elements, whose starts are `stride` apart.
  static Datatype strided(std::size_t count, std::size_t stride, std::size_t length = 1,
                          Where where = Where::current()) {
    return Datatype(detail::select_strided(detail::type_of<T>(), count, stride, length, where));
  }
  static Datatype block(std::initializer_list<Axis> axes, Where where = Where::current()) {
    return Datatype(detail::select_block(detail::type_of<T>(), axes.begin(), axes.size(), where));
  }
  static Datatype indexed(std::span<const std::size_t> indices, Where where = Where::current()) {
    return Datatype(detail::select_indexed(detail::type_of<T>(), indices.data(), indices.size(), where));
  }

  // Applies it from element `first` of `storage` on.
  template <detail::Flat Storage>
    requires std::is_same_v<Element<Storage>, T>
  [[nodiscard]] auto of(Storage& storage, std::size_t first = 0, Where where = Where::current()) const {
    detail::check_part(first, reach_, storage.size(), where);
    return Slice<std::remove_pointer_t<decltype(storage.data())>>({storage.data() + first, 1, type_.get()});
  }

 private:
  explicit Datatype(detail::Selection selection) : type_(selection.type), reach_(selection.reach) {}

  detail::Owner type_;
  std::size_t reach_;
};

}  // namespace belay
