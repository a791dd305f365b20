// The buffers that a call is given: inspecting them, and lending them to its operation.
module;
#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <typeinfo>
#include <utility>
#include <vector>
module belay.check.checker;
import belay.base.fail;
import belay.check.variables;

namespace belay::core {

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

}  // namespace belay::core
