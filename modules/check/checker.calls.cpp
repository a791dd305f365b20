// Threads, buffers, messages, and what is left at the end.
module;
#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>
module belay.check.checker;
import belay.base.fail;
import belay.base.report;
import belay.check.variables;
import belay.datatype.constructors;
import belay.message.protocol;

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

// Threads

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

// Buffers

// A loop gives the same buffers again and again, and they are looked at once.
void Checker::inspect(std::span<const Lent> buffers) {
  constexpr std::size_t most_remembered = 1 << 16;
  const Site& here = site();
  for (const Lent& buffer : buffers) {
    const Data& data = buffer.data;
    const std::array<std::uint64_t, 4> facts{
        reinterpret_cast<std::uintptr_t>(&here), reinterpret_cast<std::uintptr_t>(data.base),
        static_cast<std::uint64_t>(data.count), static_cast<std::uint64_t>(data.type->handle())};
    if (data.bytes() == 0 || inspected_.contains(facts)) continue;
    if (const std::string words = compare_with_variable(data); !words.empty()) warn(here, words);
    const std::vector<Stretch> stretches = stretches_of(data);
    for (const Stretch& bytes : {stretches.front(), stretches.back()}) {
      if (const char* why = why_unusable(displaced(nullptr, bytes.begin), bytes.end - bytes.begin)) {
        fail(ErrorClass::buffer, "The memory for {} x {} {}.\nCheck the address, the count and the datatype.",
             data.count, data.type->label(), why);
      }
    }
    if (inspected_.size() == most_remembered) inspected_.clear();
    inspected_.insert(facts);
  }
}

Loan Checker::lend(std::span<const Lent> buffers) {
  inspect(buffers);
  return {*lender_, site(), buffers};
}

Ref<Request> Checker::borrow(const Context* context, Borrower::Terms terms) {
  inspect(terms.buffers);
  return make<Borrower>(engine_, context, *lender_, site(), std::move(terms));
}

void Checker::forgive(Request& request) {
  auto* borrower = dynamic_cast<Borrower*>(&request);
  if (borrower == nullptr || !borrower->active()) return;
  if (borrower->collective()) {
    fail(ErrorClass::request,
         "The request of {} is active, and that of a collective call cannot be freed.\n"
         "Wait for it instead.",
         borrower->site().describe());
  }
  if (borrower->writes()) {
    warn(
        text("The request of {} is active, so nothing will say when its data has come, or that it failed.\n"
             "Wait for it instead.",
             borrower->site().describe()));
  }
  borrower->forgive();
}

void Checker::require_unused(std::span<const std::byte> memory) {
  const auto begin = reinterpret_cast<Bytes>(memory.data());
  const Claim all{{begin, begin + std::ssize(memory)}, Use::write};
  if (const std::optional<Claim> user = lender_->exposed.conflict_with(all)) {
    fail(ErrorClass::base,
         "The memory is still in a window, since {}.\nFree the window, or detach the memory, first.",
         user->site->describe());
  }
  if (const std::optional<Claim> user = lender_->lent.conflict_with(all)) {
    fail(ErrorClass::base, "The memory is the buffer of {}, which is not complete.\nComplete that first.",
         user->site->describe());
  }
}

// Messages

Ref<Request> Checker::send(const Context& context, const Data& data, Address to) {
  Ref<Request> request = engine_.send(context, data, to, SendMode::synchronous);
  return data.bytes() <= eager_limit ? patience_.wait_for(std::move(request)) : request;
}

Ref<Request> Checker::send_ready(const Context& context, const Data& data, Address to) {
  to.call = ready_send;
  return engine_.send(context, data, to);
}

// A message that has arrived was sent before now. One that is still on its way passes.
Ref<Request> Checker::receive(const Context& context, const Data& data, Address from) {
  engine_.poll();
  const std::optional<Status> waiting = engine_.probe(context, from);
  Ref<Request> request = engine_.receive(context, data, from);
  if (waiting && waiting->call == ready_send) {
    request->set_error(Error(ErrorClass::other,
                             text("rank {} made a ready send (tag {}, {}) before this receive was posted.\n"
                                  "Tell the sender when the receive is posted, or use MPI_Send.",
                                  waiting->source, waiting->tag, context.describe())));
  }
  return request;
}

// The end

bool Checker::take_unreceived() {
  bool any = false;
  for (const Ref<const Context>& context : closing_) {
    std::optional<Status> first;
    int count = 0;
    for (std::optional<Status> next; (next = engine_.probe(*context, {})) && next->bytes <= eager_limit;
         ++count) {
      if (!first) first = next;
      engine_.receive(*context, raw_bytes(nullptr, 0), {next->source, next->tag});
    }
    if (!first) continue;
    warn(
        text("rank {} sent {} bytes with tag {} on {}, which were never received{}.\n"
             "Give each send a receive.",
             first->source, first->bytes, first->tag, context->describe(),
             count > 1 ? text(", nor were {} more messages", count - 1) : ""));
    any = true;
  }
  return any;
}

void Checker::end_closing(bool final) {
  if (!final) return closing_.clear();
  engine_.poll();
  take_unreceived();
  std::map<std::string, int> left;
  std::map<const Site*, int> by_site;
  for (const auto& [handle, made] : history().survivors()) ++by_site[made];
  for (const auto& [made, count] : by_site) left[made->describe()] += count;
  std::string list;
  for (const auto& [made, count] : left) list += text("  {} from {}\n", count, made);

  // Ranks that have left the same would say the same, so one speaks for all.
  const Context& world = *closing_.front();
  std::uint64_t own = std::hash<std::string>{}(list);
  std::vector<std::uint64_t> all(world.size());
  run_collective(engine_, world,
                 Collective::allgather(raw_bytes(&own, sizeof own), raw_bytes(all.data(), sizeof own)));
  if (!list.empty() && std::ranges::find(all, own) - all.begin() == world.rank()) {
    const auto others = std::ranges::count(all, own) - 1;
    warn(
        text("Handles or memory are left{}:\n{}Free each when the program is done with it, and complete each "
             "request.",
             others > 0 ? text(", here and on {} more rank{}", others, others > 1 ? "s" : "") : "", list));
  }
  closing_.clear();
}

}  // namespace belay::core
