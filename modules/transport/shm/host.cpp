// The ranks of this job that share this host, and the one anonymous file that they share.
module;
#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>
export module belay.transport.shm.host;
export import belay.base.mapping;
export import belay.job.job;

export namespace belay::core {

// The file is sparse, so memory is paid for when it is first touched, and it has no name, so nothing
// outlives the job. The transport's part comes first, and SharedRanges follow.
class Host {
 public:
  // Every rank of the job calls this. `transport_size` gives the size of that part for so many ranks.
  Host(Job& job, Bytes (*transport_size)(int ranks));

  [[nodiscard]] const Descriptor& file() const { return file_; }
  // In ascending order. A member's position here is its seat.
  [[nodiscard]] const std::vector<Process>& members() const { return members_; }
  [[nodiscard]] std::optional<int> seat_of(Process process) const;
  // Whether the members outnumber the cores that they may use. All of them agree on it.
  [[nodiscard]] bool crowded() const { return crowded_; }

  // The start of some bytes of the file, or all of them. It is valid until the next call.
  std::span<std::byte> view(Bytes offset, Bytes size);

 private:
  friend class SharedRange;

  void lead(const Descriptor& listener, Bytes (*transport_size)(int ranks));
  void follow(const Descriptor& leader);
  // Raises the error that the kernel would deliver as SIGXFSZ.
  static void check_file_size(Bytes size);

  Descriptor file_;
  std::vector<Process> members_;
  bool crowded_ = false;
  int process_id_;
  Bytes ledger_offset_ = 0;
  Mapping ledger_;                            // counts the bytes of ranges that all members have taken
  std::multimap<Bytes, Bytes> spare_ranges_;  // the offsets of this rank's, by size
  std::map<Bytes, Mapping> views_;
};

// The owner of a part of the host's file. It starts as zeros, with memory committed to it.
class SharedRange {
 public:
  SharedRange() = default;
  // `size` is a multiple of mapping_unit.
  SharedRange(std::shared_ptr<Host> host, Bytes size);
  SharedRange(SharedRange&& other) noexcept = default;
  SharedRange& operator=(SharedRange other) noexcept {
    std::swap(host_, other.host_);
    std::swap(offset_, other.offset_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~SharedRange();

  [[nodiscard]] Bytes offset() const { return offset_; }

 private:
  std::shared_ptr<Host> host_;
  Bytes offset_ = 0;
  Bytes size_ = 0;
};

}  // namespace belay::core
