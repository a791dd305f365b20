// Saying why the job ends. Ranks often all make the same mistake, and it is printed once: the first rank to
// report ends the job, and any that should not be that one gives it the time to.
module;
#include <unistd.h>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <initializer_list>
#include <string>
#include <string_view>
#include <thread>
module belay.comm.runtime;
import belay.base.fail;
import belay.base.report;
import belay.base.site;

namespace belay::core {
namespace {

constexpr std::chrono::milliseconds head_start{300};
// The first may have to read debug information.
constexpr std::chrono::seconds time_to_report{5};

// Ranks of one host can settle it among themselves once they have an engine.
bool near_rank_zero(const Engine* engine) {
  if (engine != nullptr) return engine->shares_host(Process{0});
  for (const char* variable : {"PMI_RANK", "PMIX_RANK"}) {
    if (const char* rank = std::getenv(variable)) return std::string_view(rank) == "0";
  }
  return true;
}

}  // namespace

void Runtime::die(std::string_view call, std::string_view cause, std::string_view message, int code) {
  std::fflush(nullptr);
  if (!near_rank_zero(engine_.get())) std::this_thread::sleep_for(head_start);
  if (message.ends_with(follows_another)) std::this_thread::sleep_for(head_start);
  if (engine_ && !engine_->first_to_report()) std::this_thread::sleep_for(time_to_report);
  // An error of the C++ interface has its line in `call`.
  const std::string where = call.starts_with("MPI_") ? Site::here("").where() : "";
  const std::string heading = text("{}{}: {}{}", rank_ ? text("rank {}: ", *rank_) : "", call, cause, where);
  std::fputs(report(heading, message).c_str(), stderr);
  if (engine_) engine_->abort(code);
  std::fflush(stderr);
  ::_exit(code != 0 && code % 256 == 0 ? 1 : code);
}

}  // namespace belay::core
