#!/usr/bin/env python3
"""installation.py BUILD PREFIX: installs Belay, moves it to a folder with a space, and builds with it."""

import os
import re
import shlex
import sys
import unittest
from pathlib import Path

from project import PAGE, Project, take_over
from shell import ROOT, block, blocks, enter_new_folder, output, profile_rows, run, succeed

BUILD, PREFIX = sys.argv.pop(1), sys.argv.pop(1)
HEAT = ROOT / "docs/examples/heat.cpp"

SUM = """#include <mpi.h>
#include <stdio.h>
int main(void) {
  int one = 1, sum = 0;
  MPI_Init(NULL, NULL);
  MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  printf("%d\\n", sum);
  return MPI_Finalize();
}
"""
THREADED = """#include <mpi.h>
#include <pthread.h>
#include <stdlib.h>
static void* trade(void* comm) {
  int rank = 0;
  MPI_Comm_rank(*(MPI_Comm*)comm, &rank);
  for (int size = 1; size < 1000000; size *= 2) {
    char* bytes = calloc(size, 1);
    MPI_Sendrecv_replace(bytes, size, MPI_BYTE, 1 - rank, 0, 1 - rank, 0, *(MPI_Comm*)comm,
                         MPI_STATUS_IGNORE);
    free(bytes);
  }
  return NULL;
}
int main(void) {
  int level = 0;
  MPI_Comm comms[2];
  pthread_t other;
  MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
  for (int which = 0; which < 2; ++which) MPI_Comm_dup(MPI_COMM_WORLD, &comms[which]);
  pthread_create(&other, NULL, trade, &comms[1]);
  trade(&comms[0]);
  pthread_join(other, NULL);
  return MPI_Finalize();
}
"""
FAILING = """#include <stdexcept>
#include "import.hpp"
int main(int argc, char**) {
  return belay::run([=](const belay::Comm& world) {
    auto waiting = world.irecv<int>();
    if (world.rank() == 1 && argc == 1) throw std::runtime_error("no more coffee");
    if (world.rank() == 1) world.send(1, {.to = 9});
    std::move(waiting).wait();
  });
}
"""
OUTLIVING = """#include <cstdio>
#include <optional>
import belay;
int main() {
  std::optional<belay::Request<belay::Received<int>>> kept, dropped;
  const int first = belay::run([&](const belay::Comm& world) {
    kept = world.irecv<int>();
    dropped = world.irecv<int>();
  });
  dropped.reset();
  return first + belay::run([&](const belay::Comm& world) {
    try {
      std::move(*kept).wait();
    } catch (const belay::Error& error) {
      std::printf("%d: %s\\n", world.allreduce(1, belay::sum), error.what());
    }
  });
}
"""


def setUpModule() -> None:
    folder = enter_new_folder(unittest.addModuleCleanup)
    output(["meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", f"{folder}/stage"])
    take_over(Path(f"{folder}/stage{PREFIX}"), folder / "my belay")


class BuildSystems(Project):
    def test_cmake_finds_mpi(self) -> None:
        report = 'message("-- ${MPI_C_VERSION} ${MPI_Fortran_HAVE_F08_MODULE} ${MPIEXEC_EXECUTABLE}")'
        Path("CMakeLists.txt").write_text(block(PAGE, "cmake", "find_package(MPI") + report)
        self.assertIn(f"-- 5.0 TRUE {os.environ['PREFIX']}/bin/mpiexec", succeed("cmake -B build 2>&1"))
        succeed("cmake --build build")
        self.expect_c_and_fortran("build")

    def test_meson_finds_mpi(self) -> None:
        Path("meson.build").write_text(block(PAGE, "meson", "'mpi'"))
        succeed("meson setup build && ninja -C build")
        self.expect_c_and_fortran("build")

    def test_pkg_config(self) -> None:
        output(block(PAGE, "sh", "pkg-config --cflags"))
        self.expect_c_and_fortran(".")

    def test_autoconf(self) -> None:
        Path("configure.ac").write_text(
            "AC_INIT([solver], [1])\nAC_PROG_CC\nAC_PROG_FC\n"
            "AC_CHECK_FUNC([MPI_Isend_c], [], [AC_MSG_ERROR([no MPI 4])])\n"
            "AC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n"
        )
        Path("Makefile.in").write_text("CC = @CC@\nall: solver\n\t@FC@ ocean.f90 -o ocean\n")
        succeed("autoconf && CC=mpicc FC=mpifort ./configure && make")
        self.expect_c_and_fortran(".")


class Manual(Project):
    def test_every_whole_program_in_c_or_fortran_compiles(self) -> None:
        for language, mark, command in (
            ("c", "int main", "mpicc -std=c99 -pedantic -Wall -Werror -xc"),
            ("fortran", "end program", "mpifort -Wall -Werror -ffree-form -xf95"),
        ):
            for page in sorted(ROOT.glob("docs/*.md")):
                for code in blocks(str(page), language):
                    self.assertIn(mark, code, f"{page} has code that is not a whole program")
                    Path("program").write_text(code)
                    output(f"{command} -fsyntax-only program")

    def test_the_code_for_files_compiles(self) -> None:
        given = "const belay::Comm& world, std::vector<double>& columns, std::size_t rows, std::size_t width"
        Path("files.cpp").write_text(
            "#include <utility>\n#include <vector>\nimport belay;\n"
            f"void use({given}, int rank, int ranks) {{\n{block('docs/files.md', 'cpp')}}}\n"
        )
        output("mpicxx -fsyntax-only files.cpp")

    def test_fortran_calls_are_in_the_profile_and_the_trace(self) -> None:
        output("mpifort ocean.f90 -o ocean")
        rows = profile_rows(run("mpiexec -n 2 --profile --trace t.json ./ocean").stderr)
        self.assertEqual(rows["MPI_Iallreduce", "all"], (2, 480, 480))
        self.assertEqual({call for call, _ in rows}, {"MPI_Iallreduce", "MPI_Wait", "MPI_Finalize"})
        self.assertEqual(Path("t.json").read_text().count('"MPI_Iallreduce"'), 2)

    def test_every_tool_has_help_and_a_version(self) -> None:
        scripts = [
            path for folder in ("tools", ".ci") for path in (ROOT / folder).rglob("*") if not path.suffix
        ]
        programs = [*Path(os.environ["PREFIX"], "bin").iterdir(), *scripts]
        for program in (path for path in programs if path.is_file() and os.access(path, os.X_OK)):
            self.assertRegex(output(f"'{program}' --help"), "(?i)^usage: ", program)
            self.assertRegex(output(f"'{program}' --version"), r"\(Belay\) \d+\.\d+\.\d+", program)

    def test_the_man_page_has_every_option(self) -> None:
        page = Path(os.environ["PREFIX"], "share/man/man1/mpirun.1").read_text().replace("\\-", "-")
        for option in re.findall(r"(?<= )--?[a-zA-Z][\w-]*", output("mpiexec --help")):
            self.assertIn(option, page)


class Wrappers(Project):
    def setUp(self) -> None:
        super().setUp()
        self.prefix = os.environ["PREFIX"]
        Path("sum.c").write_text(SUM)
        Path("sum.cpp").write_text(SUM)

    def test_a_c_program_runs_with_and_without_the_launcher(self) -> None:
        output("mpicc -std=c99 -Wall -Wextra -pedantic -Werror -c sum.c && mpicc sum.o -o sum")
        self.assertEqual(output("./sum && mpirun -n 3 ./sum"), "1\n3\n3\n3\n")

    def test_a_program_with_a_sanitizer_hears_nothing_from_belay(self) -> None:
        Path("threaded.c").write_text(THREADED)
        for sanitizer in ("address,undefined", "thread"):
            output(f"mpicc -fsanitize={sanitizer} -pthread threaded.c -o threaded")
            for transport in ("auto", "fabric"):
                self.assertEqual(output(f"mpiexec -n 2 --transport {transport} ./threaded"), "")

    def test_plain_programs_use_the_systems_compiler_as_it_is(self) -> None:
        for flags in ("-std=c++11 -pedantic -Wextra", "-std=c++20"):
            self.assertEqual(output(f"mpicxx {flags} -Wall sum.cpp -o plain && ./plain"), "1\n")
        self.assertRegex(output("mpicxx -show sum.cpp"), r"^c\+\+ ")
        self.assertNotIn("-std", output("mpicxx -show sum.cpp"))

    def test_queries_give_what_build_systems_ask_for(self) -> None:
        compiling = [f"-I{self.prefix}/include"]
        linking = [f"-L{self.prefix}/lib", f"-Wl,-rpath,{self.prefix}/lib", "-lmpi_abi"]
        for arguments, words in {
            "-showme:compile": compiling,
            "--showme:link": linking,
            "-show": ["cache", "cc", *compiling, *linking],
            "-show -c '$a \"b\".c'": ["cache", "cc", *compiling, "-c", '$a "b".c'],
            "-compile_info": ["cache", "cc", *compiling],
            "-link-info -cc='other cc'": ["other", "cc", *compiling, *linking],
            "-show -Xlinker -E a.o": ["cache", "cc", *compiling, "-Xlinker", "-E", "a.o", *linking],
            "-show -E a.c": ["cache", "cc", *compiling, "-E", "a.c"],
        }.items():
            shown = output(f"BELAY_CC='cache cc' mpicc {arguments}")
            self.assertEqual(output(f"printf '%s\\n' {shown}").splitlines(), words)
        self.assertRegex(output("mpicxx --showme:version"), r"Belay \d+\.\d+\.\d+")
        for variable, wrapper in {"OMPI_CC": "mpicc", "MPICH_CXX": "mpic++", "OMPI_FC": "mpif90"}.items():
            self.assertEqual(output(f"{variable}=true {wrapper} -showme:command"), "true\n")
        self.assertEqual(run("mpicc -v").returncode, 0)
        self.assertIn("BELAY_CC", run("BELAY_CC=no-such-compiler mpicc sum.c").stderr)

    def test_importers_share_interfaces_that_are_compiled_once(self) -> None:
        Path("import.hpp").write_text("import belay;\n")
        Path("failing.cpp").write_text(FAILING)
        output(f"mpicxx {shlex.quote(str(HEAT))} -o heat & mpicxx -DMINE=1 -c failing.cpp && wait $!")
        self.assertEqual(len(list(Path(os.environ["XDG_CACHE_HOME"], "belay").iterdir())), 1)
        for command in ("./heat", "mpiexec -n 4 ./heat", "mpiexec -n 3 --transport fabric ./heat"):
            self.assertIn(": correct.", output(command))

        output("mpicxx app.cpp -o app")
        self.expect_app(".")

        compiling, linking = (output(f"mpicxx -show {name}").split() for name in ("failing.cpp", "failing.o"))
        self.assertEqual(compiling[0], linking[0])
        output("mpicxx failing.o -o failing")
        job = run("mpiexec -n 3 ./failing")
        self.assertEqual(job.returncode, 1)
        self.assertIn("belay: rank 1: belay::run: uncaught exception\n  no more coffee\n", job.stderr)
        self.assertIn("belay: rank 1: failing.cpp:7: MPI_ERR_RANK", run("mpiexec -n 2 ./failing rank").stderr)

        Path("outliving.cpp").write_text(OUTLIVING)
        withdrawn = output("mpicxx outliving.cpp -o outliving && mpiexec -n 2 ./outliving")
        self.assertEqual(withdrawn.count("2: This receive was withdrawn"), 2)

        output("mpicxx -std=c++23 -ffast-math -pthread -fsyntax-only failing.cpp")
        self.assertEqual(len(list(Path(os.environ["XDG_CACHE_HOME"], "belay").iterdir())), 2)
        # Root could write even to a read-only prefix, so this is what shows that one would do.
        self.assertEqual(output(["find", self.prefix, "-newer", "sum.c"]), "")


if __name__ == "__main__":
    unittest.main()
