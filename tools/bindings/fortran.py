"""What the Fortran shim and declarations agree on: which procedures there are, and their names."""

from dataclasses import dataclass

from .header import c_type
from .table import Argument, Direction, Kind, Parameter, Procedure, Table

INTEGER_BYTES = {"int": 4, "MPI_Aint": 8, "MPI_Count": 8, "MPI_Offset": 8}
# MPI 2 deprecated them, so mpi_f08 never had them.
NOT_IN_F08 = ("Attr_delete", "Attr_get", "Attr_put", "Keyval_create", "Keyval_free")


@dataclass(frozen=True)
class Predefined:
    """A callback that MPI provides."""

    body: str  # in abi/fortran/extras.hpp
    interface: str | None  # in mpi_f08


PREDEFINED = {
    f"MPI_{owner.upper()}_{name}": Predefined(name.lower(), f"MPI_{owner}_{role}_attr_function")
    for owner in ("Comm", "Type", "Win")
    for name, role in (("NULL_COPY_FN", "copy"), ("DUP_FN", "copy"), ("NULL_DELETE_FN", "delete"))
} | {
    "MPI_NULL_COPY_FN": Predefined("null_copy_fn", None),
    "MPI_DUP_FN": Predefined("old_dup_fn", None),
    "MPI_NULL_DELETE_FN": Predefined("null_delete_fn", None),
    "MPI_CONVERSION_FN_NULL": Predefined("nothing", "MPI_Datarep_conversion_function"),
    "MPI_CONVERSION_FN_NULL_C": Predefined("nothing", "MPI_Datarep_conversion_function_c"),
}


def only_in_fortran(name: str, body: str, *parameters: tuple[str, str, str, Direction]) -> Procedure:
    """Each parameter has a name, a sort, a C type and a direction."""
    each = [Parameter(word, Kind(sort, sort, (c,)), way, None) for word, sort, c, way in parameters]
    arguments = tuple(Argument(one.kind, (one,), one.direction) for one in each)
    return Procedure(name, body, arguments, frozenset(), None)


OLD_STATUS = "f_status", "old_status", "MPI_Status"
NEW_STATUS = "f08_status", "f08_status", "MPI_Status"
# Their functions are in abi/fortran/extras.hpp.
EXTRAS = (
    only_in_fortran("F_sync_reg", "nothing", ("buf", "buffer", "void", Direction.INOUT)),
    only_in_fortran(
        "Sizeof",
        "size_of",
        ("x", "anything", "void", Direction.IN),
        ("size", "integer", "int", Direction.OUT),
    ),
    only_in_fortran("Status_f2f08", "copy_status", (*OLD_STATUS, Direction.IN), (*NEW_STATUS, Direction.OUT)),
    only_in_fortran("Status_f082f", "copy_status", (*NEW_STATUS, Direction.IN), (*OLD_STATUS, Direction.OUT)),
)

# mpif.h is Fortran 95, where MPI_SIZEOF needs a specific name for each type and rank: its x, and its size.
SIZEOF = {
    f"MPI_SIZEOF_{name[0]}{kind}_{rank}": (f"{name}({kind}) X{f'({shape})' if rank else ''}", kind * parts)
    for name, kinds, parts in (("INTEGER", (1, 2, 4, 8), 1), ("REAL", (4, 8), 1), ("COMPLEX", (4, 8), 2))
    for kind in kinds
    for rank in range(8)
    for shape in [",".join(["1"] * (rank - 1) + ["*"])]
}


def parameters(procedure: Procedure) -> list[Parameter]:
    return [each for each in procedure.parameters if each.kind.sort != "c_only"]


def has_ierror(procedure: Procedure) -> bool:
    return not procedure.returns and procedure.name not in ("Pcontrol", "F_sync_reg")


def has_sort(procedure: Procedure, sort: str) -> bool:
    return any(each.kind.sort == sort for each in procedure.parameters)


def overloads(procedure: Procedure) -> bool:
    """Whether a generic name can tell this large form from the normal one."""
    types = (each.kind.c_types for each in procedure.parameters if each.kind.sort == "integer")
    return any(INTEGER_BYTES[each[0]] != INTEGER_BYTES[each[-1]] for each in types)


def in_c_only(procedure: Procedure) -> bool:
    if procedure.name.startswith("T_") or procedure.name.endswith(("_toint", "_fromint")):
        return True
    return procedure.large and not overloads(procedure) and not has_sort(procedure, "callback")


def procedures(table: Table) -> list[Procedure]:
    return [each for each in table.procedures if not in_c_only(each)]


def generic_name(procedure: Procedure) -> str:
    return f"MPI_{procedure.name}" if overloads(procedure) else procedure.c_name


def specific_names(procedure: Procedure, f08: bool) -> list[str]:
    """The standard's linker names, before the compiler has spelt them."""
    name = procedure.c_name
    if f08:
        suffix = "_f08ts" if has_sort(procedure, "buffer") else "_f08"
        return [] if procedure.name in NOT_IN_F08 else [name + suffix]
    if procedure.large:
        return []
    return [name, f"{name}_cptr"] if any(each.name == "baseptr" for each in procedure.parameters) else [name]


def needs_twin(procedure: Procedure) -> bool:
    """Whether Fortran means something else by it than C does. See abi/fortran/twins.cpp."""
    attributes = any(each.kind.name.endswith("attribute") for each in procedure.parameters)
    return not in_c_only(procedure) and (attributes or has_sort(procedure, "callback"))


def handle_types(table: Table) -> list[str]:
    used = (each for procedure in procedures(table) for each in procedure.parameters)
    return sorted({c_type(each, large=False) for each in used if each.kind.sort == "handle"})
