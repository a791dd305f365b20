// Reduction operations: the standard's, and the user's.
module;
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <utility>
export module belay.datatype.reduction;
export import belay.datatype.data;

export namespace belay::core {

// The values are the handles of the standard ABI.
// clang-format off
enum class Operator : std::uint8_t {
  user = 32, sum, min, max, prod,
  band = 40, bor, bxor,
  land = 48, lor, lxor,
  minloc = 56, maxloc,
  replace = 60, no_op,
};
// clang-format on

// out = left (op) right, over `count` packed elements of a type's basic().
// `out` may be `left` or `right`, and no alignment is assumed.
using Kernel = void (*)(const void* left, const void* right, void* out, Count count);

class Reduction : public Object {
 public:
  static constexpr Kind kind = Kind::op;

  Reduction(Operator id, bool commutative) : id_(id), commutative_(commutative) {}

  [[nodiscard]] Operator id() const { return id_; }
  [[nodiscard]] bool commutative() const { return commutative_; }
  // "MPI_SUM", or "a user operation".
  [[nodiscard]] std::string_view name() const;

  // Raise MPI_ERR_OP unless it applies to `type` in a reduction, or in a one-sided accumulate.
  // Only the second allows MPI_REPLACE, MPI_NO_OP and derived types, and only the first a user's operation.
  void check(const Datatype& type) const;
  void check_accumulate(const Datatype& type) const;

  // Null for a user's operation, MPI_REPLACE and MPI_NO_OP, and for a type with gaps or a lower bound.
  // After check(), an element of `type` is one element for the kernel.
  [[nodiscard]] Kernel kernel(const Datatype& type) const;

  // inout = in (op) inout, where both hold `count` elements laid out as `type` says.
  void apply(const void* in, void* inout, Count count, const Datatype& type) const;

  // target = packed (op) target, over a window of whole basic elements. Not for a user's operation.
  void accumulate(std::span<const std::byte> packed, Data target, Bytes offset) const;

 private:
  virtual void call(const void* /*in*/, void* /*inout*/, Count /*count*/, const Datatype& /*type*/) const {}

  Operator id_;
  bool commutative_;
};

// Every one but `user`.
std::span<const Operator> predefined_operators();
// These last as long as the process, and handle() is their value in the ABI.
const Reduction& predefined_reduction(Operator id);

// `function` has the parameters and the duty of Reduction::apply.
template <class Function>
Ref<Reduction> user_reduction(Function function, bool commutative) {
  class Callable final : public Reduction {
   public:
    Callable(Function&& function, bool commutative)
        : Reduction(Operator::user, commutative), function_(std::move(function)) {}

   private:
    void call(const void* in, void* inout, Count count, const Datatype& type) const override {
      function_(in, inout, count, type);
    }
    mutable Function function_;
  };
  return make<Callable>(std::move(function), commutative);
}

}  // namespace belay::core
