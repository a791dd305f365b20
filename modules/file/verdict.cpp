// How a failure on one rank of a collective call on a file becomes an error on all.
module;
#include <array>
#include <cstdint>
#include <new>
#include <optional>
#include <string_view>
export module belay.file.verdict;
export import belay.collective.collective;
import belay.base.fail;
import belay.base.report;

export namespace belay::core {

class Verdict {
 public:
  // A step is skipped once one has failed.
  template <class Step>
  void attempt(Step step) {
    if (own_) return;
    try {
      step();
    } catch (const Error& error) {
      own_ = error;
    } catch (const std::bad_alloc&) {
      own_.emplace(ErrorClass::no_mem, "There is not enough memory. Transfer less in one call.");
    }
  }

  // The call that tells every rank. They must all give the same `common` value.
  Collective sharing(Rank rank, std::int64_t common = 0) {
    words_ = {own_ ? static_cast<std::int64_t>(own_->error_class()) << 32 | rank : 0, common, ~common};
    const Data words{reinterpret_cast<std::byte*>(words_.data()), 3, &predefined_type(Predefined::int64)};
    return Collective::allreduce(words_.data(), words, predefined_reduction(Operator::max));
  }

  // After that call. `what` names the common value.
  void raise(std::string_view what = {}) const {
    if (own_) throw Error(*own_);
    if (words_[0] != 0) {
      const auto error_class = static_cast<ErrorClass>(words_[0] >> 32);
      fail(error_class, "The call failed on rank {} of the file's group: {}.\n{}",
           static_cast<std::int32_t>(words_[0]), meaning_of(error_class), follows_another);
    }
    if (words_[1] != ~words_[2])
      fail(ErrorClass::not_same, "The ranks differ in {}. Give the same on every rank.", what);
  }

 private:
  std::optional<Error> own_;
  std::array<std::int64_t, 3> words_{};
};

}  // namespace belay::core
