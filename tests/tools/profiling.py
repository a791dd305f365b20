#!/usr/bin/env python3
"""profiling.py MPIEXEC PROFILED TOUR: what --profile and --trace say of a C and a C++ program."""

import json
import os
import re
import sys
import unittest
from collections import Counter
from pathlib import Path
from typing import Any

from shell import enter_new_folder, profile_rows, run

MPIEXEC, PROFILED, TOUR = (os.path.abspath(sys.argv.pop(1)) for _ in range(3))
Event = dict[str, Any]


def slice_at(events: list[Event], flow: Event) -> Event:
    """The call that a viewer binds this end of an arrow to."""
    around = (
        each
        for each in events
        if (each["ph"], each["pid"], each.get("tid")) == ("X", flow["pid"], flow["tid"])
        and each["ts"] <= flow["ts"] <= each["ts"] + each["dur"]
    )
    return min(around, key=lambda each: float(each["dur"]))


class Profiling(unittest.TestCase):
    def setUp(self) -> None:
        enter_new_folder(self.addCleanup)

    def launch(self, arguments: str) -> str:
        job = run(f"'{MPIEXEC}' --timeout 60 {arguments}")
        self.assertEqual(job.returncode, 0, job.stderr)
        return job.stderr

    def arrows(self, events: list[Event]) -> list[tuple[Event, Event]]:
        starts, ends = ({each["id"]: each for each in events if each["ph"] == end} for end in "sf")
        self.assertEqual(starts.keys(), ends.keys())
        self.assertEqual(2 * len(starts), sum(each["ph"] in "sf" for each in events))
        self.assertTrue(all(start["ts"] <= ends[key]["ts"] for key, start in starts.items()))
        return [(slice_at(events, start), slice_at(events, ends[key])) for key, start in starts.items()]

    def test_the_profile_has_the_users_calls_and_bytes_on_either_transport(self) -> None:
        expected = {
            ("MPI_Send", "2"): (4, 400052, 0),
            ("MPI_Recv", "1"): (1, 0, 40),
            ("MPI_Irecv", "1"): (1, 0, 400000),
            ("MPI_Mrecv", "1"): (1, 0, 12),
            ("MPI_Wait", "all"): (4, 0, 0),
            ("MPI_Allreduce", "all"): (3, 24, 24),
            ("MPI_Gatherv", "0"): (1, 4, 24),
            ("MPI_Gatherv", "2"): (1, 12, 0),
            ("MPI_Reduce_scatter", "1"): (1, 24, 8),
            ("MPI_Ibcast", "all"): (3, 20, 40),
            ("MPI_Put", "all"): (3, 72, 0),
            ("MPI_Win_allocate", "all"): (3, 0, 0),
            ("MPI_Win_fence", "all"): (6, 0, 0),
            ("MPI_File_write_at_all", "0"): (1, 28, 0),
            ("MPI_Test", "1"): (20000, 0, 0),
        }
        for transport in ("auto", "fabric"):
            report = self.launch(f"-n 3 --transport {transport} --profile '{PROFILED}' data")
            rows = profile_rows(report)
            self.assertEqual({key: rows[key] for key in expected}, expected)
            computing = [float(each) for each in re.findall(r"(\d+\.\d+) +\d+\.\d+ +\d+%", report)]
            self.assertGreaterEqual(computing[1], 0.3)
            ((rank, excess),) = re.findall(r"Imbalance: rank (\d) computed for (\d+)% longer", report)
            self.assertEqual(computing[int(rank)], max(computing))
            self.assertAlmostEqual(int(excess), 300 * max(computing) / sum(computing) - 100, delta=1)

    def test_the_trace_joins_each_send_to_its_receive_and_keeps_names_as_text(self) -> None:
        Path("t.json").write_text("x" * 10_000_000)
        self.assertEqual(self.launch(f"-n 3 --trace t.json '{PROFILED}' data"), "")
        events = json.loads(Path("t.json").read_text(encoding="utf-8"))
        name = 'a "b" \\ %s {} <i>\n\033 \u00e9 \ufffd'
        arrows = self.arrows(events)
        self.assertEqual(
            [(send["name"], send["pid"], receive["pid"], send["args"]) for send, receive in arrows],
            [
                ("MPI_Send", 2, 1, {"on": name, "bytes out": size, "bytes in": 0, "to": 1, "tag": tag})
                for size, tag in ((40, 7), (400000, 7), (12, 8))
            ],
        )
        self.assertEqual((arrows[0][1]["name"], arrows[2][1]["name"]), ("MPI_Recv", "MPI_Mrecv"))
        slices = Counter(each["name"] for each in events)
        self.assertEqual((slices["MPI_Barrier"], slices["MPI_Finalize"]), (9000, 3))
        polls = [each.get("args", {}).get("calls", 1) for each in events if each["name"] == "MPI_Test"]
        self.assertEqual(sum(polls), 60000)
        self.assertLess(len(polls), 30000)

    def test_cpp_calls_have_their_own_names(self) -> None:
        rows = profile_rows(self.launch(f"-n 2 --profile --trace t.json '{TOUR}'"))
        sent = sum(rows[call, "all"][1] for call in ("Comm::send", "Comm::isend"))
        self.assertGreater(sent, 0)
        self.assertEqual(sent, sum(rows[call, "all"][2] for call in ("Comm::recv", "Comm::irecv")))
        arrows = self.arrows(json.loads(Path("t.json").read_text()))
        self.assertIn("Comm::isend", {send["name"] for send, _ in arrows})

    def test_a_trace_that_cannot_be_written_is_named(self) -> None:
        job = run(f"'{MPIEXEC}' -n 3 --trace absent/t.json '{PROFILED}' data")
        self.assertNotEqual(job.returncode, 0)
        self.assertIn(f'write the trace to "{Path.cwd()}/absent/t.json": No such file', job.stderr)
        self.assertFalse(Path("data").exists())
        full = self.launch(f"-n 3 --trace /dev/full '{PROFILED}' data")
        self.assertIn("the trace is incomplete\n  Could not write /dev/full: No space left", full)


if __name__ == "__main__":
    unittest.main()
