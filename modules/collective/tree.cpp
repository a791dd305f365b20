// A tree in which every subtree is a run of consecutive ranks, whichever rank is the root. So it
// keeps the order of a reduction, and the blocks of a subtree lie together.
//
// Each level joins 2^bits aligned runs into one. A run is led by the root, or else by its first rank.
module;
#include <algorithm>
#include <cstdint>
export module belay.collective.tree;
export import belay.collective.team;

export namespace belay::core {

class Tree {
 public:
  struct Run {
    Rank first;
    int size;
  };

  // This rank's children, nearest first. Each adjoins the run that this rank and the earlier ones cover.
  class Walk {
   public:
    explicit Walk(const Tree& tree) : tree_(tree), low_(tree.rank_), high_(low_ + 1) {}

    // A child is the first rank of its run. False when there are no more.
    bool next(Run& child) {
      for (; width_ < tree_.width_; width_ <<= tree_.bits_) {
        const Run whole = tree_.run_at(tree_.rank_, width_ << tree_.bits_);
        if (low_ > whole.first) {
          child = tree_.run_at(low_ - 1, width_);
          low_ = child.first;
          return true;
        }
        if (high_ < whole.first + whole.size) {
          child = tree_.run_at(high_, width_);
          high_ += child.size;
          return true;
        }
      }
      return false;
    }

   private:
    const Tree& tree_;
    std::int64_t width_ = 1;
    Rank low_;
    Rank high_;
  };

  Tree(const Team& team, Rank root, int bits) : rank_(team.rank), size_(team.size), root_(root), bits_(bits) {
    while (width_ < size_ && leader(width_ << bits_) == rank_) width_ <<= bits_;
  }

  // Not for the root.
  [[nodiscard]] Rank parent() const { return leader(width_ << bits_); }
  [[nodiscard]] Run subtree() const { return run_at(rank_, width_); }

  // Farthest first, since they have the most to pass on.
  template <class Visit>
  void for_each_child(const Visit& visit) const {
    Walk walk(*this);
    visit_rest(walk, visit);
  }

 private:
  [[nodiscard]] Run run_at(Rank member, std::int64_t width) const {
    const auto first = static_cast<Rank>(member & -width);
    return {first, static_cast<int>(std::min<std::int64_t>(width, size_ - first))};
  }
  [[nodiscard]] Rank leader(std::int64_t width) const {
    return (root_ ^ rank_) < width ? root_ : static_cast<Rank>(rank_ & -width);
  }
  template <class Visit>
  static void visit_rest(Walk& walk, const Visit& visit) {
    Run child{};
    if (!walk.next(child)) return;
    visit_rest(walk, visit);
    visit(child);
  }

  Rank rank_;
  int size_;
  Rank root_;
  int bits_;
  std::int64_t width_ = 1;  // of this rank's subtree
};

}  // namespace belay::core
