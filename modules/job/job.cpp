// This process's place in its job, and the launcher's store through which ranks find each other.
module;
#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>
export module belay.job.job;
export import belay.base.quantities;

export namespace belay::core {

class Job {
 public:
  struct Place {
    Process self{};
    int size = 1;
    int application = 0;  // which program of the launcher's command line this is; -1 if unknown
    int universe = 1;
    std::span<const int> hosts;  // for each process, the first on its host; empty on one host
  };

  // Slurm reads 1,024 bytes of a request, and a value takes two for each of its own.
  static constexpr std::size_t longest_value = 400;

  explicit Job(Place place) : place_(place) {}
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  virtual ~Job() = default;

  [[nodiscard]] const Place& place() const { return place_; }

  // A value is any bytes. Every rank can get it after the next barrier.
  virtual void put(std::string_view key, std::string_view value) = 0;
  virtual std::string get(Process owner, std::string_view key) = 0;

  // The barrier is split so that a rank can serve its peers while it waits.
  virtual void enter_barrier() = 0;
  virtual bool barrier_passed() = 0;
  // Readable when barrier_passed() may have changed.
  [[nodiscard]] virtual int descriptor() const { return -1; }
  void barrier();

  // Fills in place().hosts. Every rank of a job on several hosts calls it, with an ascending list.
  void learn_hosts(std::span<const Process> on_this_host);

  // Tells the launcher that this rank has ended in good order.
  virtual void leave() {}
  // Ends every rank, and the launcher exits with `code`.
  [[noreturn]] void abort(int code);

 protected:
  virtual void report_abort(int /*code*/) {}

 private:
  Place place_;
  std::vector<int> hosts_;
};

}  // namespace belay::core
