// The library's record of each lend() in progress, and of the operations on its loans.
module;
#include <cstddef>
#include <cstdint>
#include <source_location>
#include <utility>
#include <vector>
export module belay.api.books;
export import belay.api.boundary;

export namespace belay::core {

// An id is a page and the number of times that it has been opened. Pages keep their room between uses.
class Books {
 public:
  struct Entry {
    Ref<Request> request;
    std::source_location where;
  };

  detail::LedgerId open() {
    if (vacant_.empty()) {
      vacant_.push_back(pages_.size());
      pages_.emplace_back();
    }
    const detail::LedgerId id{vacant_.back() + (std::uint64_t{1} << page_bits)};
    vacant_.pop_back();
    return pages_[page_of(id)].id = id;
  }

  // The reference holds until the next open().
  std::vector<Entry>& entries(detail::LedgerId id) {
    Page& page = pages_[page_of(id)];
    if (page.id != id) [[unlikely]]
      fail(ErrorClass::buffer, "This loan has outlived its belay::lend. Use it only inside that call.");
    return page.entries;
  }

  void close(detail::LedgerId id) {
    entries(id).clear();
    pages_[page_of(id)].id = detail::LedgerId::none;
    vacant_.push_back(static_cast<std::uint64_t>(id));
  }

 private:
  static constexpr int page_bits = 20;
  static std::size_t page_of(detail::LedgerId id) {
    return static_cast<std::uint64_t>(id) % (1U << page_bits);
  }

  struct Page {
    detail::LedgerId id{};
    std::vector<Entry> entries;
  };
  std::vector<Page> pages_;
  std::vector<std::uint64_t> vacant_;  // the last id of each
};

// Never destroyed, like the runtime.
Books& books() {
  static Books& all = *new Books;
  return all;
}

// Starts an operation, and gives it to the ledgers of its loans, or else to the caller.
template <class Start>
detail::Pending launch(Start start, std::source_location where, detail::LedgerId ledger,
                       detail::LedgerId other = {}) {
  if (ledger == detail::LedgerId::none) return detail::Pending(start().detach());
  const bool two = other != detail::LedgerId::none && other != ledger;
  books().entries(ledger);
  if (two) books().entries(other);
  if (Ref<Request> request = start()) {
    if (two) books().entries(other).push_back({request, where});
    books().entries(ledger).push_back({std::move(request), where});
  }
  return detail::Pending();
}

}  // namespace belay::core
