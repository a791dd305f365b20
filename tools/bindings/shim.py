"""libmpifort_abi: each procedure converts its arguments with abi/fortran/arguments.hpp and calls C."""

from .entries import SUBJECTS, define, integer_prototype
from .fortran import EXTRAS, PREDEFINED, SIZEOF, has_ierror, has_sort, parameters, specific_names
from .header import c_type
from .table import Argument, Direction, Parameter, Procedure
from .twins import blames, twin_prototype

# What becomes of an array section with gaps in mpi_f08, where a buffer has no count and datatype of its own.
# Any other such procedure keeps the address, and refuses the section.
COPIED = ("Reduce_local", "Pack", "Pack_external", "Unpack", "Unpack_external")
FIRST_ELEMENT = ("Get_address", "Fetch_and_op", "Compare_and_swap", "_end")


def declaration(parameter: Parameter, large: bool, f08: bool) -> str:
    sort, base = parameter.kind.sort, c_type(parameter, large)
    special = {"buffer": "Descriptor*" if f08 else "void*", "handle": "int*", "callback": base}
    return f"{special.get(sort, base + '*')} {parameter.name}"


def types_read(procedure: Procedure, name: str, f08: bool) -> str:
    """The length of an array of datatypes in a w collective."""
    sending = name == "sendtypes"
    neighbours = "destinations" if sending else "sources"
    partners = neighbours if "neighbor" in procedure.name.lower() else "peers"
    count = f"count_of(Partners::{partners}, handle<MPI_Comm>(*comm))"
    return f"address_of(sendbuf{'->base' if f08 else ''}) == MPI_IN_PLACE ? 0 : {count}" if sending else count


def text_variable(procedure: Procedure, argument: Argument, each: Parameter) -> str:
    if each.direction is Direction.IN:
        trim = "both_ends" if procedure.name.startswith("Info_") else "end"
        return f"Text {each.name}_({each.name}, {each.name}_length, Trim::{trim});"
    longest = argument.length or argument.name
    return f"TextVariable {each.name}_({each.name}, {each.name}_length, {value_of(longest)});"


def value_of(length: str) -> str:
    return length if length.startswith("MPI_") else f"*{length}"


def variable(procedure: Procedure, argument: Argument, each: Parameter, f08: bool) -> str | None:
    """The object that stands in for a parameter during the call, if it needs one."""
    name, sort, base = each.name, each.kind.sort, c_type(each, procedure.large)
    if sort == "handle" and each.length is not None:
        length = value_of(each.length) if each.length else types_read(procedure, name, f08)
        return f"HandleArray<{base}, Use::{each.direction.name.lower()}> {name}_({name}, {length});"
    if sort == "handle" and each.direction is not Direction.IN and "@integer" not in procedure.flags:
        given = f"handle<{base}>(*{name})" if each.direction is Direction.INOUT else "nullptr"
        return f"{base} {name}_value = {given}; HandleVariable {name}_({name}, {name}_value);"
    if sort == "index":
        return f"Indices {name}_({name}, {value_of(each.length) if each.length else 1});"
    if sort == "string":
        return text_variable(procedure, argument, each)
    if argument.kind.name == "text_room":
        return f"Room {name}_({name});"
    if name == "buffer_addr":
        return f"Detached {name}_({name if f08 else 'nullptr'});"
    return None


def is_staged(procedure: Procedure) -> bool:
    return bool(procedure.timing) or procedure.name in COPIED


def section(procedure: Procedure, name: str) -> str:
    if is_staged(procedure):
        return f"staging(*{name})"
    if procedure.name.endswith(FIRST_ELEMENT):
        return f"address_of({name}->base)"
    return f'contiguous("{name}", *{name})'


def value(procedure: Procedure, each: Parameter, f08: bool) -> str:
    """What C is passed for a parameter that needs no object."""
    name, sort, base = each.name, each.kind.sort, c_type(each, procedure.large)
    if sort in ("c_only", "strings"):
        return "{}"
    if sort == "buffer":
        return section(procedure, name) if f08 else f"address_of({name})"
    if sort == "handle" and each.direction is Direction.IN:
        return f"handle<{base}>(*{name})"
    if sort in ("status", "weight") or (each.length == "" and each.direction is Direction.OUT):
        return f"address_of({name})"
    if each.length and "," in each.length:
        return f"reinterpret_cast<{base}(*)[{each.length.partition(',')[2]}]>({name})"
    by_value = each.direction is Direction.IN and each.length is None and sort not in ("pointer", "callback")
    return f"*{name}" if by_value else name


def conversions(procedure: Procedure, f08: bool) -> tuple[list[str], list[str]]:
    """The objects that live for the call, and its arguments."""
    objects = ["Staging staging;"] if f08 and is_staged(procedure) and has_sort(procedure, "buffer") else []
    values = []
    for argument in filter(procedure.has, procedure.arguments):
        if f08 and not is_staged(procedure) and argument.kind.name in ("data", "room", "both"):
            name, count, datatype = (each.name for each in argument.parameters)
            objects.append(f'const Described {name}_("{name}", *{name}, *{count}, *{datatype});')
            values += [f"{name}_.address", f"{name}_.count", f"{name}_.type"]
            continue
        for each in argument.parameters:
            if stand_in := variable(procedure, argument, each, f08):
                objects.append(stand_in)
                values.append(f"{each.name}_")
            elif each.kind.name != "varargs":
                values.append(value(procedure, each, f08))
    return objects, values


def blame(procedure: Procedure) -> str:
    given = [each for each in procedure.parameters if each.direction is Direction.IN]
    subjects = [value(procedure, each, f08=False) for each in given if each.kind.name in SUBJECTS]
    return "blame(" + ", ".join([f'"{procedure.c_name}"', *subjects[:1]]) + ")"


def body(procedure: Procedure, callee: str, f08: bool) -> list[str]:
    objects, values = conversions(procedure, f08)
    call = f"{callee}({', '.join(values)})"
    if not has_ierror(procedure):
        return [f"return {call};" if procedure.returns else f"{call};"]
    lines = [*objects, f"report(ierror, {call});"]
    if "Staging staging;" in objects and "request_" in values:
        lines.append("staging.follow(request_);")
    may_throw = any("HandleVariable" not in each for each in objects) or "contiguous(" in call
    return (
        ["try {", *lines, f"}} catch (...) {{ report(ierror, {blame(procedure)}); }}"] if may_throw else lines
    )


def definition(procedure: Procedure, name: str, f08: bool, lines: list[str]) -> str:
    given = parameters(procedure)
    heads = [declaration(each, procedure.large, f08) for each in given]
    heads += ["int* ierror"] if has_ierror(procedure) else []
    heads += [f"std::size_t {each.name}_length" for each in given if each.kind.sort == "string"]
    result = procedure.returns.c_types[0] if procedure.returns else "void"
    return define(f"{result} {name}({', '.join(heads)})", lines)


def short_cut(procedure: Procedure, plain: str, general: str) -> list[str]:
    """Contiguous buffers need only their addresses, as in the other interfaces."""
    given = parameters(procedure)
    buffers = [each.name for each in given if each.kind.sort == "buffer"]
    names = [each.name for each in given] + (["ierror"] if has_ierror(procedure) else [])
    names += [f"{each.name}_length" for each in given if each.kind.sort == "string"]
    addresses = [f"{name}->base" if name in buffers else name for name in names]
    condition = " && ".join(f"{name}->contiguous()" for name in buffers)
    return [
        f"if ({condition}) [[likely]] {{ [[clang::always_inline]] return {plain}({', '.join(addresses)}); }}",
        f"return {general}({', '.join(names)});",
    ]


def aliases(function: str, name: str, prefixes: tuple[str, ...] = ("", "P")) -> str:
    """A name in each compiler's spelling. It is weak, so that a profiler can replace it."""
    lines = []
    for prefix in prefixes:
        lower = f"{prefix}{name}".lower()
        spellings = ", ".join([lower, f"{lower}_", f"{lower}__", lower.upper()])
        weak = "" if prefix else "gnu::weak, "
        lines.append(f'[[{weak}gnu::alias("{function}")]] decltype({function}) {spellings};\n')
    return "".join(lines)


def forms(procedure: Procedure, callee: str) -> str:
    """The two interfaces pass all but buffers alike, so most procedures have one function for both."""
    plain = f"shim_{procedure.c_name}"
    text = definition(procedure, plain, False, body(procedure, callee, False))
    modern = f"{plain}_f08"
    if has_sort(procedure, "buffer"):
        general = f"{plain}_sections"
        text += "[[gnu::cold, gnu::noinline]] "
        text += definition(procedure, general, True, body(procedure, callee, True))
        text += definition(procedure, modern, True, short_cut(procedure, plain, general))
    elif any(each.name == "buffer_addr" for each in procedure.parameters):
        text += definition(procedure, modern, True, body(procedure, callee, True))
    else:
        modern = plain
    text += "".join(aliases(plain, name) for name in specific_names(procedure, f08=False))
    return text + "".join(aliases(modern, name) for name in specific_names(procedure, f08=True))


def shim(procedures: list[Procedure], twins: list[Procedure], ready: list[Procedure]) -> str:
    direct = [each for each in procedures if "@integer" in each.flags]
    prefixes = {each.c_name: "twin_" for each in twins} | {each.c_name: "integer_" for each in direct}
    parts = [forms(each, prefixes.get(each.c_name, "P") + each.c_name) for each in procedures]
    heads = [*map(twin_prototype, twins), *map(integer_prototype, direct), *blames(ready)]
    for each in EXTRAS:
        parts += [aliases(each.function, name) for f08 in (False, True) for name in specific_names(each, f08)]
    parts += [aliases(callback.body, name, ("",)) for name, callback in PREDEFINED.items()]
    parts += [
        f"void size_is_{size}(void* x, int* size, int* ierror) {{ *size = {size}; *ierror = 0; }}"
        for size in sorted({size for _, size in SIZEOF.values()})
    ]
    parts += [aliases(f"size_is_{size}", name, ("",)) for name, (_, size) in SIZEOF.items()]
    return (
        '// Generated from abi/table.\n#include "extras.hpp"\n\n'
        + "// mpi.h has these as constants.\n"
        + "".join(f"#undef {name}\n" for name in PREDEFINED)
        + "\nnamespace belay::fortran {\n\n"
        + "".join(f"{head};\n" for head in heads)
        + '\nextern "C" {\n\n'
        + "\n".join(parts)
        + "\n}\n}\n"
    )
