// Records the user's calls for BELAY_PROFILE and BELAY_TRACE. It lasts as long as the process, so that
// one trace holds all the jobs that the process runs.
module;
#include <map>
#include <optional>
#include <unordered_map>
#include <vector>
export module belay.comm.recorder;
export import belay.comm.communicator;
import belay.comm.profile;
import belay.comm.spool;
import belay.comm.timeline;

export namespace belay::core {

class Recorder final : public Witness {
 public:
  // Every rank calls these, when its engine has started and before it finishes. Rank 0 reports for all.
  void begin(const Communicator& world);
  void end(const Communicator& world);

  void enter(const char* call) override;
  void leave(const char* call) noexcept override;
  void sent(const Context& context, Address to, Bytes size) override;
  void matched(const char* poster, const Context& context, const Status& message) override;
  void accessed(const Context& context, Traffic traffic) override;

 private:
  struct Thread {
    std::vector<Slice> open;  // a callback may make calls inside a call
    Slice last;               // not yet written, since the next call may repeat it
    Count repeats = 0;
  };

  void close(int id, Thread& thread);
  void write(int id, Thread& thread, Slice slice);
  // Adds to the slice of the innermost call of this thread, and gives it. Null outside any call.
  Slice* count(const Context& context, Traffic traffic);
  void report_profile(const Communicator& world);
  void report_trace(const Communicator& world);

  std::map<int, Thread> threads_;
  int open_calls_ = 0;
  double began_ = 0;
  double in_calls_since_ = 0;
  double seconds_in_calls_ = 0;
  std::unordered_map<const char*, Tally> tallies_;

  struct Trace {
    Timeline timeline;
    Spool spool;
  };
  std::optional<Trace> trace_;
};

}  // namespace belay::core
