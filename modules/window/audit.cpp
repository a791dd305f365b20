// What --check adds to a window. The faces call it around the window's own accesses and epochs.
//
// An origin sees the conflicts among its own accesses. When a fence or MPI_Win_complete ends an epoch, it
// tells each target what it has touched, and the target sees those between origins. Under locks, other
// messages may order the accesses of two origins, so nothing is said about those.
module;
#include <cstddef>
#include <functional>
#include <list>
#include <map>
#include <optional>
#include <span>
#include <vector>
export module belay.window.audit;
export import belay.check.checker;
export import belay.window.window;

export namespace belay::core {

class Audit final : public Object {
 public:
  // It is made on first use.
  static Audit& of(Checker& checker, Window& window);
  Audit(Checker& checker, Window& window) : checker_(checker), lender_(checker.lender()), window_(window) {}
  ~Audit() override;

  // The user's memory joins the window, or leaves it.
  void expose(std::span<std::byte> memory);
  void withdraw(const void* base);

  // When an access gives its buffers back.
  enum class Until { call, epoch };
  // Checks an access, and has `perform` make it, as a part of the request that it is given.
  void access(const Place& place, Use use, std::span<const Lent> buffers, Until until,
              const std::function<void(Joined* whole)>& perform);

  // The same for an access that the caller then makes, and whose buffers are safe.
  void note(const Place& place, Use use, bool fetches);

  struct Promises {
    bool none_before = false;  // MPI_MODE_NOPRECEDE
    bool none_after = false;   // MPI_MODE_NOSUCCEED
    bool no_puts = false;      // MPI_MODE_NOPUT
  };
  // These three call the window themselves.
  void fence(Promises promises);
  void complete();
  // For a flush or an unlock, which `perform` makes. No target stands for all.
  void settle(std::optional<Rank> target, bool only_locally, const std::function<void()>& perform);

  // Before a call that cannot be made while accesses wait for a fence.
  void require_no_fence_epoch();
  // After MPI_Win_post and MPI_Win_start, and once MPI_Win_wait or MPI_Win_test has ended the first.
  void posted(const Group& origins, bool no_puts);
  void started(const Group& targets);
  void waited();

 private:
  struct Target {
    std::list<Loan> loans;
    Claims reading;  // which are complete when they are complete at the origin
    Claims changing;
    std::vector<Claim> untold;
  };

  template <class Check, class Call>
  static void check_and_call(Check check, Call call);
  [[nodiscard]] bool reachable(const Place& place) const;
  std::vector<Claim> admit(const Place& place, Use use);
  void keep(Rank target, std::span<const Claim> claims, Claims Target::* list);
  void verify(std::optional<Rank> target) const;
  void tell(Rank target, Promises promises, Tag tag);
  void hear(std::span<const Rank> origins, Promises promises, bool no_puts, Tag tag);

  Checker& checker_;
  Ref<Lender> lender_;
  Window& window_;
  std::map<const void*, Claim> exposed_;
  std::map<Rank, Target> targets_;
  bool no_puts_since_fence_ = false;
  bool no_puts_since_post_ = false;
  std::vector<Rank> posted_;
  std::vector<Rank> started_;
};

}  // namespace belay::core
