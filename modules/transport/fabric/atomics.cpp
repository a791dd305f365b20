// MPI's types and operations in the terms of libfabric's atomics.
module;
#include <rdma/fabric.h>
#include <rdma/fi_atomic.h>
#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
export module belay.transport.fabric.atomics;
export import belay.datatype.reduction;

export namespace belay::core {

// FI_DATATYPE_LAST for one that libfabric lacks.
fi_datatype atomic_type(Predefined type) {
  const TypeFacts& facts = facts_of(type);
  if (facts.family == Family::floating && facts.encoding == Encoding::ieee)
    return facts.width == 4 ? FI_FLOAT : facts.width == 8 ? FI_DOUBLE : FI_DATATYPE_LAST;
  const bool integer = facts.family == Family::c_integer || facts.family == Family::fortran_integer ||
                       facts.family == Family::multi_language;
  if (!integer || facts.width > 8) return FI_DATATYPE_LAST;
  constexpr std::array signed_types{FI_INT8, FI_INT16, FI_INT32, FI_INT64};
  constexpr std::array unsigned_types{FI_UINT8, FI_UINT16, FI_UINT32, FI_UINT64};
  return (facts.encoding == Encoding::signed_integer ? signed_types
                                                     : unsigned_types)[std::countr_zero(facts.width)];
}

fi_op atomic_operation(Operator operation) {
  switch (operation) {
    case Operator::sum: return FI_SUM;
    case Operator::min: return FI_MIN;
    case Operator::max: return FI_MAX;
    case Operator::prod: return FI_PROD;
    case Operator::band: return FI_BAND;
    case Operator::bor: return FI_BOR;
    case Operator::bxor: return FI_BXOR;
    case Operator::land: return FI_LAND;
    case Operator::lor: return FI_LOR;
    case Operator::lxor: return FI_LXOR;
    case Operator::replace: return FI_ATOMIC_WRITE;
    default: return FI_ATOMIC_READ;
  }
}

// The most elements that every operation on `type` takes at once, which is 0 if any is missing.
Count atomic_limit(fid_ep& endpoint, Predefined type) {
  const fi_datatype number = atomic_type(type);
  if (number == FI_DATATYPE_LAST) return 0;
  std::size_t least = INT32_MAX;
  const auto ask = [&](auto valid, fi_op operation) {
    std::size_t count = 0;
    least = valid(&endpoint, number, operation, &count) == 0 ? std::min(least, count) : 0;
  };
  for (const fi_op operation : {FI_SUM, FI_MIN, FI_MAX, FI_PROD, FI_ATOMIC_WRITE, FI_ATOMIC_READ})
    ask(endpoint.atomic->readwritevalid, operation);
  if (facts_of(type).family != Family::floating) {
    for (const fi_op operation : {FI_BAND, FI_BOR, FI_BXOR, FI_LAND, FI_LOR, FI_LXOR})
      ask(endpoint.atomic->readwritevalid, operation);
    ask(endpoint.atomic->compwritevalid, FI_CSWAP);
  }
  return static_cast<Count>(least);
}

}  // namespace belay::core
