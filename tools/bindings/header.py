"""C's spelling of the table: prototypes, and mpi.h."""

from string import Template

from .table import Constant, Direction, Parameter, Procedure, Table

ENUMERATIONS = ("MPI_T_cb_safety", "MPI_T_source_order")

# The datatypes that stand for one C type, which a compiler can compare with a buffer's.
C_TYPES = {
    "MPI_CHAR": "char",
    "MPI_SIGNED_CHAR": "signed char",
    "MPI_UNSIGNED": "unsigned",
    "MPI_LONG_DOUBLE": "long double",
    "MPI_AINT": "MPI_Aint",
    "MPI_COUNT": "MPI_Count",
    "MPI_OFFSET": "MPI_Offset",
} | {
    f"MPI_{name.upper().replace(' ', '_')}": name
    for name in (
        *("int", "float", "double", "unsigned char"),
        *(sign + size for sign in ("", "unsigned ") for size in ("short", "long", "long long")),
        *(f"{sign}int{bits}_t" for sign in ("", "u") for bits in (8, 16, 32, 64)),
    )
}


def c_type(parameter: Parameter, large: bool) -> str:
    return parameter.kind.c_types[-1 if large else 0]


def declaration(parameter: Parameter, large: bool) -> str:
    base, name, sort = c_type(parameter, large), parameter.name, parameter.kind.sort
    const = "const " if parameter.direction is Direction.IN else ""
    if base == "...":
        return base
    if parameter.length is not None:
        _, _, columns = parameter.length.partition(",")
        return f"{base} {name}[][{columns}]" if columns else f"{const}{base} {name}[]"
    if sort in ("buffer", "status", "string"):
        return f"{const}{base}* {name}"
    # The standard declares a pointer to a pointer as void*, to spare its callers a cast.
    return f"{base} {name}" if const or sort == "pointer" else f"{base}* {name}"


def prototype(procedure: Procedure, prefix: str) -> str:
    result = procedure.returns.c_types[0] if procedure.returns else "int"
    parameters = ", ".join(declaration(each, procedure.large) for each in procedure.parameters)
    return f"{result} {prefix}{procedure.c_name}({parameters or 'void'})"


def typed_buffers(procedure: Procedure) -> str:
    """Attributes that tie each buffer to the datatype that describes it."""
    alone = {each.name: each.parameters[0] for each in procedure.arguments if each.length is None}
    position = {each.name: index for index, each in enumerate(procedure.parameters, 1)}
    attributes = ""
    for argument in procedure.arguments:
        first, last = argument.parameters[0], argument.parameters[-1]
        datatype = last if last is not first else alone.get(f"{first.name[:4]}type") or alone.get("datatype")
        if first.kind.sort == "buffer" and datatype and datatype.kind.name == "datatype":
            attributes += f" BELAY_TYPED({position[first.name]}, {position[datatype.name]})"
    return attributes


def type_tag(constant: Constant) -> str:
    return f"BELAY_TYPE({constant.name.lower()}, {C_TYPES[constant.name]}, {constant.value});"


def definition(constant: Constant) -> str:
    if constant.c_type != "int":
        return f"#define {constant.name} (({constant.c_type}){constant.value})"
    return f"#define {constant.name} {constant.value if constant.value >= 0 else f'({constant.value})'}"


def enumeration(name: str, constants: list[Constant]) -> str:
    members = ",\n".join(f"  {each.name} = {each.value}" for each in constants if each.c_type == name)
    return f"typedef enum {name} {{\n{members}\n}} {name};"


def conversions(procedure: Procedure) -> str:
    """The traditional names of a handle's conversions, from its MPI_*_toint."""
    stem, handle = procedure.c_name.removesuffix("_toint"), c_type(procedure.parameters[0], large=False)
    return (
        f"static inline MPI_Fint {stem}_c2f({handle} handle) {{ return P{stem}_toint(handle); }}\n"
        f"static inline {handle} {stem}_f2c(MPI_Fint handle) {{ return P{stem}_fromint(handle); }}"
    )


def header(table: Table, template: str) -> str:
    return Template(template).substitute(
        enumerations="\n".join(enumeration(name, table.constants) for name in ENUMERATIONS),
        constants="\n".join(definition(each) for each in table.constants if each.c_type not in ENUMERATIONS),
        type_tags="\n".join(type_tag(each) for each in table.constants if each.name in C_TYPES),
        procedures="\n".join(f"{prototype(each, '')}{typed_buffers(each)};" for each in table.procedures),
        profiling="\n".join(f"{prototype(each, 'P')};" for each in table.procedures),
        conversions="\n".join(conversions(each) for each in table.procedures if each.name.endswith("_toint")),
    )
