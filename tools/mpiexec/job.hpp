// One job from start to end: serves its ranks, and ends them all when one fails.
#pragma once
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <algorithm>
#include <chrono>
#include <deque>
#include <functional>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>
#include "binding.hpp"
#include "options.hpp"
#include "output.hpp"
#include "pmi.hpp"
#include "process.hpp"

namespace belay::launcher {

class Job {
 public:
  Job(const Options& options, const Signals& signals) : options_(options), signals_(signals) {
    watch(routine_signals_, [this] { take_signals(); });
    watch(interrupt_, [this] { check_interrupt(); }, EPOLLONESHOT);
  }

  // Returns mpiexec's exit code.
  int run() {
    attempt([this] { start(); });
    while (!running_.empty() || (!failure_ && any_output_open())) {
      if (deadline_ && Clock::now() >= *deadline_) break;
      serve_events();
    }
    end_descendants();
    for (Stream& stream : streams_) stream.drain();
    attempt([this] { check_output(); });
    if (!failure_) return 0;
    if (*failure_->what() != '\0') errors_.write(this, std::string("mpiexec: ") + failure_->what() + "\n");
    return failure_->exit_code;
  }

 private:
  using Clock = std::chrono::steady_clock;
  using Handler = std::function<void()>;
  using Stage = PmiServer::Stage;

  // How long ranks have between SIGTERM and SIGKILL, and their children to finish writing.
  static constexpr std::chrono::milliseconds grace{500};
  // Rank 0 may be prompting for input, so its unfinished line is shown once the job is silent this long.
  static constexpr int prompt_delay_ms = 500;
  static constexpr int report_delay_ms = 200;
  static constexpr int tick_ms = 50;

  static std::string name(int rank) { return "rank " + std::to_string(rank); }
  static std::string signal_name(int signal) {
    return "signal " + std::to_string(signal) + " (" + strsignal(signal) + ")";
  }

  void start() {
    const bool bound = options_.binding != nullptr;
    allow_descriptors_for(options_.ranks(), bound ? 4 : 3);
    if (bound) places_ = claim_places(*options_.binding, options_.ranks());
    setenv("PMI_SIZE", std::to_string(options_.ranks()).c_str(), 1);
    alarm(options_.timeout_seconds);
    for (int application = 0; application < std::ssize(options_.programs); ++application) start(application);
  }

  void start(int application) {
    const Program& program = options_.programs[application];
    const Descriptor nothing(checked(open("/dev/null", O_RDONLY | O_CLOEXEC), "open /dev/null"));
    const Descriptor folder(program.folder.empty()
                                ? -1
                                : checked(open(program.folder.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC),
                                          "enter the folder '" + program.folder + "'"));
    auto variables = program.environment;
    if (folder.is_open()) variables["PWD"] = full_path(program.folder);
    for (int started = 0; started < program.ranks; ++started) {
      const int rank = static_cast<int>(running_.size());
      const Descriptor output = open_stream(output_, rank), error = open_stream(errors_, rank);
      const Descriptor pmi = open_pmi(rank, application);
      variables["PMI_RANK"] = std::to_string(rank);
      variables["PMI_FD"] = std::to_string(pmi.number());
      const Start start{.command = program.command,
                        .environment = environment_with(variables),
                        .input = rank == 0 ? STDIN_FILENO : nothing.number(),
                        .output = output.number(),
                        .error = error.number(),
                        .pmi = pmi.number(),
                        .folder = folder.number(),
                        .cores = places_.empty() ? nullptr : &places_[rank].cores};
      running_[start_process(start, signals_.original_mask)] = rank;
    }
  }

  static std::string full_path(const std::string& path) {
    char full[PATH_MAX];
    return realpath(path.c_str(), full) != nullptr ? full : path;
  }

  // These two return the rank's end.
  Descriptor open_stream(Sink& sink, int rank) {
    int ends[2];
    checked(pipe2(ends, O_CLOEXEC), "make a pipe for a rank's output");
    Stream& stream = streams_.emplace_back(Descriptor(ends[0]), sink,
                                           options_.tag_output ? "[" + std::to_string(rank) + "] " : "");
    watch(stream.pipe(), [&stream] { stream.forward(); });
    return Descriptor(ends[1]);
  }

  Descriptor open_pmi(int rank, int application) {
    int ends[2];
    checked(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), "make a socket for a rank");
    Descriptor ours(ends[0]);
    watch(ours, [this, rank] { pmi_.serve(rank); });
    pmi_.add_rank(std::move(ours), application);
    return Descriptor(ends[1]);
  }

  void watch(const Descriptor& descriptor, Handler handler, unsigned flags = 0) {
    fcntl(descriptor.number(), F_SETFL, O_NONBLOCK);
    epoll_event event{.events = EPOLLIN | flags,
                      .data = {.ptr = &handlers_.emplace_back(std::move(handler))}};
    checked(epoll_ctl(events_.number(), EPOLL_CTL_ADD, descriptor.number(), &event), "watch a rank");
  }

  void serve_events() {
    epoll_event ready[64];
    Stream &first_output = streams_[0], &first_errors = streams_[1];
    const bool prompting = first_output.holds_text() || first_errors.holds_text();
    const int count = epoll_wait(events_.number(), ready, std::size(ready),
                                 deadline_   ? tick_ms
                                 : prompting ? prompt_delay_ms
                                             : -1);
    if (count == 0) {
      first_output.flush();
      first_errors.flush();
    }
    for (const epoll_event& event : std::span(ready, std::max(count, 0))) {
      attempt(*static_cast<Handler*>(event.data.ptr));
    }
    attempt([this] { check_output(); });
    attempt([this] { check_absent_rank(); });
  }

  // The first failure is the one reported. The rest usually follow from it.
  void attempt(const Handler& step) {
    try {
      step();
    } catch (const Failure& failure) {
      if (!failure_) blame(failure);
      if (deadline_) return;
      if (failure.exit_code == exit_timeout) {
        signal_ranks(SIGURG);  // which makes each say what it waits for
        poll(nullptr, 0, report_delay_ms);
      }
      signal_ranks(SIGTERM);
      deadline_ = Clock::now() + grace;
    }
  }

  // A rank can notice that a peer was killed, and fail, before the kernel tells us of the peer.
  void blame(const Failure& failure) {
    failure_ = failure;
    if (failure.exit_code > exit_by_signal(0)) return;
    for (const auto& [process, rank] : running_) {
      if (is_ending(process)) suspects_.insert(rank);
    }
  }

  void signal_ranks(int signal) const {
    for (const auto& [process, rank] : running_) kill(process, signal);
  }

  void take_signals() {
    signalfd_siginfo taken{};
    while (read(routine_signals_.number(), &taken, sizeof taken) > 0) {
      if (taken.ssi_signo != SIGCHLD) signal_ranks(static_cast<int>(taken.ssi_signo));
    }
    attempt([this] { check_interrupt(); });  // Ctrl-C reaches the ranks too, and is not their fault
    int status = 0;
    for (pid_t process = 0; (process = waitpid(-1, &status, WNOHANG)) > 0;) {
      const auto ended = running_.extract(process);
      if (!ended) continue;
      attempt([&] { pmi_.serve(ended.mapped()); });  // its last request may say why it ended
      attempt([&] { judge_exit(ended.mapped(), status); });
    }
    if (running_.empty() && !deadline_) deadline_ = Clock::now() + grace;
  }

  void judge_exit(int rank, int status) {
    if (WIFSIGNALED(status)) {
      if (suspects_.contains(rank)) {
        failure_.reset();
        suspects_.clear();
      }
      throw Failure(exit_by_signal(WTERMSIG(status)),
                    name(rank) + " was killed by " + signal_name(WTERMSIG(status)) + ".");
    }
    const Stage stage = pmi_.stage(rank);
    if (const int code = WEXITSTATUS(status); code != 0) {
      const std::string message = name(rank) + " exited with code " + std::to_string(code) + ".";
      if (stage != Stage::finalized) throw Failure(code, message);
      if (!failure_)
        failure_.emplace(code, message);  // the others no longer need it, and may be saving results
    } else if (stage == Stage::started) {
      throw Failure(
          exit_failure,
          name(rank) + " exited without calling MPI_Finalize. Every rank must call it before it ends.");
    }
    if (!absent_rank_ || stage == Stage::not_started) absent_rank_ = rank;
  }

  // A program that never uses MPI, such as hostname, may end whenever it likes.
  void check_absent_rank() const {
    if (!absent_rank_) return;
    const std::string rank = name(*absent_rank_);
    if (pmi_.stage(*absent_rank_) == Stage::not_started && pmi_.in_use()) {
      throw Failure(exit_failure, rank + " exited without calling MPI_Init, but other ranks wait for it.");
    }
    if (pmi_.barrier_waits()) {
      throw Failure(exit_failure, rank + " has exited, but other ranks wait for it to start MPI again.");
    }
  }

  // The signal is left pending, which is how the sinks know not to wait for a stalled reader.
  void check_interrupt() const {
    sigset_t pending;
    sigpending(&pending);
    if (sigismember(&pending, SIGALRM)) {
      throw Failure(exit_timeout, "the job was ended at its time-out of " +
                                      std::to_string(options_.timeout_seconds) + " s.");
    }
    for (int signal = 1; signal < NSIG; ++signal) {
      if (sigismember(&pending, signal) == 1 && sigismember(&signals_.stopping, signal) == 1) {
        throw Failure(exit_by_signal(signal), "the job was ended by " + signal_name(signal) + ".");
      }
    }
  }

  void check_output() const {
    const int error = std::max(output_.error(), errors_.error());
    if (error == 0) return;
    check_interrupt();
    if (error == EPIPE) throw Failure(exit_by_signal(SIGPIPE), "");  // as in `mpiexec ... | head`
    throw Failure(exit_failure, std::string("could not write the job's output: ") + strerror(error) + ".");
  }

  [[nodiscard]] bool any_output_open() const {
    return std::ranges::any_of(streams_, [](const Stream& stream) { return stream.pipe().is_open(); });
  }

  const Options& options_;
  const Signals& signals_;
  Descriptor events_{checked(epoll_create1(EPOLL_CLOEXEC), "wait for events")};
  Descriptor interrupt_{checked(signalfd(-1, &signals_.stopping, SFD_CLOEXEC), "watch for signals")};
  Descriptor routine_signals_{checked(signalfd(-1, &signals_.routine, SFD_CLOEXEC), "watch for signals")};
  Sink output_{STDOUT_FILENO, interrupt_.number()};
  Sink errors_{STDERR_FILENO, interrupt_.number()};
  PmiServer pmi_{options_.ranks()};
  std::vector<Place> places_;  // by rank, if they are bound
  std::deque<Handler> handlers_;
  std::deque<Stream> streams_;  // each rank's output, then its errors
  std::unordered_map<pid_t, int> running_;
  std::set<int> suspects_;  // the ranks that were already ending at the first failure
  std::optional<int> absent_rank_;
  std::optional<Failure> failure_;
  std::optional<Clock::time_point> deadline_;
};

}  // namespace belay::launcher
