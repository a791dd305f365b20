// Values with containers inside them, as the bytes of one message. The bytes start with the hash of the
// type's shape, and each container has its length before its items.
module;
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>
#include <vector>
export module belay.api.encoding;
export import belay.api.data;

export namespace belay::detail {

template <class T>
concept Contiguous = Range<T> && requires(T& range) { range.data() + range.size(); };

template <class T>
concept Container = Range<T> && requires(T& range, Element<T> item) {
  range.clear();
  range.insert(range.end(), std::move(item));
};

template <class T>
void encode(std::vector<Encoded>& bytes, T& value);

template <class T>
void encode_scalars(std::vector<Encoded>& bytes, const T* first, std::size_t count) {
  const auto* raw = reinterpret_cast<const Encoded*>(first);
  bytes.insert(bytes.end(), raw, raw + count * sizeof(T));
}

// Gives their number, which some views know only afterwards.
template <class T>
std::uint64_t encode_items(std::vector<Encoded>& bytes, T& range) {
  if constexpr (Contiguous<T> && Scalar<Item<T>>) {
    encode_scalars(bytes, range.data(), range.size());
    return range.size();
  } else {
    std::uint64_t count = 0;
    for (const Item<T>& item : range) encode(bytes, item), ++count;
    return count;
  }
}

template <class T>
void encode(std::vector<Encoded>& bytes, T& value) {
  if constexpr (Scalar<T>) {
    encode_scalars(bytes, &value, 1);
  } else if constexpr (Array<T>) {
    encode_items(bytes, value);
  } else if constexpr (Optional<T>) {
    bytes.push_back(Encoded{value.has_value()});
    if (value.has_value()) encode(bytes, *value);
  } else if constexpr (Range<T>) {
    const std::size_t start = bytes.size();
    bytes.resize(start + sizeof(std::uint64_t));
    const std::uint64_t count = encode_items(bytes, value);
    std::memcpy(&bytes[start], &count, sizeof count);
  } else {
    for_each_member(value, [&](auto& member) { encode(bytes, member); });
  }
}

// Never reads past the end, nor makes room for more than the bytes could hold.
class Decoder {
 public:
  inline Decoder(const Encoded* bytes, std::size_t size, Where where)
      : next_(bytes), left_(size), where_(where) {}

  template <class T>
  void decode_whole(T& value) {
    require(take<std::uint64_t>() == shape_of<T>().hash);
    decode(value);
    require(left_ == 0);
  }

 private:
  template <class T>
  void decode(T& value) {
    if constexpr (Scalar<T>) {
      take(&value, sizeof(T));
    } else if constexpr (Array<T>) {
      for (auto& item : value) decode(item);
    } else if constexpr (Optional<T>) {
      value.reset();
      if (take<Encoded>() != Encoded{}) decode(value.emplace());
    } else if constexpr (!Range<T>) {
      for_each_member(value, [&](auto& member) { decode(member); });
    } else if constexpr (!Container<T>) {
      static_assert(Container<T>, "belay: a view inside a value cannot be received. Make it a container.");
    } else if constexpr (Contiguous<T> && Scalar<Item<T>>) {
      const auto count = take<std::uint64_t>();
      require(count <= left_ / sizeof(Item<T>));
      value.resize(count);
      if (count > 0) take(value.data(), count * sizeof(Item<T>));
    } else {
      value.clear();
      for (auto count = take<std::uint64_t>(); count > 0; --count)
        value.insert(value.end(), take<Element<T>>());
    }
  }

  template <class T>
  T take() {
    T value{};
    decode(value);
    return value;
  }

  inline void take(void* into, std::size_t size) {
    require(size <= left_);
    std::memcpy(into, next_, size);
    next_ += size;
    left_ -= size;
  }

  inline void require(bool right) const {
    if (right) return;
    refuse(
        ErrorClass::type,
        "The message holds a value of another type than the one received. Use the same type on both sides.",
        where_);
  }

  const Encoded* next_;
  std::size_t left_;
  Where where_;
};

}  // namespace belay::detail
