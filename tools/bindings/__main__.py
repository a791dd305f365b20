"""python3 -m bindings ABI_FOLDER [OUTPUT_FOLDER [fortran]] writes libmpi_abi's generated files, or
libmpifort_abi's. With no output folder it lists the chapters."""

import sys
from pathlib import Path

from . import fortran
from .entries import entries, functions_in
from .header import header
from .interfaces import include_file, modules
from .shim import shim
from .table import Table, TableError, read_table
from .twins import twin_entries, twins_of


def read(path: Path) -> str:
    return path.read_text(encoding="utf-8") if path.exists() else ""


def generate(table: Table, source: Path, for_fortran: bool) -> dict[str, str]:
    """The text of each file, by its name."""
    functions = {chapter: functions_in(read(source / f"{chapter}.cpp")) for chapter in table.chapters}
    listed = [(chapter, each) for chapter, procedures in table.chapters.items() for each in procedures]
    ready = [each for chapter, each in listed if each.function in functions[chapter]]
    twins = twins_of(ready, functions_in(read(source / "fortran/twins.cpp")))
    if for_fortran:
        return {
            "shim.cpp": shim(fortran.procedures(table), twins, ready),
            "modules.f90": modules(table, read(source / "fortran/modules.f90.in")),
            "mpif.h": include_file(table, read(source / "fortran/mpif.h.in")),
        }
    return {
        "mpi.h": header(table, read(source / "mpi.h.in")),
        "procedures.txt": "".join(
            f"{chapter} {each.c_name} {'ready' if each.function in functions[chapter] else 'missing'}\n"
            for chapter, each in listed
        ),
        "fortran.twins.entries.cpp": twin_entries(twins, ready),
    } | {
        f"{chapter}.entries.cpp": entries(
            chapter, procedures, functions[chapter], functions_in(read(source / f"checked/{chapter}.cpp"))
        )
        for chapter, procedures in table.chapters.items()
    }


def main(source: str, output: str = "", language: str = "") -> None:
    table = read_table(Path(source, "table"))
    if not output:
        print(*table.chapters)
        return
    for name, text in generate(table, Path(source), language == "fortran").items():
        # An unchanged file is left alone, so that nothing is rebuilt for it.
        if read(Path(output, name)) != text:
            Path(output, name).write_text(text, encoding="utf-8")


try:
    main(*sys.argv[1:])
except TableError as error:
    sys.exit(f"abi/table: {error}")
