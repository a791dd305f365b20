"""Reads the table. docs/procedures.md describes its format."""

import re
from dataclasses import dataclass, replace
from enum import Enum
from pathlib import Path

FLAGS = {"@anytime", "@unhandled", "@null_file", "@forms", "@width", "@integer"}
WORD = re.compile(
    r"(?P<direction>>|<>)?(?P<names>[\w,]+)(:(?P<kind>\w+))?(\((?P<within>\w+)\))?"
    r"(?P<mark>[?!&])?(\[(?P<length>[\w,]*)\])?(?P<large_only>\+)?"
)


class TableError(Exception):
    pass


class Direction(Enum):
    IN = ""
    OUT = ">"
    INOUT = "<>"


@dataclass(frozen=True)
class Kind:
    name: str
    sort: str
    c_types: tuple[str, ...]  # the second, if any, is that of the large form
    members: tuple[tuple[Direction, str], ...] = ()


@dataclass(frozen=True)
class Parameter:
    """One of the standard's parameters."""

    name: str
    kind: Kind
    direction: Direction
    length: str | None  # None for a scalar or a string, and empty when no parameter gives it


@dataclass(frozen=True)
class Argument:
    """One word of an entry: parameters that are converted together."""

    kind: Kind
    parameters: tuple[Parameter, ...]
    direction: Direction
    length: str | None = None
    within: str | None = None  # the argument that it is checked against
    unchecked: bool = False
    takes_errors: bool = False
    large_only: bool = False
    filled: bool = False  # the function writes it, so that it is set after an error too

    @property
    def name(self) -> str:
        return self.parameters[0].name


@dataclass(frozen=True)
class Procedure:
    name: str
    function: str
    arguments: tuple[Argument, ...]
    flags: frozenset[str]
    returns: Kind | None  # None for an error code
    timing: str | None = None  # of a collective: blocking, nonblocking or persistent
    large: bool = False

    @property
    def c_name(self) -> str:
        return f"MPI_{self.name}{'_c' if self.large else ''}"

    def has(self, argument: Argument) -> bool:
        return self.large or not argument.large_only

    @property
    def parameters(self) -> list[Parameter]:
        return [each for argument in self.arguments if self.has(argument) for each in argument.parameters]


@dataclass(frozen=True)
class Constant:
    name: str
    c_type: str
    value: int


@dataclass(frozen=True)
class Table:
    chapters: dict[str, list[Procedure]]
    constants: list[Constant]

    @property
    def procedures(self) -> list[Procedure]:
        return [procedure for chapter in self.chapters.values() for procedure in chapter]


def entries(path: Path) -> list[list[str]]:
    """The words of each entry. An indented line continues the one before."""
    text = re.sub(r"#.*", "", path.read_text(encoding="utf-8"))
    return [entry.split() for entry in re.split(r"\n(?=\S)", text) if entry.strip()]


def read_kind(name: str, sort: str, *rest: str) -> Kind:
    if sort != "=":
        return Kind(name, sort, tuple(rest[0].split("|")))
    members = [(Direction(word.removesuffix(word.lstrip("<>"))), word.lstrip("<>")) for word in rest]
    return Kind(name, "compound", (), tuple(members))


def read_argument(word: str, kinds: dict[str, Kind]) -> Argument:
    match = WORD.fullmatch(word)
    if match is None:
        raise TableError(f"cannot read the parameter {word}")
    kind = kinds.get(match["kind"] or match["names"])
    if kind is None:
        raise TableError(f"{word} has no known kind")
    direction, length, names = Direction(match["direction"] or ""), match["length"], match["names"].split(",")
    members = kind.members or ((direction, kind.name),)
    if len(names) != len(members):
        raise TableError(f"{word} needs {len(members)} names")
    each_length = None if kind.sort in ("string", "compound") else length
    parameters = tuple(
        Parameter(name, kinds[member], way, each_length)
        for name, (way, member) in zip(names, members, strict=True)
    )
    marks = match["mark"] == "?", match["mark"] == "!", bool(match["large_only"]), match["mark"] == "&"
    return Argument(kind, parameters, direction, length, match["within"], *marks)


def timings(procedure: Procedure, kinds: dict[str, Kind]) -> list[Procedure]:
    if "@forms" not in procedure.flags:
        return [procedure]
    name, given = procedure.name, procedure.arguments
    info, request = read_argument("info:hints", kinds), read_argument(">request", kinds)
    return [
        replace(procedure, timing="blocking"),
        replace(procedure, timing="nonblocking", name=f"I{name.lower()}", arguments=(*given, request)),
        replace(procedure, timing="persistent", name=f"{name}_init", arguments=(*given, info, request)),
    ]


def read_procedures(words: list[str], flags: set[str], kinds: dict[str, Kind]) -> list[Procedure]:
    """Every form of one entry."""
    name, _, function = words[0].partition("=")
    returns = None
    if "->" in words:
        words, returns = words[:-2], kinds[words[-1]]
    flags = flags | {word for word in words if word.startswith("@")}
    if not flags <= FLAGS:
        raise TableError(f"{name} has the unknown flag {min(flags - FLAGS)}")
    arguments = tuple(read_argument(word, kinds) for word in words[1:] if word not in flags)
    procedure = Procedure(name, function or name.lower(), arguments, frozenset(flags), returns)
    widths = [False, True] if any(len(each.kind.c_types) > 1 for each in procedure.parameters) else [False]
    return [replace(form, large=large) for form in timings(procedure, kinds) for large in widths]


def read_chapter(lines: list[list[str]], kinds: dict[str, Kind]) -> list[Procedure]:
    flags = {flag for words in lines if words[0].startswith("@") for flag in words}
    return [each for words in lines if words[0][0].isupper() for each in read_procedures(words, flags, kinds)]


def read_table(folder: Path) -> Table:
    files = {path.stem: entries(path) for path in sorted(folder.glob("*.txt"))}
    constants = [
        Constant(f"MPI_{word.partition('=')[0]}", c_type, int(word.partition("=")[2]))
        for c_type, *words in files.pop("constants")
        for word in words
    ]
    kinds = {
        words[1]: read_kind(*words[1:]) for file in files.values() for words in file if words[0] == "kind"
    }
    del files["kinds"]
    return Table({name: read_chapter(lines, kinds) for name, lines in files.items()}, constants)
