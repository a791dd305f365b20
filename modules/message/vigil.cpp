// What the layers above an engine can tell it about a rank that has nothing to do.
module;
#include <functional>
#include <string>
#include <utility>
export module belay.message.vigil;
export import belay.message.request;

export namespace belay::core {

struct Vigil {
  // Waits in progress whose end rings no doorbell. While there are any, the rank only naps.
  int watchers = 0;
  // No second thread may make a call, so the process's other threads cannot end a deadlock.
  bool one_caller = false;
  // Runs before each sleep, and gives the most seconds that it may last. 0 if it may have ended a wait.
  std::function<double()> chore;
  // Follows what the rank waits for, in reports.
  std::string remark;
};

// The subject of a wait that has no request. `words` completes "MPI_Win_lock waits for ...".
template <class Words>
class Lookout final : public Request {
 public:
  Lookout(Vigil& vigil, Words words) : Request(nullptr), vigil_(vigil), words_(std::move(words)) {
    ++vigil_.watchers;
  }
  ~Lookout() override { --vigil_.watchers; }

  [[nodiscard]] std::string describe() const override { return words_(); }

 private:
  Vigil& vigil_;
  Words words_;
};

}  // namespace belay::core
