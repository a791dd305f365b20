// This process's place in its job, and the launcher's store through which ranks find each other.
module;
#include <memory>
#include <string>
#include <string_view>
export module belay.job.job;
export import belay.base.quantities;

export namespace belay::core {

class Job {
 public:
  struct Place {
    Process self{};
    int size = 1;
    int application = 0;  // which of the programs on the launcher's command line this is
    int universe = 1;
  };

  explicit Job(Place place) : place_(place) {}
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  virtual ~Job() = default;

  [[nodiscard]] const Place& place() const { return place_; }

  // A value is any bytes, at most 400 of them. Every rank can get it after the next barrier.
  virtual void put(std::string_view key, std::string_view value) = 0;
  virtual std::string get(Process owner, std::string_view key) = 0;

  // The barrier is split so that a rank can serve its peers while it waits.
  virtual void enter_barrier() = 0;
  virtual bool barrier_passed() = 0;
  // Readable when barrier_passed() may have changed.
  [[nodiscard]] virtual int descriptor() const { return -1; }
  void barrier();

  // Tells the launcher that this rank has ended in good order.
  virtual void leave() {}
  // Ends every rank, and the launcher exits with `code`.
  [[noreturn]] void abort(int code);

 protected:
  virtual void report_abort(int /*code*/) {}

 private:
  Place place_;
};

}  // namespace belay::core
