// The ranks of this job that share this host, and the one anonymous file that they share.
module;
#include <optional>
#include <vector>
export module belay.transport.shm.host;
export import belay.base.mapping;
export import belay.job.job;

export namespace belay::core {

// The file is sparse, so memory is paid for when it is first touched, and it has no name, so nothing
// outlives the job.
class Host {
 public:
  // Every rank of the job calls this. `file_size` gives the size of the file for so many ranks.
  Host(Job& job, Bytes (*file_size)(int ranks));

  [[nodiscard]] const Descriptor& file() const { return file_; }
  // In ascending order. A member's position here is its seat.
  [[nodiscard]] const std::vector<Process>& members() const { return members_; }
  [[nodiscard]] std::optional<int> seat_of(Process process) const;
  // Whether the members outnumber the cores that they may use.
  [[nodiscard]] bool crowded() const { return crowded_; }

 private:
  void lead(const Descriptor& listener, Bytes (*file_size)(int ranks));
  void follow(const Descriptor& leader);

  Descriptor file_;
  std::vector<Process> members_;
  bool crowded_ = false;
};

}  // namespace belay::core
