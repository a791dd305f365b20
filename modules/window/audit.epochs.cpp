// Noting accesses, and comparing them when their epoch ends.
module;
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>
module belay.window.audit;
import belay.base.fail;
import belay.check.variables;

namespace belay::core {
namespace {

// In a lane that windows do not otherwise use.
constexpr Tag after_fence = 0;
constexpr Tag after_complete = 1;

// What an origin tells a target. Its claims follow, and then the sites of those in turn, without repeats.
struct Account {
  Audit::Promises promises;
  std::size_t claims = 0;
  std::size_t sites = 0;
};

template <class T>
Data bytes_of(std::span<T> items) {
  return raw_bytes(items.data(), static_cast<Bytes>(items.size_bytes()));
}

Bytes unit_of(Window& window, Rank rank) {
  return window.flavour() == Flavour::dynamic ? 1 : window.shared_part(rank).unit;
}

const char* verb_for(Use use) {
  return use == Use::write ? "writes" : use == Use::update ? "updates" : "reads";
}

[[noreturn]] void reject_conflict(const Claim& first, const Claim& second, Rank target,
                                  const Window& window) {
  fail(ErrorClass::rma_conflict,
       "Two accesses in one epoch conflict, in bytes {} to {} of rank {} in {}:\n"
       "  rank {} {} them in {}\n  rank {} {} them in {}\n"
       "Put a fence or flush between the two, or make both with accumulate calls.",
       std::max(first.bytes.begin, second.bytes.begin), std::min(first.bytes.end, second.bytes.end) - 1,
       target, window.describe(), first.rank, verb_for(first.use), first.site->describe(), second.rank,
       verb_for(second.use), second.site->describe());
}

}  // namespace

Audit& Audit::of(Checker& checker, Window& window) {
  if (!window.audit) window.audit = make<Audit>(checker, window);
  return static_cast<Audit&>(*window.audit);
}

Audit::~Audit() {
  for (const auto& [base, claim] : exposed_) lender_->exposed.remove(claim);
}

void Audit::expose(std::span<std::byte> memory) {
  const auto begin = reinterpret_cast<Bytes>(memory.data());
  const Claim claim{{begin, begin + std::ssize(memory)}, Use::read, &checker_.site()};
  if (!memory.empty() && exposed_.try_emplace(memory.data(), claim).second) lender_->exposed.add(claim);
}

void Audit::withdraw(const void* base) {
  if (const auto gone = exposed_.extract(base)) lender_->exposed.remove(gone.mapped());
}

// The window passes over or refuses any other.
bool Audit::reachable(const Place& place) const {
  Bytes start = 0;
  return place.rank >= 0 && place.rank < window_.size() && place.type->committed() &&
         !__builtin_mul_overflow(place.displacement, unit_of(window_, place.rank), &start);
}

// What an access will claim. Raises an error if that conflicts with an earlier one of this rank's.
std::vector<Claim> Audit::admit(const Place& place, Use use) {
  footprint(*place.type, place.count);
  const Data data{displaced(nullptr, place.displacement * unit_of(window_, place.rank)), place.count,
                  place.type};
  const Target& target = targets_[place.rank];
  std::vector<Claim> claims;
  for (const Stretch& bytes : stretches_of(data)) {
    const Claim& claim = claims.emplace_back(Claim{bytes, use, &checker_.site(), window_.rank()});
    for (const Claims* earlier : {&target.reading, &target.changing}) {
      if (const std::optional<Claim> other = earlier->conflict_with(claim))
        reject_conflict(*other, claim, place.rank, window_);
    }
  }
  return claims;
}

// `list` is null for an access that the program can complete on its own.
void Audit::keep(Rank target, std::span<const Claim> claims, Claims Target::* list) {
  Target& noted = targets_[target];
  for (const Claim& claim : claims) {
    if (!window_.passive()) noted.untold.push_back(claim);
    if (list != nullptr) (noted.*list).add(claim);
  }
}

void Audit::note(const Place& place, Use use, bool fetches) {
  if (reachable(place)) keep(place.rank, admit(place, use), fetches ? nullptr : &Target::changing);
}

void Audit::access(const Place& place, Use use, std::span<const Lent> buffers, Until until,
                   const std::function<void(Joined* whole)>& perform) {
  if (!reachable(place)) return perform(nullptr);
  checker_.inspect(buffers);
  std::list<Loan> loan;
  loan.emplace_back(*lender_, checker_.site(), buffers);
  const std::vector<Claim> claims = admit(place, use);
  const bool fetches = std::ranges::count(buffers, Use::write, &Lent::use) > 0;
  if (until == Until::call) {
    perform(nullptr);
    return keep(place.rank, claims, fetches ? nullptr : &Target::changing);
  }

  // Fetched data is awaited now, so that any later change to it is the program's.
  const Ref<Joined> whole = fetches ? make<Joined>(window_.engine(), &window_) : nullptr;
  perform(whole.get());
  if (whole) {
    whole->seal();
    window_.engine().wait(*whole);
    whole->raise_error();
  }
  keep(place.rank, claims, fetches ? &Target::reading : &Target::changing);
  for (const Lent& buffer : buffers) loan.front().seal(buffer);
  std::list<Loan>& loans = targets_[place.rank].loans;
  loans.splice(loans.end(), loan);
}

void Audit::verify(std::optional<Rank> target) const {
  for (auto next = target ? targets_.lower_bound(*target) : targets_.begin();
       next != targets_.end() && next->first == target.value_or(next->first); ++next) {
    for (const Loan& loan : next->second.loans) loan.verify();
  }
  if (target || window_.flavour() != Flavour::created) return;
  for (const auto& [base, claim] : exposed_) {
    if (const char* why = why_unusable(base, claim.bytes.end - claim.bytes.begin)) {
      fail(ErrorClass::base, "The memory given to {} {}.\nKeep it until the window is freed.",
           claim.site->describe(), why);
    }
  }
}

// The call is made even if a check fails, since other ranks may wait for it.
template <class Check, class Call>
void Audit::check_and_call(Check check, Call call) {
  try {
    check();
  } catch (const Error&) {
    call();
    throw;
  }
  call();
}

void Audit::settle(std::optional<Rank> target, bool only_locally, const std::function<void()>& perform) {
  if (!window_.passive()) return perform();
  check_and_call([&] { verify(target); },
                 [&] {
                   auto next = target ? targets_.lower_bound(*target) : targets_.begin();
                   while (next != targets_.end() && next->first == target.value_or(next->first)) {
                     next->second.loans.clear();
                     next->second.reading = {};
                     next = only_locally ? std::next(next) : targets_.erase(next);
                   }
                   perform();
                 });
}

void Audit::require_no_fence_epoch() {
  if (window_.passive() || !started_.empty()) return;
  verify(std::nullopt);
  for (const auto& [rank, target] : targets_) {
    if (target.untold.empty()) continue;
    fail(ErrorClass::rma_sync, "{} is in an epoch of {} that no fence has ended.\nCall MPI_Win_fence first.",
         target.untold.front().site->describe(), window_.describe());
  }
}

void Audit::fence(Promises promises) {
  if (window_.passive() || !started_.empty()) return window_.fence();  // which refuses it
  const auto check = [&] {
    verify(std::nullopt);
    for (const auto& [rank, target] : targets_) {
      if (!promises.none_before || target.untold.empty()) continue;
      fail(ErrorClass::rma_sync,
           "MPI_MODE_NOPRECEDE says that this fence completes no access, but it completes {}.\n"
           "Leave the assertion out.",
           target.untold.front().site->describe());
    }
  };
  check_and_call(check, [&] {
    const std::vector<Rank> all = window_.ranks_of(window_.group());
    for (const Rank rank : all) tell(rank, promises, after_fence);
    targets_.clear();
    check_and_call(
        [&] { window_.fence(promises.none_after); },
        [&] { hear(all, promises, std::exchange(no_puts_since_fence_, promises.no_puts), after_fence); });
  });
}

void Audit::posted(const Group& origins, bool no_puts) {
  posted_ = window_.ranks_of(origins);
  no_puts_since_post_ = no_puts;
}

void Audit::started(const Group& targets) { started_ = window_.ranks_of(targets); }

void Audit::complete() {
  if (started_.empty()) return window_.complete();
  check_and_call([&] { verify(std::nullopt); },
                 [&] {
                   for (const Rank rank : std::exchange(started_, {})) tell(rank, {}, after_complete);
                   targets_.clear();
                   window_.complete();
                 });
}

void Audit::waited() { hear(std::exchange(posted_, {}), {}, no_puts_since_post_, after_complete); }

// A claim travels with the index of its site in place of its rank.
void Audit::tell(Rank target, Promises promises, Tag tag) {
  std::vector<Claim> claims = std::move(targets_[target].untold);
  std::vector<Site> sites;
  std::map<const Site*, int> indices;
  for (Claim& claim : claims) {
    const auto [entry, fresh] = indices.try_emplace(claim.site, sites.size());
    if (fresh) sites.push_back(*claim.site);
    claim.rank = entry->second;
  }
  Account account{promises, claims.size(), sites.size()};
  for (const Data& part :
       {bytes_of(std::span(&account, 1)), bytes_of(std::span(claims)), bytes_of(std::span(sites))}) {
    if (part.count == 0) continue;
    if (const Ref<Request> sending = window_.engine().send(window_, part, {target, tag, Lane::construction}))
      window_.engine().take_back(*sending);
  }
}

void Audit::hear(std::span<const Rank> origins, Promises promises, bool no_puts, Tag tag) {
  Engine& engine = window_.engine();
  std::list<std::vector<Site>> sites;
  std::vector<Claim> all;
  std::optional<Rank> dissenter;
  for (const Rank origin : origins) {
    const auto receive = [&](const Data& part) {
      if (part.count > 0) engine.wait(*engine.receive(window_, part, {origin, tag, Lane::construction}));
    };
    Account account;
    receive(bytes_of(std::span(&account, 1)));
    all.resize(all.size() + account.claims);
    const std::span<Claim> claims = std::span(all).last(account.claims);
    receive(bytes_of(claims));
    receive(bytes_of(std::span(sites.emplace_back(account.sites))));
    for (Claim& claim : claims) claim.site = &sites.back().at(std::exchange(claim.rank, origin));
    if (account.promises.none_before != promises.none_before ||
        account.promises.none_after != promises.none_after)
      dissenter = origin;
  }

  Claims earlier;
  for (const Claim& claim : all) {
    if (no_puts && (claim.use == Use::write || claim.use == Use::update)) {
      fail(ErrorClass::rma_sync,
           "This rank began the epoch with MPI_MODE_NOPUT, but rank {} changed its memory in {}.\n"
           "Leave the assertion out.",
           claim.rank, claim.site->describe());
    }
    const std::optional<Claim> other = earlier.conflict_with(claim);
    if (other && other->rank != claim.rank) reject_conflict(*other, claim, window_.rank(), window_);
    earlier.add(claim);
  }
  if (dissenter) {
    fail(ErrorClass::assertion,
         "Rank {} and this rank disagree on MPI_MODE_NOPRECEDE or MPI_MODE_NOSUCCEED.\n"
         "Give these two to a fence on all ranks or on none.",
         *dissenter);
  }
}

}  // namespace belay::core
