// Opening a ledger, and its two ways to close.
module;
#include <cstdint>
#include <source_location>
#include <utility>
module belay.api.lend;
import belay.api.boundary;

namespace belay::detail {
namespace {

Ledger* newest = nullptr;
std::uint64_t opened = 0;

}  // namespace

struct Ledger::Entry : core::Pooled {
  core::Ref<core::Request> request;
  Where where;
  Entry* next = nullptr;
};

Ledger::Ledger() {
  const core::Guard guard(core::runtime().lock);
  id_ = LedgerId{++opened};
  older_ = std::exchange(newest, this);
}

[[clang::always_inline]] Ledger& Ledger::with(LedgerId id) {
  for (Ledger* ledger = newest; ledger != nullptr; ledger = ledger->older_) {
    if (ledger->id_ == id) return *ledger;
  }
  core::fail(ErrorClass::buffer, "This loan has outlived its belay::lend. Use it only inside that call.");
}

[[clang::always_inline]] void Ledger::add(void* request, Where where) {
  *end_ = new Entry{{}, core::Ref<core::Request>::adopt(static_cast<core::Request*>(request)), where};
  end_ = &(*end_)->next;
}

// A task may add entries during any wait.
void Ledger::settle() {
  core::api_call("belay::lend", {}, [&](core::Engine& engine) {
    for (const Entry* entry = first_; entry != nullptr; entry = entry->next) {
      try {
        core::finish(engine, entry->request.get());
      } catch (const Error& error) {
        core::raise_at(error, entry->where);
      }
    }
    close();
  });
}

void Ledger::take_back() noexcept {
  core::api_cleanup("belay::lend", [&] {
    for (const Entry* entry = first_; entry != nullptr; entry = entry->next)
      core::take_back(entry->request.get());
    close();
  });
}

[[clang::always_inline]] void Ledger::close() {
  Ledger** place = &newest;
  while (*place != this) place = &(*place)->older_;
  *place = older_;
  id_ = LedgerId::none;
  while (first_ != nullptr) delete std::exchange(first_, first_->next);
}

}  // namespace belay::detail
