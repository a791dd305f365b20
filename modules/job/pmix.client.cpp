// The calls into libpmix.
module;
#include <pmix.h>
#include <sys/eventfd.h>
#include <atomic>
#include <cstdlib>
#include <memory>
#include <string>
#include <string_view>
module belay.job.pmix;
import belay.base.descriptor;
import belay.base.fail;
import belay.base.library;

namespace belay::core {
namespace {

struct Client {
  Client() {
    const Library library("libpmix.so.2", "libpmix2");
    library.find(init, "PMIx_Init");
    library.find(finalize, "PMIx_Finalize");
    library.find(abort, "PMIx_Abort");
    library.find(put, "PMIx_Put");
    library.find(commit, "PMIx_Commit");
    library.find(get, "PMIx_Get");
    library.find(fence, "PMIx_Fence_nb");
    library.find(describe, "PMIx_Error_string");
    check(init(&self, nullptr, 0), "connect");
  }

  // `action` completes "could not ...".
  void check(pmix_status_t status, std::string_view action) const {
    if (status != PMIX_SUCCESS)
      fail(ErrorClass::other, "The launcher's PMIx could not {}: {}.", action, describe(status));
  }

  // The caller frees whatever the value points to.
  [[nodiscard]] pmix_value_t value_of(pmix_rank_t rank, const std::string& key) const {
    pmix_proc_t owner = self;
    owner.rank = rank;
    pmix_value_t* found = nullptr;
    check(get(&owner, key.c_str(), nullptr, 0, &found), "find " + key);
    const pmix_value_t value = *found;
    std::free(found);
    return value;
  }

  [[nodiscard]] Job::Place place() const {
    const auto size = static_cast<int>(value_of(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE).data.uint32);
    return {static_cast<Process>(self.rank), size,
            static_cast<int>(value_of(self.rank, PMIX_APPNUM).data.uint32), size};
  }

  decltype(&PMIx_Init) init = nullptr;
  decltype(&PMIx_Finalize) finalize = nullptr;
  decltype(&PMIx_Abort) abort = nullptr;
  decltype(&PMIx_Put) put = nullptr;
  decltype(&PMIx_Commit) commit = nullptr;
  decltype(&PMIx_Get) get = nullptr;
  decltype(&PMIx_Fence_nb) fence = nullptr;
  decltype(&PMIx_Error_string) describe = nullptr;
  pmix_proc_t self{};
};

class PmixJob final : public Job {
 public:
  explicit PmixJob(const Client& client)
      : Job(client.place()),
        client_(client),
        passed_(checked(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "create an eventfd")) {
    std::string_view(PMIX_COLLECT_DATA).copy(collect_.key, PMIX_MAX_KEYLEN);
    collect_.value = {.type = PMIX_BOOL, .data = {.flag = true}};
  }

  void put(std::string_view key, std::string_view value) override {
    std::string bytes(value);
    pmix_value_t held{.type = PMIX_BYTE_OBJECT, .data = {.bo = {bytes.data(), bytes.size()}}};
    client_.check(client_.put(PMIX_GLOBAL, full_key(key).c_str(), &held), "store a value");
    client_.check(client_.commit(), "store a value");
  }

  std::string get(Process owner, std::string_view key) override {
    const pmix_byte_object_t bytes = client_.value_of(world_rank(owner), full_key(key)).data.bo;
    std::string value(bytes.bytes, bytes.size);
    std::free(bytes.bytes);
    return value;
  }

  void enter_barrier() override {
    const pmix_status_t status = client_.fence(nullptr, 0, &collect_, 1, on_fence, this);
    if (status != PMIX_SUCCESS) on_fence(status == PMIX_OPERATION_SUCCEEDED ? PMIX_SUCCESS : status, this);
  }

  bool barrier_passed() override {
    if (eventfd_t count = 0; ::eventfd_read(passed_.number(), &count) != 0) return false;
    client_.check(outcome_, "wait for all ranks");
    return true;
  }

  [[nodiscard]] int descriptor() const override { return passed_.number(); }
  void leave() override { client_.check(client_.finalize(nullptr, 0), "disconnect"); }

 private:
  void report_abort(int code) override { client_.abort(code, "", nullptr, 0); }

  // This runs on libpmix's own thread.
  static void on_fence(pmix_status_t status, void* job) {
    static_cast<PmixJob*>(job)->outcome_ = status;
    ::eventfd_write(static_cast<PmixJob*>(job)->passed_.number(), 1);
  }

  // A peer may still be reading the values of an earlier start of the engine.
  [[nodiscard]] std::string full_key(std::string_view key) const { return text("belay-{}-{}", start_, key); }

  static inline int starts = 0;
  int start_ = starts++;
  Client client_;
  Descriptor passed_;
  pmix_info_t collect_{};
  std::atomic<pmix_status_t> outcome_ = PMIX_SUCCESS;
};

}  // namespace

std::unique_ptr<Job> join_pmix_job() {
  return std::getenv("PMIX_NAMESPACE") != nullptr ? std::make_unique<PmixJob>(Client()) : nullptr;
}

}  // namespace belay::core
