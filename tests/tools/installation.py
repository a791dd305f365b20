#!/usr/bin/env python3
"""installation.py BUILD PREFIX: installs Belay, moves it to a folder with a space, and uses the wrappers."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

BUILD, PREFIX = sys.argv.pop(1), sys.argv.pop(1)
HEAT = Path(__file__).resolve().parents[2] / "docs/examples/heat.cpp"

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


def run(command: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, shell=True, capture_output=True, text=True, timeout=100, check=False)


def output(command: str) -> str:
    done = run(command)
    assert (done.returncode, done.stderr) == (0, ""), done
    return done.stdout


class Installation(unittest.TestCase):
    prefix: Path

    @classmethod
    def setUpClass(cls) -> None:
        folder = Path(tempfile.mkdtemp()).resolve()
        cls.addClassCleanup(shutil.rmtree, folder)
        cls.prefix = folder / "my belay"
        output(shlex.join(["meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", f"{folder}/stage"]))
        Path(f"{folder}/stage{PREFIX}").rename(cls.prefix)
        os.chdir(folder)
        os.environ.update(PATH=f"{cls.prefix}/bin:{os.environ['PATH']}", XDG_CACHE_HOME=f"{folder}/cache")
        for variable in ("LD_LIBRARY_PATH", "BELAY_CC", "BELAY_CXX"):
            os.environ.pop(variable, None)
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

    @unittest.skipUnless(shutil.which("c++"), "needs the system's compiler")
    def test_plain_programs_use_the_systems_compiler_as_it_is(self) -> None:
        for flags in ("-std=c++11 -pedantic", "-std=c++20"):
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
            "-show -E a.c": ["cache", "cc", *compiling, "-E", "a.c"],
        }.items():
            shown = output(f"BELAY_CC='cache cc' mpicc {arguments}")
            self.assertEqual(output(f"printf '%s\\n' {shown}").splitlines(), words)
        self.assertRegex(output("mpicxx --showme:version"), r"Belay \d+\.\d+\.\d+")
        self.assertEqual(run("mpicc -v").returncode, 0)
        self.assertIn("BELAY_CC", run("BELAY_CC=no-such-compiler mpicc sum.c").stderr)

    def test_importers_share_interfaces_that_are_compiled_once(self) -> None:
        Path("import.hpp").write_text("import belay;\n")
        Path("failing.cpp").write_text(FAILING)
        output(f"mpicxx {shlex.quote(str(HEAT))} -o heat & mpicxx -DMINE=1 -c failing.cpp && wait $!")
        self.assertEqual(len(list(Path("cache/belay").iterdir())), 1)
        for command in ("./heat", "mpiexec -n 4 ./heat", "mpiexec -n 3 --transport fabric ./heat"):
            self.assertIn(": correct.", output(command))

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
        self.assertEqual(len(list(Path("cache/belay").iterdir())), 2)


if __name__ == "__main__":
    unittest.main()
