// What --check adds to an engine. The faces call it in place of the engine, and hold the lock.
module;
#include <array>
#include <cstddef>
#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>
export module belay.check.checker;
export import belay.check.loans;
export import belay.collective.collective;
export import belay.registry.history;
import belay.check.patience;

export namespace belay::core {

enum class Threading { single, funneled, serialized, multiple };

class Checker {
 public:
  explicit Checker(Engine& engine);
  Checker(const Checker&) = delete;
  Checker& operator=(const Checker&) = delete;
  ~Checker();

  // The level that this thread has asked for, which makes it the main one.
  void set_threading(Threading level);
  // Around each call. The first raises an error if this thread may not make it.
  void enter(const char* call);
  void leave(const char* call);

  // Of the call in progress. `call` is for one that has not entered.
  const Site& site(const char* call = nullptr);
  // Prints it once for each site.
  void warn(const std::string& words) { warn(site(), words); }

  // Checks that the buffers are memory of the program's, of the right size and type.
  void inspect(std::span<const Lent> buffers);
  // These two inspect them too.
  Loan lend(std::span<const Lent> buffers);
  Ref<Request> borrow(const Context* context, Borrower::Terms terms);
  // For a request that the user frees.
  void forgive(Request& request);
  // Raises MPI_ERR_BASE if a window or an operation still uses memory that is about to be freed.
  void require_unused(std::span<const std::byte> memory);
  [[nodiscard]] Lender& lender() const { return *lender_; }

  // A standard send waits for its receive, and a receive fails if a ready send has come before it.
  Ref<Request> send(const Context& context, const Data& data, Address to);
  Ref<Request> send_ready(const Context& context, const Data& data, Address to);
  Ref<Request> receive(const Context& context, const Data& data, Address from);

  // The blocking form waits for all ranks.
  void run(const Context& context, const Collective& call);
  Ref<Request> start(const Context& context, const Collective& call);
  Ref<Request> persistent(const Context& context, const Collective& call);

  // The program will receive nothing more on these, of which the world is the first. Whatever a standard send
  // would have left there is taken, with a warning, so that its sender does not wait.
  void begin_closing(std::vector<Ref<const Context>> contexts) { closing_ = std::move(contexts); }
  // If it is `final` on all ranks, warns of the handles and memory that are left.
  void end_closing(bool final);

 private:
  void warn(const Site& site, const std::string& words);
  bool take_unreceived();

  Engine& engine_;
  Ref<Lender> lender_ = make<Lender>();
  Patience patience_;
  std::set<std::pair<const Site*, std::string>> warned_;
  std::set<std::array<std::uint64_t, 4>> inspected_;
  std::vector<Ref<const Context>> closing_;

  const Site* site_ = nullptr;  // of the call that `site_thread_` is in, once it is known
  const void* site_thread_ = nullptr;

  Threading threading_ = Threading::multiple;
  const void* main_thread_ = nullptr;
  const void* inside_ = nullptr;  // the thread in a call, unless several may be
  const char* inside_call_ = "";
  int depth_ = 0;
};

}  // namespace belay::core
