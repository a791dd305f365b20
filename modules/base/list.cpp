// An intrusive first-in, first-out list: joining and leaving allocate nothing and take constant time.
module;
#include <cstddef>
export module belay.base.list;

export namespace belay::core {

template <class T, class Role>
class List;

// Whether the list of a role owns its items, so that none is destroyed while it is linked.
template <class Role>
inline constexpr bool owns_items = false;

// A base class that lets an object be in one List for each Role. It leaves when it is destroyed.
template <class Role = void>
class Link {
 public:
  Link() = default;
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  ~Link() {
    if constexpr (!owns_items<Role>) unlink();
  }

  [[nodiscard]] bool linked() const { return next_ != nullptr; }

  void unlink() {
    if (linked()) leave();
  }
  // For one that is linked.
  void leave() {
    next_->previous_ = previous_;
    previous_->next_ = next_;
    next_ = nullptr;
  }

 private:
  template <class, class>
  friend class List;
  Link* next_ = nullptr;
  Link* previous_;  // only while it is linked
};

template <class T, class Role = void>
class List {
 public:
  List() { end_.next_ = end_.previous_ = &end_; }
  List(const List&) = delete;
  List& operator=(const List&) = delete;
  ~List() {
    while (!empty()) end_.next_->unlink();
  }

  [[nodiscard]] bool empty() const { return end_.next_ == &end_; }
  // These four give null past the end.
  [[nodiscard]] T* first() const { return item_at(end_.next_); }
  [[nodiscard]] T* last() const { return item_at(end_.previous_); }
  [[nodiscard]] T* after(const T& item) const { return item_at(static_cast<const Link<Role>&>(item).next_); }
  [[nodiscard]] T* before(const T& item) const {
    return item_at(static_cast<const Link<Role>&>(item).previous_);
  }

  void push(T& item) {
    Link<Role>& link = item;
    link.next_ = &end_;
    link.previous_ = end_.previous_;
    end_.previous_->next_ = &link;
    end_.previous_ = &link;
  }

  T* pop() {
    T* item = first();
    if (item != nullptr) end_.next_->unlink();
    return item;
  }

  template <class Predicate>
  T* find(Predicate wanted) const {
    T* item = first();
    while (item != nullptr && !wanted(*item)) item = after(*item);
    return item;
  }

 private:
  T* item_at(Link<Role>* link) const {
    if (link == nullptr) __builtin_unreachable();
    return link == &end_ ? nullptr : &static_cast<T&>(*link);
  }

  Link<Role> end_;
};

}  // namespace belay::core
