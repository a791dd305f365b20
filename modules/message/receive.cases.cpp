// The less usual things that happen to a receive.
module;
#include <algorithm>
#include <cstddef>
#include <new>
#include <span>
#include <string>
module belay.message.receive;
import belay.base.fail;

namespace belay::core {

void Receive::take_with_care(const Status& message, Signature signature, const std::byte* bytes,
                             bool check_types) {
  match(message, signature, check_types);
  store(0, {bytes, static_cast<std::size_t>(message.bytes)});
}

void Receive::match_with_care(Signature signature, bool check_types) {
  const Bytes size = status_.bytes;
  const auto sent = [&] {
    const std::string tag = call_ == 0 ? text("tag {}, ", status_.tag) : "";
    return text("rank {} sent {} ({}{})", status_.source, core::describe(signature, size), tag,
                context()->describe());
  };
  try {
    if (status_.call != call_ && status_.call != ready_send) {
      status_.bytes = 0;
      fail(ErrorClass::not_same,
           "rank {} is in a different collective call on {}, or gave another root or operation.\n"
           "All ranks must make the same collective calls in the same order.",
           status_.source, context()->describe());
    }
    if (landing_) {
      status_.bytes = 0;
      data_ = landing_->place({data_, subject_}, size, signature);
      type_ = *data_.type;
    }
    status_.bytes = std::min(size, data_.bytes());
    if (size > data_.bytes()) {
      fail(
          ErrorClass::truncate,
          "{}, but this receive has room for only {}.\nGive it a larger buffer, or probe for the size first.",
          sent(), core::describe(data_.signature(), data_.bytes()));
    }
    if (check_types && !data_.accepts(signature, size)) {
      fail(ErrorClass::type,
           "{}, but this receive expects {}.\nUse the same datatype on both sides, or MPI_BYTE to copy raw "
           "bytes.",
           sent(), core::describe(data_.signature(), data_.bytes()));
    }
  } catch (const Error& error) {
    set_error(error);
  } catch (const std::bad_alloc&) {
    set_error(Error(ErrorClass::no_mem, text("{}, and there is no memory for it.", sent())));
  }
}

void Receive::store_folded(Bytes offset, std::span<const std::byte> bytes) const {
  const Fold& fold = extras_->fold;
  const std::byte* other = fold.other + offset;
  fold.kernel(fold.message_on_left ? bytes.data() : other, fold.message_on_left ? other : bytes.data(),
              data_.first_byte() + offset, static_cast<Bytes>(bytes.size()) / fold.width);
}

void Receive::cancel() {
  if (!queued()) return;
  queue_.remove(*this);
  status_.cancelled = true;
  complete();
  release();
}

bool Receive::let_go() {
  if (done()) return true;
  if (lent_) return false;
  status_.bytes = 0;
  cancel();
  return true;
}

std::string Receive::describe() const {
  if (call_ != 0) return text("rank {} to do its part on {}", envelope.source, context()->describe());
  return text("a message from {} with {} on {}",
              envelope.source == any_source ? "any rank" : text("rank {}", envelope.source),
              envelope.tag == any_tag ? "any tag" : text("tag {}", envelope.tag), context()->describe());
}

}  // namespace belay::core
