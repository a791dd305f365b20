// The two queues of MPI's matching rule: receives that wait for a message, and messages that wait
// for a receive. Each is a list in order of arrival. Most searches end at its head; a long list that
// is searched further gains a hash index, so a match takes constant time at any depth.
module;
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
export module belay.message.matching;
export import belay.base.list;
export import belay.message.context;

namespace belay::core {

// A receive's may have any_source and any_tag.
export struct Envelope {
  std::uint64_t channel = 0;  // a context and a lane
  Rank source = 0;
  Tag tag = 0;

  bool operator==(const Envelope&) const = default;
};

export inline constexpr int lane_bits = 3;

export std::uint64_t channel_of(const Context& context, Lane lane) {
  return static_cast<std::uint64_t>(context.id()) << lane_bits | static_cast<std::uint64_t>(lane);
}

enum class Wild { none, source, tag, both };

Wild wildcards_in(Envelope pattern) {
  return static_cast<Wild>((pattern.source == any_source ? 1 : 0) | (pattern.tag == any_tag ? 2 : 0));
}

Envelope widened(Envelope envelope, Wild wild) {
  if (wild == Wild::source || wild == Wild::both) envelope.source = any_source;
  if (wild == Wild::tag || wild == Wild::both) envelope.tag = any_tag;
  return envelope;
}

// Source and tag, to compare or hash in one step.
std::uint64_t address_in(Envelope envelope) {
  return std::bit_cast<std::uint64_t>(std::array{envelope.source, envelope.tag});
}

// Stores them in one step too: a wide load of what narrow stores have just written is slow.
export void assign(Envelope& place, Envelope envelope) {
  const std::array words{envelope.channel, address_in(envelope)};
  std::memcpy(static_cast<void*>(&place), words.data(), sizeof place);
}

bool matches(Envelope pattern, Envelope message) {
  return pattern.channel == message.channel &&
         (pattern.source == message.source || pattern.source == any_source) &&
         (pattern.tag == message.tag || pattern.tag == any_tag);
}

// A scan of so few is quicker than hashing.
constexpr std::size_t short_list = 8;

struct InOrder {};
template <Wild>
struct Hashed {};

template <>
inline constexpr bool owns_items<InOrder> = true;
template <Wild W>
inline constexpr bool owns_items<Hashed<W>> = true;

// Finds the oldest item whose envelope, widened by W, is a given one. It covers a prefix of the list,
// and catches up when it is used.
template <class T, Wild W>
class Index {
 public:
  T* find(Envelope key, const List<T, InOrder>& items, std::size_t size) {
    T* unindexed = items.first();
    if (size > bucket_count_) {
      bucket_count_ = std::bit_ceil(2 * size);
      buckets_ = std::make_unique<Bucket[]>(bucket_count_);
    } else {
      T* indexed = items.last();
      while (indexed != nullptr && !indexed->Link<Hashed<W>>::linked()) indexed = items.before(*indexed);
      if (indexed != nullptr) unindexed = items.after(*indexed);
    }
    for (T* item = unindexed; item != nullptr; item = items.after(*item)) {
      bucket(widened(item->envelope, W)).push(*item);
      if constexpr (requires { item->turn; }) item->turn = turns_++;
    }
    return bucket(key).find([key](const T& item) { return widened(item.envelope, W) == key; });
  }

 private:
  using Bucket = List<T, Hashed<W>>;

  Bucket& bucket(Envelope key) {
    // Programs number their tags in turn, and neighbours among those stay neighbours in memory.
    constexpr Tag run = 64;
    constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    const Tag within_run = key.tag & (run - 1);
    key.tag -= within_run;
    const std::uint64_t hash = (key.channel * golden_ratio + address_in(key)) * golden_ratio;
    return buckets_[((hash >> (64 - std::countr_zero(bucket_count_))) + within_run) & (bucket_count_ - 1)];
  }

  std::unique_ptr<Bucket[]> buckets_;
  std::size_t bucket_count_ = 0;
  std::uint64_t turns_ = 0;
};

export struct Posted : Link<InOrder>, Link<Hashed<Wild::none>> {
  Envelope envelope;
  std::uint64_t turn;  // given by the index, in order of posting

  [[nodiscard]] bool queued() const { return Link<InOrder>::linked(); }
};

export class PostedQueue {
 public:
  [[nodiscard]] bool empty() const { return size_ == 0; }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] Posted* oldest() const { return items_.first(); }

  void push(Posted& receive) {
    items_.push(receive);
    ++size_;
  }

  void remove(Posted& receive) {
    receive.Link<InOrder>::leave();
    receive.Link<Hashed<Wild::none>>::unlink();
    --size_;
  }

  // The oldest receive that matches `message`.
  Posted* find(Envelope message) {
    Posted* head = items_.first();
    if (head == nullptr || (head->envelope.channel == message.channel &&
                            address_in(head->envelope) == address_in(message))) [[likely]]
      return head;
    return search(Envelope(message));
  }

 private:
  [[gnu::noinline]] Posted* search(Envelope message) {
    if (size_ <= short_list || matches(items_.first()->envelope, message))
      return items_.find([&](const Posted& item) { return matches(item.envelope, message); });
    Posted* best = nullptr;
    for (const Wild wild : {Wild::none, Wild::source, Wild::tag, Wild::both}) {
      Posted* found = index_.find(widened(message, wild), items_, size_);
      if (found != nullptr && (best == nullptr || found->turn < best->turn)) best = found;
    }
    return best;
  }

  std::size_t size_ = 0;
  List<Posted, InOrder> items_;
  Index<Posted, Wild::none> index_;  // by pattern, wildcards and all
};

export struct Unexpected : Link<InOrder>,
                           Link<Hashed<Wild::none>>,
                           Link<Hashed<Wild::source>>,
                           Link<Hashed<Wild::tag>>,
                           Link<Hashed<Wild::both>> {
  Envelope envelope;
};

export class UnexpectedQueue {
 public:
  [[nodiscard]] std::size_t size() const { return size_; }

  void push(Unexpected& message) {
    items_.push(message);
    ++size_;
  }

  void remove(Unexpected& message) {
    message.Link<InOrder>::leave();
    message.Link<Hashed<Wild::none>>::unlink();
    message.Link<Hashed<Wild::source>>::unlink();
    message.Link<Hashed<Wild::tag>>::unlink();
    message.Link<Hashed<Wild::both>>::unlink();
    --size_;
  }

  // The oldest message that `pattern` matches.
  Unexpected* find(Envelope pattern) {
    if (size_ == 0) [[likely]]
      return nullptr;
    Unexpected* head = items_.first();
    return matches(pattern, head->envelope) ? head : search(pattern);
  }

  // A scan, for rare questions.
  template <class Predicate>
  Unexpected* find_if(Predicate wanted) const {
    return items_.find(wanted);
  }

 private:
  [[gnu::noinline]] Unexpected* search(Envelope pattern) {
    if (size_ <= short_list)
      return find_if([&](const Unexpected& item) { return matches(pattern, item.envelope); });
    switch (wildcards_in(pattern)) {
      case Wild::none: return exact_.find(pattern, items_, size_);
      case Wild::source: return by_tag_.find(pattern, items_, size_);
      case Wild::tag: return by_source_.find(pattern, items_, size_);
      default: return by_channel_.find(pattern, items_, size_);
    }
  }

  List<Unexpected, InOrder> items_;
  std::size_t size_ = 0;
  Index<Unexpected, Wild::none> exact_;
  Index<Unexpected, Wild::source> by_tag_;
  Index<Unexpected, Wild::tag> by_source_;
  Index<Unexpected, Wild::both> by_channel_;
};

}  // namespace belay::core
