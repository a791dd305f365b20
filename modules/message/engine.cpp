// The engine of one rank: messages over the transports that it is given, and the progress that
// moves them. Callers have checked their arguments, and hold the lock.
module;
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
export module belay.message.engine;
export import belay.base.lock;
export import belay.base.settings;
export import belay.job.job;
export import belay.memory.heap;
export import belay.message.landing;
export import belay.message.vigil;
export import belay.message.witness;
export import belay.transport.transport;

export namespace belay::core {

// What tools can ask an engine. Bytes are those of messages' data, and packets include the protocols' own.
struct Counters {
  std::uint64_t bytes_sent_near = 0;
  std::uint64_t bytes_sent_far = 0;
  std::uint64_t packets_sent = 0;
  std::uint64_t packets_received = 0;
  std::uint64_t posted_receives = 0;
  std::uint64_t unexpected_messages = 0;
};

class Engine {
 public:
  struct Parts {
    Settings settings;
    std::unique_ptr<Job> job;
    std::unique_ptr<Transport> near;  // reaches this host's ranks
    std::unique_ptr<Transport> far;   // reaches the rest, if there are any
    bool crowded = false;             // this host has more ranks than cores
    std::optional<double> home = {};  // see Turns
    Ref<Heap> heap = make<Heap>();
  };

  Engine(Lock& lock, Parts parts);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine();

  [[nodiscard]] const Settings& settings() const;
  [[nodiscard]] const Job::Place& place() const;
  [[nodiscard]] bool shares_host(Process process) const;
  // Whether the whole job is on this host.
  [[nodiscard]] bool one_host() const;
  // Whether messages to `process` go through shared memory rather than libfabric.
  [[nodiscard]] bool near(Process process) const;
  [[nodiscard]] bool crowded() const;
  [[nodiscard]] Heap& heap() const;
  [[nodiscard]] Counters counters() const;
  // One that no rank of the job has made or will make.
  ContextId new_context_id();

  // Null when the data has already gone, which is the usual case for a small message.
  Ref<Request> send(const Context& context, const Data& data, Address to, SendMode mode = SendMode::standard);
  Ref<Request> receive(const Context& context, const Data& data, Address from, const Fold& fold = {});
  Ref<Request> receive(const Context& context, Ref<Landing> landing, Address from,
                       const Room& room = {raw_bytes(nullptr, 0)});
  // Stands for the message that has just been sent to `to`, and can cancel it. It is done.
  Ref<Request> last_sent(const Context& context, Address to);
  // A request that is done and has nothing to report, for a caller that must have one.
  Ref<Request> finished();

  // These two look at what has arrived, and do not poll.
  std::optional<Status> probe(const Context& context, Address from);
  Ref<Message> claim(const Context& context, Address from);
  // Waits until a probe would succeed.
  Status await(const Context& context, Address from);
  Ref<Request> receive(Message& claimed, const Data& data);

  // One round of progress. True if anything happened.
  bool poll();
  // For a call that tests something and finds it not ready: polls, and lets others use the core or
  // the lock if they need it.
  void poll_politely();
  // For a call that had no need to wait: polls on a few of the calls, so that peers are served.
  void poll_now_and_then();
  Continuation::Queue& ready();

  // The waits let go of the lock while idle. They do not raise the request's error.
  void wait(const Request& request);
  template <class Condition>
  void wait_until(Condition done, const Request* subject = nullptr) {
    for (Idleness idleness; !done();) poll_or_idle(idleness, subject);
  }
  // For a condition that can change without a packet, such as a word of shared memory. `words` gives what
  // the rank waits for.
  template <class Condition, class Words>
  void watch_until(Condition done, Words words) {
    if (done()) return;
    const Lookout subject(vigil(), words);
    wait_until(done, &subject);
  }
  Vigil& vigil();
  // Returns when `request` no longer uses the caller's buffer. See Request::let_go.
  void take_back(Request& request);

  // The buffer of MPI_Buffer_attach, if there is one.
  Ref<Object>& send_buffer();

  // Names the user's call in progress, for reports. The text is a literal.
  void set_call(const char* name) { call_ = name; }
  [[nodiscard]] const char* call() const { return call_; }
  // Null unless calls are being recorded.
  [[nodiscard]] Witness* witness() const { return witness_; }
  void set_witness(Witness* witness) { witness_ = witness; }

  // Waits until every message of this rank has left it.
  void drain();
  // Serves the other ranks until all have called this. Then the engine can only be destroyed.
  void finish();
  // True for the first rank of this host to ask, which alone should say why the job ends.
  bool first_to_report();
  [[noreturn]] void abort(int code);

 private:
  struct State;

  void poll_or_idle(Idleness& idleness, const Request* subject);

  const char* call_ = "";
  Witness* witness_ = nullptr;
  std::unique_ptr<State> state_;
};

}  // namespace belay::core
