#!/usr/bin/env python3
"""What tools/scan_imports.py refuses. Every build runs it, and that is what keeps the layers in order."""

import sys
import unittest
from pathlib import Path

from shell import ROOT, enter_new_folder, output, run

SCAN = (sys.executable, ROOT / "tools/scan_imports.py", ".")


def write(path: str, text: str) -> None:
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


class Imports(unittest.TestCase):
    def setUp(self) -> None:
        enter_new_folder(self.addCleanup)
        write("modules/belay.cpp", "export module belay;\nimport belay.base.low;\n")
        write("modules/base/low.cpp", "export module belay.base.low;\n")

    def assert_refused(self, message: str, *options: str) -> None:
        scan = run([*SCAN, *options])
        self.assertEqual(scan.returncode, 1)
        self.assertIn(message, scan.stderr)

    def test_an_interface_comes_before_its_importers(self) -> None:
        expected = "modules/base/low.cpp:belay.base.low:\nmodules/belay.cpp:belay:belay.base.low\n"
        self.assertEqual(output(SCAN), expected)

    def test_an_import_that_points_up(self) -> None:
        write("modules/base/low.body.cpp", "module belay.base.low;\nimport belay;\n")
        self.assert_refused("low.body.cpp: importing belay does not point down")

    def test_one_face_that_imports_the_other(self) -> None:
        write("abi/abi.cpp", "export module belay.abi;\nimport belay;\n")
        self.assert_refused("abi.cpp: importing belay does not point down")

    def test_a_name_that_is_not_the_path(self) -> None:
        write("modules/job/job.cpp", "export module belay.base.job;\n")
        self.assert_refused("must be named belay.job.job")

    def test_a_public_interface_that_needs_another_library(self) -> None:
        write("modules/base/low.cpp", "module;\n#include <fmt/core.h>\nexport module belay.base.low;\n")
        self.assert_refused("must not include <fmt/core.h>", "--public")


if __name__ == "__main__":
    unittest.main()
