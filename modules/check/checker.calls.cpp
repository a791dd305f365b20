// The call in progress: where it was made, and whether its thread may make it.
module;
#include <array>
#include <cstdio>
#include <functional>
#include <string>
#include <string_view>
#include <typeinfo>
#include <utility>
module belay.check.checker;
import belay.base.fail;
import belay.base.report;
import belay.datatype.constructors;

namespace belay::core {
namespace {

const void* this_thread() { return __builtin_thread_pointer(); }

const char* name_of(Threading level) {
  return std::array{"MPI_THREAD_SINGLE", "MPI_THREAD_FUNNELED", "MPI_THREAD_SERIALIZED"}.at(
      static_cast<int>(level));
}

bool from_any_thread(std::string_view call) {
  return call == "MPI_Is_thread_main" || call == "MPI_Query_thread";
}

}  // namespace

Checker::Checker(Engine& engine) : engine_(engine), patience_(engine) {
  demand_exact_signatures();
  engine_.vigil().chore = [this] { return take_unreceived() ? 0 : patience_.review(); };
}

Checker::~Checker() { engine_.vigil().chore = nullptr; }

const Site& Checker::site(const char* call) {
  if (std::exchange(site_thread_, this_thread()) != this_thread())
    site_ = &Site::here(call != nullptr ? call : engine_.call());
  return *site_;
}

void Checker::warn(const Site& site, const std::string& words) {
  if (!warned_.emplace(&site, words).second) return;
  const std::string heading =
      text("rank {}: {}: warning{}", world_rank(engine_.place().self), site.call.data(), site.where());
  std::fputs(report(heading, words).c_str(), stderr);
}

void Checker::set_threading(Threading level) {
  threading_ = level;
  main_thread_ = this_thread();
  engine_.vigil().one_caller = level <= Threading::funneled;
}

void Checker::enter(const char* call) {
  site_thread_ = nullptr;
  patience_.review();
  if (threading_ == Threading::multiple || from_any_thread(call)) return;
  if (this_thread() != main_thread_ && threading_ != Threading::serialized) {
    fail(ErrorClass::other,
         "The thread level is {}, so only the thread that initialised MPI may make this call.\n"
         "Ask MPI_Init_thread for MPI_THREAD_SERIALIZED or MPI_THREAD_MULTIPLE.",
         name_of(threading_));
  }
  if (depth_ > 0 && inside_ != this_thread()) {
    fail(ErrorClass::other,
         "The thread level is {}, but another thread is in {}.\n"
         "Let one thread call at a time, or ask MPI_Init_thread for MPI_THREAD_MULTIPLE.",
         name_of(threading_), inside_call_);
  }
  inside_ = this_thread();
  if (depth_++ == 0) inside_call_ = call;
}

void Checker::leave(const char* call) {
  site_thread_ = nullptr;
  if (depth_ > 0 && inside_ == this_thread() && (depth_ > 1 || call == inside_call_)) --depth_;
}

}  // namespace belay::core
