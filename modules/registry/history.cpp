// Where the user's handles were made and freed. Only --check writes it.
module;
#include <cstddef>
#include <map>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>
export module belay.registry.history;
export import belay.base.site;
export import belay.registry.object;

export namespace belay::core {

class History {
 public:
  using Live = bool (*)(Handle);

  void made(Handle handle, const Site& site, Live live) {
    if (births_.size() > 2 * survivors_) forget_dead();
    births_.insert_or_assign(handle, Birth{&site, live});
  }

  // The call is given a live handle that it may free. The last such call is the one that did.
  void may_free(Handle handle, const Site& site) {
    if (ends_.size() == most_ends) older_ends_ = std::exchange(ends_, {});
    ends_[handle] = &site;
  }

  // ", by MPI_Comm_free at solver.c:12", if that is known.
  [[nodiscard]] std::string end_of(Handle stale) const {
    for (const auto* ends : {&ends_, &older_ends_}) {
      if (const auto found = ends->find(stale); found != ends->end())
        return ", by " + found->second->describe();
    }
    return "";
  }

  // The handles that are still live, and where they were made.
  std::vector<std::pair<Handle, const Site*>> survivors() {
    forget_dead();
    std::vector<std::pair<Handle, const Site*>> found;
    found.reserve(births_.size());
    for (const auto& [handle, birth] : births_) found.emplace_back(handle, birth.site);
    return found;
  }

 private:
  static constexpr std::size_t most_ends = 1 << 16;

  struct Birth {
    const Site* site;
    Live live;
  };

  void forget_dead() {
    std::erase_if(births_, [](const auto& entry) { return !entry.second.live(entry.first); });
    survivors_ = births_.size();
  }

  std::map<Handle, Birth> births_;
  std::size_t survivors_ = 0;
  std::unordered_map<Handle, const Site*> ends_;
  std::unordered_map<Handle, const Site*> older_ends_;
};

History& history() {
  static History& one = *new History;  // calls may come after the destructors of statics
  return one;
}

}  // namespace belay::core
