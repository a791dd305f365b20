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

// Counters and locks are one word each.
template <class Word>
void apply_to_word(const Update& update, std::byte* place, const Datatype& type, UpdateLock& lock) {
  const Kernel kernel = update.reduction->kernel(type);
  Word operand{};
  Word old{};
  if (update.changes()) std::memcpy(&operand, update.operand.first_byte(), sizeof(Word));
  lock.lock();
  std::memcpy(&old, place, sizeof(Word));
  if (kernel != nullptr) kernel(&operand, &old, &operand, 1);
  if (update.changes() &&
      (update.expected == nullptr || std::memcmp(update.expected, &old, sizeof(Word)) == 0))
    std::memcpy(place, &operand, sizeof(Word));
  lock.unlock();
  if (update.fetches()) std::memcpy(update.result.first_byte(), &old, sizeof(Word));
}

// Others get a turn at the lock between pieces. The result may overwrite the operand.
[[gnu::noinline]] void apply_in_pieces(const Update& update, const Data& target, Bytes offset, Bytes size,
                                       UpdateLock& lock) {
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

// Applies it to `size` bytes of the packed form of `target`, from `offset`. Each element changes atomically.
export void apply(const Update& update, const Data& target, Bytes offset, Bytes size, UpdateLock& lock) {
  const Datatype& type = *target.type;
  const bool word = size == type.size() && type.dense() && &type == &predefined_type(type.basic()) &&
                    (!update.changes() || update.operand.contiguous()) &&
                    (!update.fetches() || update.result.contiguous());
  if (word && size == 8) {
    apply_to_word<std::uint64_t>(update, target.base + offset, type, lock);
  } else if (word && size == 4) {
    apply_to_word<std::uint32_t>(update, target.base + offset, type, lock);
  } else {
    apply_in_pieces(update, target, offset, size, lock);
  }
}

}  // namespace belay::core
