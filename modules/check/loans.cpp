// The buffers that a rank has lent to operations in progress. Until such an operation is complete, nothing
// may change a buffer that it reads, or touch one that it writes.
module;
#include <algorithm>
#include <array>
#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>
export module belay.check.loans;
export import belay.check.claims;
export import belay.message.persistent;
import belay.base.fail;
import belay.check.variables;

export namespace belay::core {

// Each loan is an owner of this, since a loan may outlast the engine.
struct Lender : Object {
  Claims lent;
  Claims exposed;  // by windows
};

// It owns the type, and borrows the memory.
struct Lent {
  Lent(const Data& data, Use use) : data(data), use(use), type(*data.type) {}

  Data data;
  Use use;
  Ref<const Datatype> type;
};

class Loan {
 public:
  // Raises MPI_ERR_BUFFER for a buffer that conflicts with another, or overlaps itself and is written.
  Loan(Lender& lender, const Site& site, std::span<const Lent> buffers) : Loan(lender, site) {
    for (const Lent& buffer : buffers) {
      for (const Stretch& bytes : stretches_of(buffer.data)) claim({bytes, buffer.use, &site});
    }
  }
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;
  ~Loan() {
    for (const Claim& claim : claims_) lender_->lent.remove(claim);
  }

  // From now on, `buffer` must keep its contents.
  void seal(const Lent& buffer) { sealed_.emplace_back(buffer, checksum(buffer.data)); }

  // Raises MPI_ERR_BUFFER if the program has broken the loan.
  void verify() const {
    if (const char* why =
            claims_.empty() ? nullptr : why_unusable(displaced(nullptr, claims_[0].bytes.begin), 1)) {
      fail(ErrorClass::buffer, "The buffer of {} {}.\nKeep it until the operation is complete.",
           site_.describe(), why);
    }
    for (const auto& [buffer, sum] : sealed_) {
      if (checksum(buffer.data) == sum) continue;
      fail(ErrorClass::buffer,
           "The buffer of {} ({} x {}) was changed before the operation was complete.\n"
           "Complete it first, or use another buffer.",
           site_.describe(), buffer.data.count, buffer.type->label());
    }
  }

 private:
  // Delegating to it has the destructor run if a later claim fails.
  Loan(Lender& lender, const Site& site) : lender_(lender), site_(site) {}

  void claim(const Claim& wanted) {
    const std::optional<Claim> other = lender_->lent.conflict_with(wanted);
    if (!other) {
      lender_->lent.add(claims_.emplace_back(wanted));
      return;
    }
    const Bytes shared =
        std::min(other->bytes.end, wanted.bytes.end) - std::max(other->bytes.begin, wanted.bytes.begin);
    if (std::ranges::count(claims_, *other) > 0) {
      fail(ErrorClass::buffer,
           "This call writes {} bytes that it also {}.\n"
           "Keep its buffers apart, and check the strides and displacements.",
           shared, other->use == wanted.use ? "writes as another element" : "reads");
    }
    fail(ErrorClass::buffer,
         "The buffer shares {} bytes with that of {}, which is not complete and {} them.\n"
         "Complete that operation first, or use another buffer.",
         shared, other->site->describe(), other->use == Use::read ? "reads" : "writes");
  }

  static std::size_t checksum(const Data& data) {
    std::array<char, 4 * kib> piece;
    std::size_t sum = 0;
    for (Bytes done = 0; done < data.bytes(); done += std::ssize(piece)) {
      const std::size_t size = std::min(data.bytes() - done, std::ssize(piece));
      data.pack(done, std::as_writable_bytes(std::span(piece).first(size)));
      sum = sum * 31 + std::hash<std::string_view>{}({piece.data(), size});
    }
    return sum;
  }

  Ref<Lender> lender_;
  const Site& site_;
  std::vector<Claim> claims_;
  std::vector<std::pair<Lent, std::size_t>> sealed_;
};

// A user's request, which holds a loan from its start until a wait or test reports it.
class Borrower final : public Persistent {
 public:
  struct Terms {
    std::vector<Lent> buffers;
    std::function<Ref<Request>()> begin;
    bool persistent = false;
    bool collective = false;
  };

  Borrower(Engine& engine, const Context* context, Lender& lender, const Site& site, Terms terms)
      : Persistent(engine, context), lender_(lender), site_(site), terms_(std::move(terms)) {
    if (!terms_.persistent) Persistent::start();
  }

  // NOLINTNEXTLINE(bugprone-parent-virtual-call): Request has the refusal
  void start() override { terms_.persistent ? Persistent::start() : Request::start(); }
  bool retire() override { return Persistent::retire() || !terms_.persistent; }
  void collect() override {
    try {
      if (loan_) loan_->verify();
    } catch (const Error& error) {
      set_error(error);
    }
    loan_.reset();
  }

  // For a request that the user frees: nothing will say when its buffers are free again.
  void forgive() { loan_.reset(); }
  [[nodiscard]] bool collective() const { return terms_.collective; }
  [[nodiscard]] bool writes() const { return std::ranges::count(terms_.buffers, Use::write, &Lent::use) > 0; }
  [[nodiscard]] const Site& site() const { return site_; }

 private:
  Ref<Request> launch() override {
    loan_.emplace(*lender_, site_, terms_.buffers);
    try {
      for (const Lent& buffer : terms_.buffers) {
        if (buffer.use == Use::read) loan_->seal(buffer);
      }
      return terms_.begin();
    } catch (...) {
      loan_.reset();
      throw;
    }
  }

  Ref<Lender> lender_;
  const Site& site_;
  Terms terms_;
  std::optional<Loan> loan_;
};

}  // namespace belay::core
