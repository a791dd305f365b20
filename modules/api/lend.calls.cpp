// Opening a ledger, and its two ways to close.
module;
#include <cstddef>
#include <source_location>
#include <utility>
#include <vector>
module belay.api.lend;
import belay.api.books;

namespace belay::detail {

Ledger::Ledger()
    : id_(core::api_call("belay::lend", {}, [](core::Engine&) { return core::books().open(); })) {}

// A task may add entries, or open another ledger, during any wait. So these two go by index.
void Ledger::settle() {
  core::api_call("belay::lend", {}, [&](core::Engine& engine) {
    // NOLINTNEXTLINE(modernize-loop-convert)
    for (std::size_t next = 0; next < core::books().entries(id_).size(); ++next) {
      const core::Books::Entry& entry = core::books().entries(id_)[next];
      const Where where = entry.where;
      try {
        core::finish(engine, entry.request.get());
      } catch (const Error& error) {
        core::raise_at(error, where);
      }
    }
    core::books().close(std::exchange(id_, LedgerId::none));
  });
}

void Ledger::take_back() noexcept {
  core::api_cleanup("belay::lend", [&] {
    // NOLINTNEXTLINE(modernize-loop-convert)
    for (std::size_t next = 0; next < core::books().entries(id_).size(); ++next) {
      core::take_back(core::books().entries(id_)[next].request.get());
    }
    core::books().close(id_);
  });
}

}  // namespace belay::detail
