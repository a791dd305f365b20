#!/usr/bin/env python3
"""programs.py BUILD: builds the programs beside this with that folder's wrappers, and runs them."""

import os
import re
import shlex
import shutil
import sys
import tempfile
import unittest
from pathlib import Path

from shell import output, run

BUILD = Path(sys.argv.pop(1)).resolve()
HERE = Path(__file__).resolve().parent
STRICT = "mpifort -O2 -Wall -Wno-unused-dummy-argument -Werror"


def launch(program: str) -> None:
    for transport in ("auto", "fabric"):
        output(f"mpiexec -n 3 --timeout 30 --transport {transport} ./{program}")


class Programs(unittest.TestCase):
    @classmethod
    def setUpClass(cls) -> None:
        folder = tempfile.mkdtemp()
        cls.addClassCleanup(shutil.rmtree, folder)
        os.chdir(shutil.copytree(HERE, Path(folder, "sources")))
        os.environ.update(PATH=f"{BUILD}/tools:{os.environ['PATH']}", XDG_CACHE_HOME=f"{folder}/cache")
        output(f"{STRICT} -c expect.f90")

    def test_the_header_is_fortran_95_in_both_forms(self) -> None:
        output(f"{STRICT} -std=f95 -ffree-form -fsyntax-only header.f")
        output(f"{STRICT} -std=f95 header.f expect.o -o header")
        launch("header")

    def test_one_file_can_send_several_types_through_the_header(self) -> None:
        calls = (f"call MPI_Bcast({name}, 4, MPI_BYTE, 0, MPI_COMM_WORLD, ierror)\n" for name in ("x", "i"))
        Path("types.f90").write_text(f"include 'mpif.h'\n{''.join(calls)}end\n")
        self.assertEqual(run("mpifort -c types.f90").returncode, 0)

    def test_other_spellings_link(self) -> None:
        for flag in ("-fno-underscoring", "-fsecond-underscore"):
            output(f"mpifort {flag} header.f expect.f90 -o spelt && mpiexec -n 2 ./spelt")

    def test_the_modules(self) -> None:
        for name in ("integers", "sections", "callbacks"):
            with self.subTest(name):
                output(f"{STRICT} -std=f2018 {name}.f90 expect.o -o {name}")
                launch(name)

    def test_three_languages_share_objects_under_a_profiler(self) -> None:
        output("mpicc -c mixed.c -o c.o && mpicxx -c mixed.cpp -o cpp.o")
        output(f"{STRICT} mixed.f90 c.o cpp.o expect.o -lstdc++ -o mixed")
        launch("mixed")

    def test_sentinels_work_in_privately_loaded_libraries(self) -> None:
        builds = {"first": "", "second": "", "old": "-DMODULE=mpi", "new": "-DMODULE=mpi_f08"}
        for name, flag in builds.items():
            output(f"mpifort -shared -fPIC {flag} plugin.F90 -o {name}.so")
        output("mpicc loader.c -o loader")
        launch("loader " + " ".join(f"./{name}.so" for name in builds))

    def test_the_benchmark_checks_each_case_in_both_modules(self) -> None:
        table = output(shlex.join([f"{HERE}/../../tools/benchmark/fortran", f"{BUILD}/tools"]))
        self.assertEqual(table.count("Allreduce"), 2)

    def test_a_wrong_argument_does_not_compile(self) -> None:
        for module, call, complaint in (
            ("mpi", "MPI_Barrier(MPI_COMM_WORLD)", "ierror"),
            ("mpi", "MPI_Barrier(1.0, ierror)", "Error: Type mismatch"),
            ("mpi_f08", "MPI_Barrier(MPI_INTEGER)", "no specific subroutine"),
        ):
            Path("wrong.f90").write_text(f"use {module}\ncall {call}\nend\n")
            self.assertIn(complaint, run("mpifort -fsyntax-only wrong.f90").stderr)

    def test_each_procedure_has_all_its_names_and_calls_only_profiling_ones(self) -> None:
        library = shlex.quote(f"{BUILD}/libmpifort_abi.so.1")
        defined = dict(line.split()[:0:-1] for line in output(f"nm -D --defined-only {library}").splitlines())
        names = [line.split()[1] for line in (BUILD / "abi/procedures.txt").read_text().splitlines()]
        for name in (each.lower() for each in names if not re.search(r"^MPI_T_|_(c|toint|fromint)$", each)):
            for prefix, strength in (("", "W"), ("p", "T")):
                for spelling in (name, f"{name}_", f"{name}__", name.upper()):
                    symbol = (prefix.upper() if spelling.isupper() else prefix) + spelling
                    self.assertEqual(defined.get(symbol), strength, symbol)
        self.assertNotRegex(output(f"nm -D --undefined-only {library}"), r"\bMPI_")


if __name__ == "__main__":
    unittest.main()
