"""The C entry points. Each converts its arguments by their kinds and calls its chapter's function."""

import re

from .header import prototype
from .table import Argument, Direction, Procedure

# The kinds of object whose handler gets a call's errors.
SUBJECTS = ("comm", "win", "file", "session")
# Those that the user must free.
OWNED = (*SUBJECTS, "datatype", "errhandler", "group", "info", "message", "op", "request")
PASSED_AS_IS = ("c_only", "strings", "callback")


def functions_in(source: str) -> set[str]:
    """The functions that a chapter declares: their names follow a type at the start of a line."""
    return set(re.findall(r"^(?:[\w\[][^(=\n]* )?(\w+)\(", source, re.MULTILINE))


def define(head: str, lines: list[str]) -> str:
    return f"{head} {{\n" + "".join(f"  {line}\n" for line in lines) + "}\n"


def is_result(argument: Argument) -> bool:
    """Whether the function returns its value, rather than filling the caller's memory itself."""
    if argument.kind.sort in ("string", "compound"):
        return argument.direction is Direction.OUT
    if argument.filled or argument.length is not None or argument.kind.sort in ("buffer", "status"):
        return False
    return argument.direction is Direction.OUT or (
        argument.direction is Direction.INOUT and argument.kind.sort != "handle"
    )


def is_given(argument: Argument) -> bool:
    return argument.direction is Direction.INOUT or not is_result(argument)


def names(argument: Argument) -> str:
    return ", ".join(parameter.name for parameter in argument.parameters)


def length_of(argument: Argument) -> list[str]:
    length = (argument.length or "").partition(",")[0]
    if not length or length.startswith("MPI_"):
        return [length] if length else []
    # A parameter that gives a string's length does not count the terminator.
    return [f"{length}_ + 1L" if argument.kind.sort == "string" else f"{length}_"]


def conversion(argument: Argument) -> str:
    values = names(argument)
    if argument.kind.sort in PASSED_AS_IS:
        return values
    if argument.length is not None:
        way = "array" if argument.length else "unsized"
    elif argument.filled:
        way = "filled"
    elif is_result(argument):
        way, values = "in", f"*{values}"
    elif argument.unchecked or (argument.kind.sort, argument.direction) == ("status", Direction.OUT):
        way = "unchecked"
    else:
        way = "inout" if (argument.kind.sort, argument.direction) == ("handle", Direction.INOUT) else "in"
    extra = length_of(argument) + ([f"{argument.within}_"] if argument.within else [])
    return f'kind::{argument.kind.name}::{way}("{argument.name}", {", ".join([values, *extra])})'


def subject(procedure: Procedure, kinds: tuple[str, ...]) -> tuple[str, str] | None:
    """The kind and the C value of the first handle that is given and of one of `kinds`."""
    for each in procedure.arguments:
        if each.kind.name in kinds and is_given(each):
            by_value = each.direction is Direction.IN
            return each.kind.name, each.name if by_value else f"{each.name} ? *{each.name} : nullptr"
    return None


def blame(procedure: Procedure) -> str:
    """The call that hands a caught error to the right handler."""
    name = f'"{procedure.c_name}"'
    if "@unhandled" in procedure.flags:
        return "code_only()"
    if "@null_file" in procedure.flags:
        return f"blame_file({name}, nullptr)"
    for argument in procedure.arguments:
        if argument.takes_errors:
            return f"blame_handler({name}, {argument.name})"
    found = subject(procedure, SUBJECTS)
    return f"blame_{found[0]}({name}, {found[1]})" if found else f"blame_nobody({name})"


def passed_arguments(procedure: Procedure, given: list[Argument]) -> list[str]:
    """An array carries its length, so the parameter that gave it is left out."""
    lengths = {length for argument in procedure.arguments for length in length_of(argument)}
    passed = [
        f"{each.name}_" if procedure.has(each) else "{}" for each in given if f"{each.name}_" not in lengths
    ]
    if procedure.timing:
        passed.append(f"Form::{procedure.timing}")
    if "@width" in procedure.flags:
        passed.append("Width::large" if procedure.large else "Width::normal")
    return passed


def steps(procedure: Procedure, function: str) -> list[str]:
    given = [each for each in procedure.arguments if is_given(each) and each.kind.c_types != ("...",)]
    results = [each for each in procedure.arguments if is_result(each)]
    written = [each for each in results if procedure.has(each)]
    # Whatever others are checked against comes first, and a bad subject is the first error of all.
    ordered = sorted(given, key=lambda each: (each.kind.name not in SUBJECTS, each.length is not None))
    # No collective takes a hint, so the info of a persistent one is only checked.
    used = [each for each in given if not (procedure.timing and each.kind.name == "hints")]
    converted = [
        f"auto&& {each.name}_ = {conversion(each)};" if each in used else f"{conversion(each)};"
        for each in ordered
        if procedure.has(each)
    ]
    required = [f'kind::{each.kind.name}::out("{each.name}", {names(each)});' for each in written]
    early = sum(each.kind.name in SUBJECTS for each in given)

    call = f"belay::abi::{function}({', '.join(passed_arguments(procedure, used))});"
    targets = ", ".join(f"new_{each.name}" for each in results)
    if results:
        call = f"auto&& {targets if len(results) == 1 else f'[{targets}]'} = {call}"
    stores = [
        f"store<kind::{each.kind.name}>(std::move(new_{each.name}), "
        f"{', '.join([names(each), *length_of(each)])});"
        for each in written
    ]
    return [*converted[:early], *required, *converted[early:], call, *stores]


def notes(procedure: Procedure, direction: Direction) -> list[str]:
    """What --check notes of the handles that a call may free, or has made."""
    name = f'"{procedure.c_name}"'
    return [
        f"note_given({name}, {each.name}, {each.length or 1}, kind::{each.kind.name}::live);"
        if direction is Direction.INOUT
        else f"note_made({name}, handle_of(*{each.name}), kind::{each.kind.name}::live);"
        for each in procedure.arguments
        if each.kind.name in OWNED
        and each.direction is direction
        and (is_result(each) or direction is Direction.INOUT)
    ]


def checked_form(procedure: Procedure) -> str:
    """What an entry point does under --check, if its function has a namesake in abi/checked."""
    lines = [
        *notes(procedure, Direction.INOUT),
        *steps(procedure, f"checked::{procedure.name.lower()}"),
        *notes(procedure, Direction.OUT),
        "return MPI_SUCCESS;",
    ]
    return define(f"[[gnu::cold, gnu::noinline]] static {prototype(procedure, 'checked_')}", lines)


def attempt(procedure: Procedure, has_checked_form: bool) -> list[str]:
    """Entering tells whether --check is on, so asking that at once takes no further branch."""
    enter = "runtime_checks()" if "@anytime" in procedure.flags else "call.require_engine()"
    work = steps(procedure, procedure.function)
    if has_checked_form:
        values = ", ".join(each.name for each in procedure.parameters)
        return [f"if ({enter}) [[unlikely]] return checked_{procedure.c_name}({values});", *work]
    given, made = (" ".join(notes(procedure, each)) for each in (Direction.INOUT, Direction.OUT))
    return [
        f"if ({enter}) [[unlikely]] {{ {given} }}",
        *work,
        *([f"if (runtime_checks()) [[unlikely]] {{ {made} }}"] if made else []),
    ]


def refusal(procedure: Procedure) -> str:
    if procedure.returns:
        return "return {};"
    if "@unhandled" in procedure.flags:
        return "return MPI_ERR_UNSUPPORTED_OPERATION;"
    _, comm = subject(procedure, ("comm",)) or ("", "nullptr")
    return f'return unsupported("{procedure.c_name}", {comm});'


def body(procedure: Procedure, has_checked_form: bool = False) -> list[str]:
    if procedure.returns:
        values = ", ".join(each.name for each in procedure.parameters)
        return [
            f"return static_cast<{procedure.returns.c_types[0]}>(belay::abi::{procedure.function}({values}));"
        ]
    return [
        f'const Call call("{procedure.c_name}");',
        "try {",
        *(f"  {line}" for line in [*attempt(procedure, has_checked_form), "return MPI_SUCCESS;"]),
        "} catch (...) {",
        f"  return {blame(procedure)};",
        "}",
    ]


def entry(procedure: Procedure, implemented: bool, has_checked_form: bool) -> str:
    statements = body(procedure, has_checked_form) if implemented else [refusal(procedure)]
    alias = f'[[gnu::weak, gnu::alias("P{procedure.c_name}")]] {prototype(procedure, "")};'
    before = checked_form(procedure) if has_checked_form else ""
    return f"{before}{define(prototype(procedure, 'P'), statements)}{alias}\n"


def integer_prototype(procedure: Procedure) -> str:
    return prototype(procedure, "integer_").replace("MPI_Request* request", "int* integer")


def integer_form(procedure: Procedure, has_checked_form: bool) -> str:
    """For the Fortran shim: the same, but it gives the integer of its request, which saves a second call."""
    call, *rest = body(procedure, has_checked_form)
    # They come after the call's guard, so that the integer is made under the lock.
    result = ["MPI_Request made = nullptr, *request = &made;", "const IntegerOf result{made, integer};"]
    return define(integer_prototype(procedure), [call, *result, *rest])


def entries(chapter: str, procedures: list[Procedure], functions: set[str], checked: set[str]) -> str:
    forms = [
        integer_form(each, each.name.lower() in checked) for each in procedures if "@integer" in each.flags
    ]
    return (
        "// Generated from abi/table.\n#include <mpi.h>\n#include <tuple>\n#include <utility>\n"
        "import belay.abi;\n"
        + (f"import belay.abi.{chapter};\n" if functions else "")
        + (f"import belay.abi.checked.{chapter};\n" if checked else "")
        + ("import belay.abi.handles;\n" if forms else "")
        + 'using namespace belay::abi;\n\nextern "C" {\n\n'
        + "\n".join(
            entry(each, each.function in functions, each.name.lower() in checked) for each in procedures
        )
        + "\n}\n"
        + "".join(f"\nnamespace belay::fortran {{\n{form}}}\n" for form in forms)
    )
