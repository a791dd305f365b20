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

template <class Word>
void apply_to_word(const Update& update, Kernel kernel, std::byte* place, UpdateLock& lock) {
  Word operand{};
  Word old{};
  std::memcpy(&operand, update.operand.base, sizeof(Word));
  lock.lock();
  std::memcpy(&old, place, sizeof(Word));
  kernel(&operand, &old, place, 1);
  lock.unlock();
  if (update.fetches()) std::memcpy(update.result.base, &old, sizeof(Word));
}

// The short way for counters: the operand, the result and `place` each hold one element of the operand's
// type. False, with nothing done, unless that is a predefined word and the operation has a kernel for it.
export bool apply_to_number(const Update& update, std::byte* place, UpdateLock& lock) {
  const Datatype& type = *update.operand.type;
  const Kernel kernel = update.reduction->kernel(type);
  if (kernel == nullptr || type.handle() != static_cast<Handle>(type.basic())) return false;
  if (type.size() == 8) apply_to_word<std::uint64_t>(update, kernel, place, lock);
  if (type.size() == 4) apply_to_word<std::uint32_t>(update, kernel, place, lock);
  return type.size() == 8 || type.size() == 4;
}

// Applies it to `size` bytes of the packed form of `target`, from `offset`. Each element changes atomically.
// Others get a turn at the lock between pieces. The result may overwrite the operand.
export void apply(const Update& update, const Data& target, Bytes offset, Bytes size, UpdateLock& lock) {
  constexpr Bytes staging_size = 4 * kib;
  constexpr Bytes longest_turn = 256 * kib;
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
