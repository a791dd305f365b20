// An atomic change to a window's memory, and how a CPU makes it.
module;
#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
export module belay.window.update;
export import belay.datatype.reduction;
export import belay.window.locks;

namespace belay::core {

// What an accumulate, a get-accumulate, a fetch-and-op or a compare-and-swap asks for.
export struct Update {
  const Reduction* reduction;
  Data operand;                         // not looked at for MPI_NO_OP
  Data result;                          // has no type unless the old values are wanted
  const std::byte* expected = nullptr;  // one element: the target changes only if it holds this

  [[nodiscard]] bool changes() const { return reduction->id() != Operator::no_op; }
  [[nodiscard]] bool fetches() const { return result.type != nullptr; }
};

// Others get a turn at the lock after this many bytes.
constexpr Bytes longest_turn = 256 * kib;

template <class Word>
[[clang::always_inline]] void apply_to_word(const Update& update, Kernel kernel, std::byte* place,
                                            UpdateLock& lock) {
  Word operand{};
  Word old{};
  std::memcpy(&operand, update.operand.base, sizeof(Word));
  lock.lock();
  std::memcpy(&old, place, sizeof(Word));
  kernel(&operand, &old, place, 1);
  lock.unlock();
  std::memcpy(update.result.base, &old, sizeof(Word));
}

// The short way for counters and plain arrays: the operand, any result and `place` hold the same elements of
// the operand's type. False, with nothing done, unless that is predefined and the operation has a kernel for
// it.
export [[clang::always_inline]] bool apply_plainly(const Update& update, std::byte* place, UpdateLock& lock) {
  const Datatype& type = *update.operand.type;
  const Kernel kernel = update.reduction->kernel(type);
  if (kernel == nullptr || type.handle() != static_cast<Handle>(type.basic())) return false;
  const Bytes size = update.operand.bytes();
  if (!update.fetches()) {
    if (size > longest_turn) return false;
    lock.lock();
    kernel(update.operand.base, place, place, update.operand.count);
    lock.unlock();
    return true;
  }
  if (update.operand.count != 1) return false;
  if (size == 8) apply_to_word<std::uint64_t>(update, kernel, place, lock);
  if (size == 4) apply_to_word<std::uint32_t>(update, kernel, place, lock);
  return size == 8 || size == 4;
}

// Applies it to `size` bytes of the packed form of `target`, from `offset`. Each element changes atomically.
// The result may overwrite the operand.
export void apply(const Update& update, const Data& target, Bytes offset, Bytes size, UpdateLock& lock) {
  constexpr Bytes staging_size = 4 * kib;
  std::array<std::byte, staging_size> operands;
  std::array<std::byte, staging_size> olds;
  const bool staged = update.fetches() || !update.changes() || !update.operand.contiguous();
  const Bytes each = predefined_type(target.type->basic()).size();
  const Bytes most = (staged ? staging_size : longest_turn) / each * each;
  for (Bytes done = 0; done < size; done += most) {
    const auto length = static_cast<std::size_t>(std::min(most, size - done));
    const std::span operand(staged ? operands.data() : update.operand.first_byte() + done, length);
    const std::span old(olds.data(), update.fetches() ? length : 0);
    if (staged && update.changes()) update.operand.pack(done, operand);
    lock.lock();
    target.pack(offset + done, old);
    if (update.expected == nullptr || std::memcmp(update.expected, old.data(), length) == 0)
      update.reduction->accumulate(operand, target, offset + done);
    lock.unlock();
    if (update.fetches()) update.result.unpack(done, old);
  }
}

}  // namespace belay::core
