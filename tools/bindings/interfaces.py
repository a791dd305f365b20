"""Fortran's spelling of the table: mpif.h, and the modules mpi and mpi_f08."""

from itertools import groupby
from string import Template

from .fortran import (
    EXTRAS,
    INTEGER_BYTES,
    PREDEFINED,
    SIZEOF,
    generic_name,
    handle_types,
    has_ierror,
    parameters,
    procedures,
    specific_names,
)
from .header import c_type
from .table import Constant, Direction, Parameter, Procedure, Table

AINT = "integer(MPI_ADDRESS_KIND)"
C_PTR = "type(c_ptr)"
NUMBERS = {
    "int": "integer",
    "double": "double precision",
    "MPI_Aint": AINT,
    "MPI_Count": "integer(MPI_COUNT_KIND)",
    "MPI_Offset": "integer(MPI_OFFSET_KIND)",
}
INTENTS = {Direction.IN: ", intent(in)", Direction.OUT: ", intent(out)", Direction.INOUT: ", intent(inout)"}
OWN_CONSTANTS = {
    "MPI_INTEGER_KIND": INTEGER_BYTES["int"],
    "MPI_ADDRESS_KIND": INTEGER_BYTES["MPI_Aint"],
    "MPI_COUNT_KIND": INTEGER_BYTES["MPI_Count"],
    "MPI_OFFSET_KIND": INTEGER_BYTES["MPI_Offset"],
}
# Fortran drops the F, and counts from 1.
STATUS_CONSTANTS = {"MPI_F_STATUS_SIZE": 0, "MPI_F_SOURCE": 1, "MPI_F_TAG": 1, "MPI_F_ERROR": 1}
FEATURES = ("MPI_SUBARRAYS_SUPPORTED", "MPI_ASYNC_PROTECTS_NONBLOCKING")

Named = tuple[str, str, str]  # a type, a name and a value


def number(constant: Constant) -> Named:
    name, value = constant.name, constant.value
    if name in STATUS_CONSTANTS:
        name, value = name.replace("_F_", "_"), value + STATUS_CONSTANTS[name]
    elif name.startswith("MPI_MAX_"):
        value -= 1  # C counts the terminator
    return NUMBERS[constant.c_type], name, str(value)


def numbers(table: Table) -> list[Named]:
    shared = (
        each for each in table.constants if each.c_type in NUMBERS and not each.name.startswith("MPI_T_")
    )
    return [("integer", name, str(value)) for name, value in OWN_CONSTANTS.items()] + list(
        map(number, shared)
    )


def differing_constants(table: Table, f08: bool) -> list[Named]:
    types = handle_types(table)
    return [("logical", name, ".true." if f08 else ".false.") for name in FEATURES] + [
        (f"type({each.c_type})", each.name, f"{each.c_type}({each.value})")
        if f08
        else ("integer", each.name, str(each.value))
        for each in table.constants
        if each.c_type in types
    ]


def constants(named: list[Named]) -> str:
    return "\n".join(f"  {kind}, parameter :: {name} = {value}" for kind, name, value in named)


def routine(name: str, dummies: list[tuple[str, str]], result: str = "") -> str:
    """An interface body. Each dummy argument has a type with its attributes, and a name with its shape."""
    names = [each.partition("(")[0] for _, each in dummies]
    lines = (
        ["use, intrinsic :: iso_c_binding, only: c_ptr"] if any(C_PTR in each for each, _ in dummies) else []
    )
    lines += ["import", *(f"{kind} :: {each}" for kind, each in dummies)]
    unchecked = (
        each for (kind, _), each in zip(dummies, names, strict=True) if "type(*), dimension(*)" in kind
    )
    lines += [f"!GCC$ ATTRIBUTES NO_ARG_CHECK :: {each}" for each in unchecked]
    word = "function" if result else "subroutine"
    head = f"{result} {word} {name}({', '.join(names)})".strip()
    return f"    {head}\n" + "".join(f"      {line}\n" for line in lines) + f"    end {word}\n"


def type_of(each: Parameter, large: bool, f08: bool) -> str:
    base = c_type(each, large)
    if each.kind.sort == "callback":
        return f"procedure({base.removesuffix('*')})" if f08 else "external"
    if each.kind.sort in ("handle", "status", "f08_status"):
        return f"type({base})" if f08 or each.kind.sort == "f08_status" else "integer"
    if each.kind.sort == "pointer":
        return {"old_attribute": "integer", "address": C_PTR if f08 else AINT}.get(each.kind.name, AINT)
    others = {
        "logical": "logical",
        "string": "character(*)",
        "strings": "character(*)",
        "old_status": "integer",
    }
    return others.get(each.kind.sort) or NUMBERS[base]


def shape_of(each: Parameter, f08: bool) -> str:
    axes = [] if each.length is None else [*each.length.split(",")[1:], "*"]
    if each.kind.sort == "old_status" or (each.kind.sort == "status" and not f08):
        axes.insert(0, "MPI_STATUS_SIZE")
    axes = {"strings": ["*"], "string_lists": ["count", "*"]}.get(each.kind.name, axes)
    return f"({', '.join(axes)})" if axes else ""


def dummy(procedure: Procedure, each: Parameter, specific: str, f08: bool) -> tuple[str, str]:
    """TARGET tells gfortran that a later call, such as MPI_Wait, may reach the actual argument."""
    sort, given = each.kind.sort, each.direction is Direction.IN
    if sort == "anything":
        return "type(*), dimension(..)", each.name
    if sort == "buffer" and f08:
        return f"type(*), dimension(..), target, asynchronous{', intent(in)' if given else ''}", each.name
    if sort == "buffer" or (each.name == "buffer_addr" and not f08):
        return "type(*), dimension(*), target", each.name
    kind = (
        C_PTR
        if each.name == "baseptr" and specific.endswith("_cptr")
        else type_of(each, procedure.large, f08)
    )
    # An output that may be a sentinel has no intent, since the compiler would take it to be overwritten.
    may_be_sentinel = not given and (sort == "status" or each.length == "")
    if f08 and sort != "callback" and not may_be_sentinel:
        kind += INTENTS[each.direction]
    if each.name == "extra_state" or each.length == "":
        kind += ", target"
    return kind, each.name + shape_of(each, f08)


def interface_body(procedure: Procedure, specific: str, f08: bool) -> str:
    dummies = [dummy(procedure, each, specific, f08) for each in parameters(procedure)]
    if has_ierror(procedure):
        dummies.append(("integer, optional, intent(out)" if f08 else "integer", "ierror"))
    return routine(specific, dummies, NUMBERS[procedure.returns.c_types[0]] if procedure.returns else "")


def interfaces(table: Table, f08: bool) -> str:
    blocks = []
    for generic, group in groupby([*procedures(table), *EXTRAS], key=generic_name):
        specifics = [(each, name) for each in group for name in specific_names(each, f08)]
        for prefix in ("", "P") if specifics else ():
            bodies = "".join(interface_body(each, prefix + name, f08) for each, name in specifics)
            name = f" {prefix}{generic}" if f08 or len(specifics) > 1 else ""
            blocks.append(f"  interface{name}\n{bodies}  end interface")
    return "\n".join(blocks)


def callbacks() -> str:
    """mpi_f08's abstract interfaces."""
    state, ierror, datatype = (AINT, "extra_state"), ("integer", "ierror"), ("type(MPI_Datatype)", "datatype")
    found = {
        "Grequest_query_function": [state, ("type(MPI_Status)", "status"), ierror],
        "Grequest_free_function": [state, ierror],
        "Grequest_cancel_function": [state, ("logical", "complete"), ierror],
        "Datarep_extent_function": [datatype, (AINT, "extent"), state, ierror],
    }
    for owner in ("Comm", "File", "Session", "Win"):
        found[f"{owner}_errhandler_function"] = [
            (f"type(MPI_{owner})", owner.lower()),
            ("integer", "error_code"),
        ]
    for owner, handle in (("Comm", "Comm"), ("Type", "Datatype"), ("Win", "Win")):
        kind, key = f"type(MPI_{handle})", ("integer", f"{owner.lower()}_keyval")
        values = (AINT, "attribute_val_in"), (AINT, "attribute_val_out"), ("logical", "flag")
        found[f"{owner}_copy_attr_function"] = [(kind, f"old{owner.lower()}"), key, state, *values, ierror]
        found[f"{owner}_delete_attr_function"] = [
            (kind, handle.lower()),
            key,
            (AINT, "attribute_val"),
            state,
            ierror,
        ]
    for suffix, count in (("", "integer"), ("_c", NUMBERS["MPI_Count"])):
        pointer, position = f"{C_PTR}, value", (NUMBERS["MPI_Offset"], "position")
        found[f"User_function{suffix}"] = [
            (pointer, "invec"),
            (pointer, "inoutvec"),
            (count, "len"),
            datatype,
        ]
        data = (pointer, "userbuf"), datatype, (count, "count"), (pointer, "filebuf")
        found[f"Datarep_conversion_function{suffix}"] = [*data, position, state, ierror]
    return "".join(routine(f"MPI_{name}", dummies) for name, dummies in found.items())


def handle_type(name: str) -> str:
    operators = "".join(
        f"  interface operator({sign})\n    module procedure {name}_{word}\n  end interface\n"
        f"  private :: {name}_{word}\n"
        for sign, word in (("==", "eq"), ("/=", "ne"))
    )
    return f"  type, bind(C) :: {name}\n    integer :: MPI_VAL\n  end type\n{operators}"


def comparison(name: str, word: str) -> str:
    return (
        f"  elemental logical function {name}_{word}(a, b)\n    type({name}), intent(in) :: a, b\n"
        f"    {name}_{word} = a%MPI_VAL .{word}. b%MPI_VAL\n  end function\n"
    )


def modules(table: Table, template: str) -> str:
    types = handle_types(table)
    return Template(template).substitute(
        constants=constants(numbers(table)),
        handle_types="\n".join(map(handle_type, types)),
        comparisons="\n".join(comparison(name, word) for name in types for word in ("eq", "ne")),
        mpi_constants=constants(differing_constants(table, f08=False)),
        mpi_externals="\n".join(f"  external :: {name}" for name in PREDEFINED),
        mpi_interfaces=interfaces(table, f08=False),
        f08_constants=constants(differing_constants(table, f08=True)),
        callbacks=callbacks(),
        f08_externals="\n".join(
            f"  procedure({each.interface}) :: {name}" for name, each in PREDEFINED.items() if each.interface
        ),
        f08_interfaces=interfaces(table, f08=True),
    )


def include_file(table: Table, template: str) -> str:
    """No statement is continued, and each lies within columns 7 to 72, so that both forms can read it."""
    named = numbers(table) + differing_constants(table, f08=False)
    externals = [f"external {name}" for name in PREDEFINED]
    for each in procedures(table):
        if each.returns:
            names = f"{each.c_name}, P{each.c_name}"
            externals += [f"{NUMBERS[each.returns.c_types[0]]} {names}", f"external {names}"]
    return Template(template).substitute(
        constants="\n".join(
            f"      {kind} {name}\n      parameter ({name}={value})".upper() for kind, name, value in named
        ),
        externals="\n".join(f"      {line}".upper() for line in externals),
        sizeof="\n".join(
            f"      {line}"
            for name, (x, _) in SIZEOF.items()
            for line in (f"SUBROUTINE {name}(X, SIZE, IERROR)", x, "INTEGER SIZE, IERROR", "END SUBROUTINE")
        ),
    )
