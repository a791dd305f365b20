"""The entry points that libmpi_abi has for the Fortran shim alone, in namespace belay::fortran."""

from dataclasses import replace

from .entries import SUBJECTS, body, define, subject
from .fortran import has_sort, needs_twin
from .header import prototype
from .table import Argument, Kind, Procedure, TableError

BY_ADDRESS = Kind("buffer", "buffer", ("void",))


def by_address(argument: Argument) -> Argument:
    if not argument.kind.name.endswith("attribute"):
        return argument
    return replace(argument, kind=BY_ADDRESS, parameters=(replace(argument.parameters[0], kind=BY_ADDRESS),))


def twins_of(ready: list[Procedure], functions: set[str]) -> list[Procedure]:
    """A twin for each implemented procedure that needs one."""
    wanted = [each for each in ready if needs_twin(each)]
    for each in wanted:
        if each.name.lower() not in functions:
            raise TableError(f"{each.name} needs a function in abi/fortran/twins.cpp")
    for each in ready:
        if has_sort(each, "strings"):
            raise TableError(f"{each.name} takes arrays of strings, which the Fortran shim does not convert")
    return [
        replace(each, function=f"twin::{each.name.lower()}", arguments=tuple(map(by_address, each.arguments)))
        for each in wanted
    ]


def twin_prototype(twin: Procedure) -> str:
    return prototype(twin, "twin_")


def blames(ready: list[Procedure]) -> dict[str, str]:
    """For the shim's own errors: the prototype and the call that reach each kind of handler."""
    kinds = {found[0] for each in ready if (found := subject(each, SUBJECTS)) and has_sort(each, "buffer")}
    return {"int blame(const char* name, const void* /*subject*/ = nullptr)": "blame_nobody(name)"} | {
        f"int blame(const char* name, MPI_{kind.title()} subject)": f"blame_{kind}(name, subject)"
        for kind in sorted(kinds)
    }


def twin_entries(twins: list[Procedure], ready: list[Procedure]) -> str:
    definitions = [(twin_prototype(each), body(each)) for each in twins]
    definitions += [(head, [f"return {call};"]) for head, call in blames(ready).items()]
    return (
        "// Generated from abi/table.\n#include <mpi.h>\n#include <utility>\n"
        "import belay.abi.fortran.twins;\nusing namespace belay::abi;\n\nnamespace belay::fortran {\n\n"
        + "".join(define(head, lines) + "\n" for head, lines in definitions)
        + "}\n"
    )
