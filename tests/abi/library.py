#!/usr/bin/env python3
"""library.py MPIEXEC LIVES LIBRARY HEADER PROCEDURES: libmpi_abi and mpi.h from outside."""

import re
import subprocess
import sys
import unittest
from pathlib import Path

MPIEXEC, LIVES, LIBRARY, HEADER, PROCEDURES = (sys.argv.pop(1) for _ in range(5))
ROOT = Path(__file__).resolve().parents[2]
ERR_COMM, ERR_RANK, ERR_OTHER = 5, 6, 16


def output_of(*words: str) -> str:
    return subprocess.run(words, stdout=subprocess.PIPE, text=True, check=True).stdout


class Interface(unittest.TestCase):
    def test_exports_are_the_procedures_and_the_cpp_interface(self) -> None:
        declared = re.findall(r"^\w+ P(MPI_\w+)\(.*\);$", Path(HEADER).read_text(), re.MULTILINE)
        self.assertEqual(len(declared), 662)
        listing = output_of("nm", "--dynamic", "--defined-only", "--demangle", LIBRARY)
        exports = {name: kind for _, kind, name in (line.split(maxsplit=2) for line in listing.splitlines())}
        for name in declared:
            self.assertEqual((exports.pop(name), exports.pop(f"P{name}")), ("W", "T"), name)
        # Not every nm can demangle the names of modules.
        public = r"(_Z[A-Z]+5belay|([\w ]+ )?belay\b)(?!4core|3abi|::core|::abi)"
        self.assertEqual([name for name in exports if not re.match(public, name)], [])

    def test_the_library_never_calls_its_own_mpi_names(self) -> None:
        self.assertNotRegex(output_of("readelf", "--relocs", "--wide", LIBRARY), r"\bP?MPI_")

    def test_the_header_is_clean_c99_and_cpp11(self) -> None:
        strict = [
            "-Wall",
            "-Wextra",
            "-Wpedantic",
            "-Wundef",
            "-Wredundant-decls",
            "-Werror",
            "-fsyntax-only",
        ]
        for language in (["-xc", "-std=c99", "-Wstrict-prototypes"], ["-xc++", "-std=c++11"]):
            self.assertEqual(output_of("cc", *language, *strict, "-include", HEADER, "/dev/null"), "")

    def test_the_manual_lists_exactly_what_is_missing(self) -> None:
        entries = (line.split() for line in Path(PROCEDURES).read_text().splitlines())
        missing = {name.removesuffix("_c") for _, name, state in entries if state == "missing"}
        table = "".join(re.findall(r"^\|.*", (ROOT / "docs/missing.md").read_text(), re.MULTILINE))
        self.assertEqual(set(re.findall(r"`(MPI_\w+)`", table)), missing, "docs/missing.md is out of date")


class Lives(unittest.TestCase):
    def expect(self, life: str, code: int = 0, errors: str = "", output: str = "", *options: str) -> None:
        for transport in ("auto", "fabric"):
            with self.subTest(life=life, transport=transport):
                words = [
                    MPIEXEC,
                    "-n",
                    "3",
                    "--timeout",
                    "20",
                    "--transport",
                    transport,
                    *options,
                    LIVES,
                    life,
                ]
                job = subprocess.run(words, capture_output=True, text=True, check=False)
                self.assertEqual((job.returncode, job.stdout.strip()), (code, output), job.stderr)
                self.assertTrue(errors in job.stderr if errors else not job.stderr, job.stderr)

    def test_a_program_without_a_launcher_is_a_job_of_one(self) -> None:
        for life in ("stages", "session_after_finalize"):
            self.assertEqual(output_of(LIVES, life), "")

    def test_the_world_begins_and_ends(self) -> None:
        for life in ("stages", "finalize_at_exit", "finalize_at_exit_with_session"):
            self.expect(life)
        self.expect("deletion_order", output="first\nsecond\nthird")

    def test_sessions_come_and_go(self) -> None:
        for life in (
            "session_after_finalize",
            "session_outlives_world",
            "uneven_sessions",
            "fork_after_session",
        ):
            self.expect(life)

    def test_a_profiling_layer_sees_each_call_once(self) -> None:
        self.expect("profiled")

    def test_a_tool_changes_a_setting_before_the_start(self) -> None:
        self.expect("set_by_tool")

    def test_a_file_that_one_rank_drops_still_serves_the_others(self) -> None:
        self.expect("file_left_open")

    def test_errors_without_an_object_go_to_the_world_unless_checking(self) -> None:
        self.expect("older_default_handler")
        self.expect("older_default_handler", ERR_COMM, "MPI_Barrier: MPI_ERR_COMM", "", "--check")

    def test_calls_at_the_wrong_time_are_named(self) -> None:
        self.expect(
            "too_early", ERR_OTHER, "belay: MPI_Comm_rank: MPI_ERR_OTHER\n  MPI has not been initialised."
        )
        self.expect("too_late", ERR_OTHER, "MPI_Barrier: MPI_ERR_OTHER\n  MPI has been finalised.")
        self.expect("init_again", ERR_OTHER, "MPI_Init can be called only once")
        self.expect("world_in_session", ERR_COMM, "exist only between MPI_Init and MPI_Finalize")

    def test_a_fatal_error_says_what_happened_and_what_to_do(self) -> None:
        report = (
            "belay: rank 1: MPI_Send: MPI_ERR_RANK\n"
            "  dest is 7, which is not a rank of MPI_COMM_WORLD. Use one from 0 to 2.\n"
        )
        self.expect("fatal", ERR_RANK, report)

    def test_abort_ends_the_job_with_its_code_and_output(self) -> None:
        self.expect("abort_job", 42, "belay: rank 1: MPI_Abort: error code 42", "last words")


if __name__ == "__main__":
    unittest.main()
