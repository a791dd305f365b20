// Which operation applies to which datatype, and applying it to data with gaps.
module;
#include <algorithm>
#include <array>
#include <cstddef>
#include <span>
#include <string_view>
module belay.datatype.reduction;
import belay.base.fail;
import belay.datatype.kernels;

namespace belay::core {
namespace {

constexpr auto operators =
    std::to_array({Operator::sum, Operator::min, Operator::max, Operator::prod, Operator::band, Operator::bor,
                   Operator::bxor, Operator::land, Operator::lor, Operator::lxor, Operator::minloc,
                   Operator::maxloc, Operator::replace, Operator::no_op});

constexpr std::size_t place_of(Operator id) {
  return static_cast<std::size_t>(id) - static_cast<std::size_t>(Operator::user);
}
constexpr std::size_t places = place_of(Operator::no_op) + 1;

// Both are filled on first use.
constinit std::array<const Reduction*, places> reductions{};
constinit std::array<std::array<Kernel, places>, predefined_slots> kernels{};

Kernel kernel_for(Operator id, Predefined basic) {
  Kernel& kernel = kernels[slot_of(basic)][place_of(id)];
  if (kernel == nullptr && basic != Predefined::none && id != Operator::user) [[unlikely]] {
    kernel = choose_kernel(id, facts_of(basic), widest_vectors());
  }
  return kernel;
}

bool locating(Operator id) { return id == Operator::minloc || id == Operator::maxloc; }
bool one_sided_only(Operator id) { return id == Operator::replace || id == Operator::no_op; }

// A predefined type, or one that cannot be told from it, such as its duplicate.
bool as_predefined(const Datatype& type) {
  if (type.basic() == Predefined::none) return false;
  const Datatype& basic = predefined_type(type.basic());
  return type.size() == basic.size() && type.extent() == basic.extent() && type.true_lower_bound() == 0;
}

void check_defined(const Reduction& reduction, Predefined basic) {
  if (kernel_for(reduction.id(), basic) != nullptr) return;
  const bool small = basic == Predefined::byte;
  fail(ErrorClass::op, "{} is not defined for {}. {}", reduction.name(), facts_of(basic).name,
       locating(reduction.id()) ? "Use a pair of a value and an index, such as MPI_DOUBLE_INT."
       : small                  ? "For small numbers, use MPI_SIGNED_CHAR or MPI_UNSIGNED_CHAR."
                                : "Choose another operation, or make one with MPI_Op_create.");
}

// Calls work(offset, staging) for successive pieces of `bytes`, each of whole basic elements.
template <class Work>
[[gnu::noinline]] void in_pieces(Bytes bytes, const Datatype& type, Work work) {
  std::array<std::byte, 4 * kib> staging;
  const Bytes each = predefined_type(type.basic()).size();
  const Bytes most = std::ssize(staging) / each * each;
  for (Bytes done = 0; done < bytes; done += most)
    work(done, std::span(staging).first(std::min(most, bytes - done)));
}

}  // namespace

std::span<const Operator> predefined_operators() { return operators; }

const Reduction& predefined_reduction(Operator id) {
  const Reduction*& reduction = reductions[place_of(id)];
  if (reduction == nullptr) [[unlikely]] {
    reduction = new Reduction(id, !one_sided_only(id));
    reduction->set_handle(static_cast<Handle>(id));
  }
  return *reduction;
}

std::string_view Reduction::name() const {
  switch (id_) {
    case Operator::sum: return "MPI_SUM";
    case Operator::min: return "MPI_MIN";
    case Operator::max: return "MPI_MAX";
    case Operator::prod: return "MPI_PROD";
    case Operator::band: return "MPI_BAND";
    case Operator::bor: return "MPI_BOR";
    case Operator::bxor: return "MPI_BXOR";
    case Operator::land: return "MPI_LAND";
    case Operator::lor: return "MPI_LOR";
    case Operator::lxor: return "MPI_LXOR";
    case Operator::minloc: return "MPI_MINLOC";
    case Operator::maxloc: return "MPI_MAXLOC";
    case Operator::replace: return "MPI_REPLACE";
    case Operator::no_op: return "MPI_NO_OP";
    default: return "a user operation";
  }
}

void Reduction::check(const Datatype& type) const {
  if (id_ == Operator::user) return;
  if (one_sided_only(id_)) {
    fail(ErrorClass::op, "{} is only for one-sided accumulates. Choose another operation.", name());
  }
  if (!as_predefined(type)) {
    fail(ErrorClass::op,
         "{} applies only to predefined datatypes, not to {}. Pass the basic type with a larger count, or "
         "make an operation with MPI_Op_create.",
         name(), type.label());
  }
  check_defined(*this, type.basic());
}

void Reduction::check_accumulate(const Datatype& type) const {
  if (id_ == Operator::user) {
    fail(ErrorClass::op,
         "An accumulate cannot use an operation from MPI_Op_create. Choose a predefined one.");
  }
  if (type.size() == 0) return;
  if (type.basic() == Predefined::none) {
    fail(ErrorClass::type, "An accumulate cannot use {}. Build its datatype from one predefined type.",
         type.label());
  }
  if (!one_sided_only(id_)) check_defined(*this, type.basic());
}

Kernel Reduction::kernel(const Datatype& type) const {
  return type.dense() && type.true_lower_bound() == 0 ? kernel_for(id_, type.basic()) : nullptr;
}

void Reduction::apply(const void* in, void* inout, Count count, const Datatype& type) const {
  const Data operand{displaced(in, 0), count, &type};
  const Data target{displaced(inout, 0), count, &type};
  if (id_ == Operator::user) {
    if (count != 0) call(in, inout, count, type);
  } else if (locating(id_) && type.predefined()) {
    padded_pair_kernel(id_, type.basic())(in, inout, inout, count);
  } else if (operand.contiguous()) {
    accumulate({operand.first_byte(), static_cast<std::size_t>(operand.bytes())}, target, 0);
  } else {
    in_pieces(operand.bytes(), type, [&](Bytes offset, std::span<std::byte> piece) {
      operand.pack(offset, piece);
      accumulate(piece, target, offset);
    });
  }
}

void Reduction::accumulate(std::span<const std::byte> packed, Data target, Bytes offset) const {
  if (packed.empty() || id_ == Operator::no_op) return;
  if (id_ == Operator::replace) return target.unpack(offset, packed);
  const Kernel combine = kernel_for(id_, target.type->basic());
  const Bytes each = predefined_type(target.type->basic()).size();
  if (target.contiguous()) {
    std::byte* place = target.first_byte() + offset;
    return combine(packed.data(), place, place, std::ssize(packed) / each);
  }
  in_pieces(std::ssize(packed), *target.type, [&](Bytes done, std::span<std::byte> piece) {
    target.pack(offset + done, piece);
    combine(packed.data() + done, piece.data(), piece.data(), std::ssize(piece) / each);
    target.unpack(offset + done, piece);
  });
}

}  // namespace belay::core
