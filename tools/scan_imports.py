#!/usr/bin/env python3
"""Tell Meson the module graph, as read from the sources' own `import` lines.

Prints `path:exported module:imported modules` for each C++ source, with every interface before
its importers. Refuses a module whose name is not its path, and an import that points up the layers.

With --public, prints `module:path` for only the interfaces that `import belay;` reaches. Users compile
these, so it refuses one that includes anything but the standard library.
"""

import re
import sys
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

FOLDERS = [
    "modules",
    "abi",
    "tests/units",
    "tests/ranks",
    "tests/check",
    "tests/fortran",
    "docs/examples",
    "tools/benchmark/interface",
]

# Highest first. A unit may import its own layer and those on later lines.
LAYERS = [
    {"abi", "api"},
    {"window", "file"},
    {"comm"},
    {"check"},
    {"collective"},
    {"message"},
    {"memory"},
    {"transport"},
    {"job"},
    {"datatype"},
    {"registry"},
    {"base"},
]

DECLARATION = re.compile(r"^(export )?(module|import) ([\w.]+);", re.MULTILINE)
OTHER_HEADER = re.compile(r"^#include (?!<\w+>)(.*)", re.MULTILINE)


@dataclass(frozen=True)
class Unit:
    path: Path
    exports: str
    imports: list[str]


def read_unit(root: Path, path: Path) -> Unit:
    exports, imports = "", []
    for export, keyword, name in DECLARATION.findall((root / path).read_text(encoding="utf-8")):
        if export and keyword == "module":
            exports = name
        else:
            imports.append(name)
    return Unit(path, exports, imports)


def name_for(path: Path) -> str:
    """`modules/a/b.cpp` is `belay.a.b`; `abi/abi.cpp` and `modules/belay.cpp` name their folder."""
    parts = ["belay", *(part for part in path.with_suffix("").parts if part != "modules")]
    return ".".join(dict.fromkeys(parts) if parts[-1] in ("belay", "abi") else parts)


def layer_of(module: str) -> str:
    return [*module.split("."), "api"][1]


def points_down(importer: str, imported: str) -> bool:
    depth = {layer: index for index, layers in enumerate(LAYERS) for layer in layers}
    return importer == imported or depth[importer] < depth[imported]


def check(unit: Unit, interfaces: dict[str, Unit]) -> None:
    if unit.exports and unit.exports != name_for(unit.path):
        sys.exit(f"{unit.path}: its module must be named {name_for(unit.path)}, not {unit.exports}")
    layered = unit.path.parts[0] in ("modules", "abi")
    for name in unit.imports:
        if name not in interfaces:
            sys.exit(f"{unit.path}: no file exports the module {name}")
        if layered and not points_down(layer_of(name_for(unit.path)), layer_of(name)):
            sys.exit(f"{unit.path}: importing {name} does not point down the layers")


def reached_from(name: str, interfaces: dict[str, Unit]) -> set[str]:
    return {name}.union(*(reached_from(imported, interfaces) for imported in interfaces[name].imports))


def print_public(root: Path, ordered: list[Unit], public: set[str]) -> None:
    for unit in ordered:
        if unit.exports not in public:
            continue
        if header := OTHER_HEADER.search((root / unit.path).read_text(encoding="utf-8")):
            sys.exit(f"{unit.path}: `import belay;` reaches it, so it must not include {header[1]}")
        print(f"{unit.exports}:{unit.path.relative_to('modules')}")


def main() -> None:
    root = Path(sys.argv[1])
    paths = sorted(path.relative_to(root) for folder in FOLDERS for path in (root / folder).rglob("*.cpp"))
    units = {path: read_unit(root, path) for path in paths}
    interfaces = {unit.exports: unit for unit in units.values() if unit.exports}
    for unit in units.values():
        check(unit, interfaces)
    graph = {path: [interfaces[name].path for name in unit.imports] for path, unit in units.items()}
    try:
        ordered = [units[path] for path in TopologicalSorter(graph).static_order()]
    except CycleError as error:
        sys.exit("these files import each other: " + " -> ".join(map(str, error.args[1])))
    if "--public" in sys.argv:
        print_public(root, ordered, reached_from("belay", interfaces))
        return
    for unit in ordered:
        print(f"{unit.path}:{unit.exports}:{' '.join(unit.imports)}")


if __name__ == "__main__":
    main()
