// Nonblocking operations on storage that the caller keeps.
module;
#include <cstddef>
#include <cstdint>
#include <span>
#include <tuple>
#include <type_traits>
#include <utility>
export module belay.api.lend;
export import belay.api.storage;

export namespace belay {

namespace detail {

// Names one call of lend(), and is never used for another.
enum class LedgerId : std::uint64_t { none };

// The owner of the operations on some loans. A loan holds only its id, so one that escapes finds nothing.
class Ledger {
 public:
  Ledger();
  Ledger(const Ledger&) = delete;
  Ledger& operator=(const Ledger&) = delete;
  inline ~Ledger() {
    if (id_ != LedgerId::none) take_back();
  }

  [[nodiscard]] inline LedgerId id() const { return id_; }
  // Waits for them all, and closes. Raises the first error.
  void settle();

  // These two are for the library, under its lock. The first raises an error unless that ledger is open.
  static Ledger& with(LedgerId id);
  // Takes over one of the engine's requests.
  void add(void* request, Where where);

 private:
  struct Entry;

  void take_back() noexcept;
  void close();

  LedgerId id_;
  Ledger* older_;  // the next of those that are open, on any thread
  Entry* first_ = nullptr;
  Entry** end_ = &first_;
};

// Only lend() makes one, and a loan cannot be made without.
class Lender;

}  // namespace detail

// Elements that isend, irecv and nonblocking collectives may use until their lend() returns.
// `Storage` is a span, or a Slice once a Datatype has been applied.
template <class Storage>
class Loan {
  using Where = detail::Where;

 public:
  using value_type = Element<Storage>;
  static constexpr bool writable = detail::writable<Storage>();
  static constexpr bool sliced = detail::Sliced<Storage>;

  [[nodiscard]] std::size_t size() const { return storage_.size(); }

  [[nodiscard]] Loan slice(std::size_t first, std::size_t count, Where where = Where::current()) const {
    detail::check_part(first, count, size(), where);
    return {storage_.subspan(first, count), ledger_};
  }
  [[nodiscard]] auto slice(const Datatype<value_type>& type, std::size_t first = 0,
                           Where where = Where::current()) const {
    return Loan<decltype(type.of(storage_))>(type.of(storage_, first, where), ledger_);
  }

  [[nodiscard]] detail::View described() const { return detail::view_of(storage_); }
  [[nodiscard]] detail::LedgerId ledger() const { return ledger_; }

 private:
  friend detail::Lender;
  template <class>
  friend class Loan;
  Loan(Storage storage, detail::LedgerId ledger) : storage_(storage), ledger_(ledger) {}

  Storage storage_;
  detail::LedgerId ledger_;
};

namespace detail {

class Lender {
 public:
  template <class Given, class T = std::remove_reference_t<Given>>
  auto loan_of(Given&& storage) const {
    static_assert(std::is_lvalue_reference_v<Given> || !Owning<T>,
                  "belay: cannot lend a temporary. Name it, or move it into the call.");
    static_assert(Flat<T> || Plain<T>,
                  "belay: only a plain value, or a contiguous range of them, can be lent.");
    if constexpr (Flat<T>) {
      return lent(storage.data(), storage.size());
    } else {
      return lent(&storage, 1);
    }
  }

  Ledger ledger;

 private:
  template <class T>
  Loan<std::span<T>> lent(T* first, std::size_t count) const {
    return {{first, count}, ledger.id()};
  }
};

}  // namespace detail

// lend(storage..., body) calls `body` with a loan of each, and returns when the operations on those loans
// are complete. If anything throws, it takes the storage back without waiting for any matching call.
template <class... Arguments>
void lend(Arguments&&... arguments) {
  constexpr std::size_t last = sizeof...(Arguments) - 1;
  auto all = std::forward_as_tuple(std::forward<Arguments>(arguments)...);
  detail::Lender lender;
  [&]<std::size_t... index>(std::index_sequence<index...>) {
    std::get<last>(all)(
        lender.loan_of(std::forward<std::tuple_element_t<index, decltype(all)>>(std::get<index>(all)))...);
  }(std::make_index_sequence<last>());
  lender.ledger.settle();
}

}  // namespace belay
