// An ordered set of processes.
module;
#include <memory>
#include <utility>
#include <vector>
export module belay.message.group;
export import belay.base.quantities;
export import belay.registry.object;

export namespace belay::core {

// Evenly spaced members take constant memory, and copies share the list of any others.
class Group : public Object {
 public:
  static constexpr Kind kind = Kind::group;

  Group(Process first, int size, int stride = 1) : size_(size), first_(world_rank(first)), stride_(stride) {}
  explicit Group(std::vector<Process> members);
  Group(const Group& other)
      : Object(),
        size_(other.size_),
        first_(other.first_),
        stride_(other.stride_),
        listed_(other.listed_),
        session_(other.session_) {}

  [[nodiscard]] int size() const { return size_; }
  [[nodiscard]] Process process(Rank rank) const {
    if (listed_) [[unlikely]]
      return listed_->members[rank];
    return Process{first_ + rank * stride_};
  }
  // `undefined` for a process that is not a member.
  [[nodiscard]] Rank rank_of(Process process) const;

  // The session that it descends from, or null in the world model.
  [[nodiscard]] const Ref<Object>& session() const { return session_; }
  void set_session(Ref<Object> session) { session_ = std::move(session); }

  // A place for belay.collective.layout.
  [[nodiscard]] Ref<Object>& layout() const { return layout_; }

 private:
  struct Listed {
    std::vector<Process> members;
    std::vector<Rank> by_process;  // the ranks, sorted on first need
  };

  int size_;
  int first_ = 0;
  int stride_ = 1;
  std::shared_ptr<Listed> listed_;
  Ref<Object> session_;
  mutable Ref<Object> layout_;
};

}  // namespace belay::core
