"""python3 -m bindings ABI_FOLDER [OUTPUT_FOLDER] writes all that is generated, or else lists the chapters."""

import sys
from pathlib import Path

from .entries import entries, functions_in
from .header import header
from .table import Table, TableError, read_table


def write(path: Path, text: str) -> None:
    """Leaves an unchanged file alone, so that nothing is rebuilt for it."""
    if not path.exists() or path.read_text(encoding="utf-8") != text:
        path.write_text(text, encoding="utf-8")


def generate(table: Table, source: Path, output: Path) -> None:
    write(output / "mpi.h", header(table, (source / "mpi.h.in").read_text(encoding="utf-8")))
    listing = []
    for chapter, procedures in table.chapters.items():
        module = source / f"{chapter}.cpp"
        functions = functions_in(module.read_text(encoding="utf-8")) if module.exists() else set()
        write(output / f"{chapter}.entries.cpp", entries(chapter, procedures, functions))
        listing += [
            f"{chapter} {each.c_name} {'ready' if each.function in functions else 'missing'}\n"
            for each in procedures
        ]
    write(output / "procedures.txt", "".join(listing))


def main(source: Path, output: Path | None = None) -> None:
    try:
        table = read_table(source / "table")
    except TableError as error:
        sys.exit(f"abi/table: {error}")
    if output:
        generate(table, source, output)
    else:
        print(*table.chapters)


main(*map(Path, sys.argv[1:]))
