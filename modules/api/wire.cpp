// How the library sees a value that it sends or fills, and what each use demands of the value's type.
module;
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>
#include <vector>
export module belay.api.wire;
export import belay.api.encoding;

export namespace belay::detail {

// The library does not write through the view of something that is being sent.
struct View {
  const void* base;
  std::size_t count;
  Handle type;
};

// Where data goes. If the `object` that has this `room` can take another number of elements, `resize` does
// that.
struct Destination {
  View room;
  void* object = nullptr;
  View (*resize)(void* object, std::size_t count) = nullptr;
};

template <class T>
concept Flat = Contiguous<T> && Plain<Element<T>>;

// Its own memory is the message.
template <class T>
concept Direct = Described<T> || Flat<T> || Plain<T>;

template <class T>
concept Resizable = Flat<T> && requires(T& range) { range.resize(0); };

// Its message is a row of its elements, with no encoding.
template <class T>
concept Row = Direct<T> || (Range<T> && Plain<Element<T>>);

template <class T>
concept Lent = Described<T> && requires(T& loan) { loan.ledger(); };

// A Slice, or a loan of one.
template <class T>
concept Sliced = Described<T> && T::sliced;

// Moving it moves its data, as opposed to a view.
template <class T>
concept Owning = !Described<T> && (!Range<T> || Array<T> || Container<T> || !std::is_copy_constructible_v<T>);

template <class T>
consteval bool writable() {
  if constexpr (Described<T>) {
    return T::writable;
  } else if constexpr (Range<T> && !Container<T>) {
    return Plain<Element<T>> || Array<T> ? requires(T& range, Element<T> item) {
      *range.begin() = std::move(item);
    } : false;
  } else {
    return !std::is_const_v<T>;
  }
}

// Each of these gives its verdict too, so that a caller can stop at the one error.
template <class T>
constexpr bool check_sendable() {
  constexpr bool pointer = std::is_pointer_v<Element<T>>;
  static_assert(!pointer, "belay: a pointer means nothing to another rank. Send what it points to.");
  static_assert(pointer || Sendable<T>,
                "belay: this type, or one inside it, cannot be sent. Remove its pointers, or give a class "
                "belay_members().");
  return Sendable<T>;
}

template <class T>
constexpr bool check_receivable() {
  static_assert(writable<T>(), "belay: cannot receive into something that is const or read-only.");
  return check_sendable<T>() && writable<T>();
}

template <class T>
constexpr bool check_blocking() {
  static_assert(!Lent<T>, "belay: a loan is for nonblocking calls. Give a blocking call the storage itself.");
  return !Lent<T>;
}

template <class T>
constexpr bool check_owning() {
  static_assert(Owning<T>,
                "belay: a request must own its buffer, and this is a view. Move a container in, or use "
                "belay::lend.");
  return Owning<T>;
}

template <Direct T>
View view_of(T& value) {
  if constexpr (Described<T>) {
    return value.described();
  } else if constexpr (Flat<T>) {
    return {value.data(), static_cast<std::size_t>(value.size()), type_of<Element<T>>()};
  } else {
    return {&value, 1, type_of<Element<T>>()};
  }
}

// Stands between a value and the engine, and must stay in place until the operation ends.
// This one stages a value that is not Direct.
template <class T>
class Wire {
 public:
  View source(T& value) {
    cells_.clear();
    if constexpr (Row<T>) {
      for (const Item<T>& item : value) cells_.push_back({item});
    } else {
      const std::uint64_t hash = shape_of<T>().hash;
      encode(cells_, hash);
      encode(cells_, value);
    }
    return view();
  }

  Destination destination(T&) {
    const auto resize = [](void* self, std::size_t count) {
      Wire& wire = *static_cast<Wire*>(self);
      wire.cells_.resize(count);
      wire.arrived_ = true;
      return wire.view();
    };
    return {{nullptr, 0, type_of<Unit>()}, this, resize};  // an empty room is always resized
  }

  // Once the operation has ended, puts what arrived into the value.
  void deliver(T& value, Where where) {
    if (!std::exchange(arrived_, false)) return;
    if constexpr (!Row<T>) {
      Decoder(cells_.data(), cells_.size(), where).decode_whole(value);
    } else if constexpr (Container<T>) {
      value.clear();
      for (const Cell& cell : cells_) value.insert(value.end(), cell.item);
    } else {
      std::size_t room = 0;
      for (auto place = value.begin(); place != value.end(); ++place) ++room;
      if (room != cells_.size()) {
        refuse(ErrorClass::type, "The message does not fill the view exactly. Receive into a container.",
               where);
      }
      auto place = value.begin();
      for (const Cell& cell : cells_) *place = cell.item, ++place;
    }
  }

 private:
  using Unit = std::conditional_t<Row<T>, Element<T>, Encoded>;
  struct Cell {  // because std::vector<bool> is not an array
    Unit item;
  };

  [[nodiscard]] View view() const { return {cells_.data(), cells_.size(), type_of<Unit>()}; }

  std::vector<std::conditional_t<Row<T>, Cell, Encoded>> cells_;
  bool arrived_ = false;
};

template <Direct T>
class Wire<T> {
 public:
  static View source(T& value) { return view_of(value); }

  static Destination destination(T& value) {
    if constexpr (Resizable<T>) {
      const auto resize = [](void* object, std::size_t count) {
        T& target = *static_cast<T*>(object);
        target.resize(count);
        return view_of(target);
      };
      return {view_of(value), &value, resize};
    } else {
      return {view_of(value)};
    }
  }

  static void deliver(T&, Where) {}
};

}  // namespace belay::detail
