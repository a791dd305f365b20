// Finding a predefined type by its properties.
module;
#include <array>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <tuple>
#include <vector>
module belay.datatype.constructors;
import belay.base.fail;
import belay.datatype.typemap;

namespace belay::core {
namespace {

// A Fortran kind, with the decimal precision and range that it holds.
struct FortranKind {
  TypeClass type_class;
  Predefined id;
  int precision;
  int range;
};

using P = Predefined;
constexpr int long_precision = std::numeric_limits<long double>::digits10;
constexpr int long_range = -std::numeric_limits<long double>::min_exponent10;

// Within a class, in the order that SELECTED_REAL_KIND and SELECTED_INT_KIND prefer.
constexpr auto fortran_kinds = std::to_array<FortranKind>({
    {TypeClass::integer, P::integer1, 0, 2},
    {TypeClass::integer, P::integer2, 0, 4},
    {TypeClass::integer, P::integer4, 0, 9},
    {TypeClass::integer, P::integer8, 0, 18},
    {TypeClass::integer, P::integer16, 0, 38},
    {TypeClass::real, P::real4, 6, 37},
    {TypeClass::real, P::real8, 15, 307},
    {TypeClass::real, P::long_double, long_precision, long_range},
    {TypeClass::real, P::real16, 33, 4931},
    {TypeClass::complex, P::complex8, 6, 37},
    {TypeClass::complex, P::complex16, 15, 307},
    {TypeClass::complex, P::c_long_double_complex, long_precision, long_range},
    {TypeClass::complex, P::complex32, 33, 4931},
});

Predefined selected_kind(TypeClass type_class, int precision, int range) {
  if (precision == undefined && range == undefined) {
    fail(ErrorClass::arg,
         "Neither a precision nor a range is given. Pass at least one that is not MPI_UNDEFINED.");
  }
  for (const FortranKind& kind : fortran_kinds) {
    if (kind.type_class == type_class && precision <= kind.precision && range <= kind.range) return kind.id;
  }
  fail(ErrorClass::arg, "No Fortran kind has {}a range of {}. Ask for less.",
       precision == undefined ? "" : text("a precision of {} and ", precision),
       range == undefined ? 0 : range);
}

}  // namespace

const Datatype& f90_type(TypeClass type_class, int precision, int range) {
  static auto& made = *new std::map<std::tuple<TypeClass, int, int>, Ref<TypeMap>>;
  const Predefined id = selected_kind(type_class, precision, range);
  Ref<TypeMap>& type = made[{type_class, precision, range}];
  if (!type) {
    const bool integer = type_class == TypeClass::integer;
    const Combiner floating = type_class == TypeClass::real ? Combiner::f90_real : Combiner::f90_complex;
    type = make<TypeMap>(integer ? Combiner::f90_integer : floating,
                         Composition{.old = map_of(predefined_type(id))});
    type->recipe =
        std::make_unique<Recipe>(Recipe{integer ? std::vector{range} : std::vector{precision, range}});
    type->commit();
  }
  return *type;
}

const Datatype& type_of_size(TypeClass type_class, Bytes size) {
  if (type_class < TypeClass::integer || type_class > TypeClass::complex) {
    fail(ErrorClass::arg, "The type class is {}. Pass MPI_TYPECLASS_INTEGER, _REAL or _COMPLEX.",
         static_cast<int>(type_class));
  }
  for (const FortranKind& kind : fortran_kinds) {
    const Datatype& type = predefined_type(kind.id);
    const bool named_by_size = facts_of(kind.id).encoding != Encoding::extended;
    if (kind.type_class == type_class && named_by_size && type.size() == size) return type;
  }
  // Half precision has a datatype, but is no kind that SELECTED_REAL_KIND would give.
  if (type_class == TypeClass::real && size == 2) return predefined_type(Predefined::real2);
  if (type_class == TypeClass::complex && size == 4) return predefined_type(Predefined::complex4);
  fail(ErrorClass::arg, "No Fortran type of that class has {} bytes. Pass the result of STORAGE_SIZE over 8.",
       size);
}

const Datatype* pair_type(const Datatype& value, const Datatype& index) {
  if (!value.predefined() || !index.predefined()) return nullptr;
  for (const TypeFacts& facts : predefined_types()) {
    if (facts.value == value.basic() && facts.index == index.basic()) return &predefined_type(facts.id);
  }
  return nullptr;
}

void demand_exact_signatures() { TypeMap::sign_exactly(); }

}  // namespace belay::core
