"""A user's project, with the manual's programs, beside an installed Belay."""

import os
import shutil
import unittest
from pathlib import Path

from shell import block, enter_new_folder, forget_settings, output

PAGE = "docs/projects.md"


def take_over(stage: Path, prefix: Path) -> None:
    """Moves an installed Belay to `prefix`, and makes it the one that a new user would find."""
    shutil.move(stage, prefix)
    forget_settings()
    os.environ.update(
        PREFIX=str(prefix),
        PATH=f"{prefix}/bin:{os.environ['PATH']}",
        XDG_CACHE_HOME=str(prefix.parent / "cache"),
    )


class Project(unittest.TestCase):
    """Each test starts in a new folder that has the manual's first program in each language."""

    def setUp(self) -> None:
        enter_new_folder(self.addCleanup)
        Path("solver.c").write_text(block("docs/c.md", "c"))
        Path("ocean.f90").write_text(block("docs/fortran.md", "fortran"))
        Path("app.cpp").write_text(block("README.md", "cpp"))

    def expect(self, program: str, *lines: str) -> None:
        printed = output(f"mpiexec -n 2 --timeout 30 {program}")
        self.assertEqual(sorted(" ".join(line.split()) for line in printed.splitlines()), list(lines))

    def expect_c_and_fortran(self, folder: str) -> None:
        self.expect(f"{folder}/solver", "rank 0 heard from 1", "rank 1 heard from 0")
        self.expect(f"{folder}/ocean", *2 * ["2.00000000 1.00000000"])

    def expect_app(self, folder: str) -> None:
        self.expect(f"{folder}/app", "rank 0 of 2: 1", "rank 1 of 2: 1")
