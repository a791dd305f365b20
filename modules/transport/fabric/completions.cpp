// An endpoint's completion queue, and how to sleep until it needs attention.
module;
#include <rdma/fabric.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_eq.h>
#include <rdma/fi_errno.h>
#include <algorithm>
#include <string_view>
#include <utility>
export module belay.transport.fabric.completions;
export import belay.transport.fabric.library;
export import belay.transport.transport;

namespace belay::core {

export class Completions {
 public:
  Completions(const fi_info& info, fid_fabric& fabric, fid_domain& domain);

  [[nodiscard]] fid_cq* queue() const { return queue_.get(); }

  void note_progress() { naps_ = 0; }
  // The provider had no room for an operation, and no event will say when it has.
  void note_refusal() { refused_ = true; }
  Alarm before_sleep();

 private:
  fid_fabric& fabric_;
  FabricOwner<fid_wait> wait_set_;
  FabricOwner<fid_cq> queue_;
  int descriptor_ = -1;
  int naps_ = 0;
  bool refused_ = false;
};

// The fi_trywait of `net` does nothing, which leaves its descriptor readable for good. Only a wait on a wait
// set clears that. Some providers have no descriptor at all.
Completions::Completions(const fi_info& info, fid_fabric& fabric, fid_domain& domain) : fabric_(fabric) {
  fi_cq_attr wanted{.format = FI_CQ_FORMAT_DATA, .wait_obj = FI_WAIT_FD};
  if (std::string_view(info.fabric_attr->prov_name) == "net") {
    fi_wait_attr set{.wait_obj = FI_WAIT_FD};
    wait_set_ = open_fabric_object<fid_wait>("open a wait set",
                                             [&](auto out) { return fi_wait_open(&fabric, &set, out); });
    wanted.wait_obj = FI_WAIT_SET;
    wanted.wait_set = wait_set_.get();
  }
  queue_ = open_fabric_object<fid_cq>("open a completion queue", [&](auto out) {
    if (fi_cq_open(&domain, &wanted, out, nullptr) == 0) return 0;
    wanted.wait_obj = FI_WAIT_NONE;
    return fi_cq_open(&domain, &wanted, out, nullptr);
  });
  if (fi_control(&queue_->fid, FI_GETWAIT, &descriptor_) != 0) descriptor_ = -1;
}

Alarm Completions::before_sleep() {
  // Some providers make progress that raises no event, and peers are watched from polls.
  constexpr int longest_sleep_ms = 100;
  // Where no event will come, the rank naps for a small part of the time that it has waited.
  constexpr int longest_nap_ms = 16;
  naps_ = std::min(naps_ + 1, longest_nap_ms * longest_nap_ms);
  const int nap_ms = std::max(1, naps_ / longest_nap_ms);
  const bool refused = std::exchange(refused_, false);
  if (descriptor_ < 0) return {.timeout_ms = nap_ms};
  const LeakExcuse excuse;  // either call may accept a connection
  fid* queue = &queue_->fid;
  const bool quiet = wait_set_ ? fi_wait(wait_set_.get(), 0) == -FI_ETIMEDOUT
                               : fi_trywait(&fabric_, &queue, 1) == FI_SUCCESS;
  return {.descriptor = descriptor_, .timeout_ms = !quiet ? 0 : refused ? nap_ms : longest_sleep_ms};
}

}  // namespace belay::core
