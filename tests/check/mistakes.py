#!/usr/bin/env python3
"""mistakes.py BUILD LANGUAGE: each mistake is named once, with its lines, and its twin passes."""

import re
import subprocess
import sys
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from shell import run, succeed

BUILD, LANGUAGE = Path(sys.argv.pop(1)).resolve(), sys.argv.pop(1)
SOURCE = Path(__file__).with_name(f"mistakes.{LANGUAGE}")
PASSES, BUFFER, TYPE, COMM, OTHER, ASSERT, BASE, NOT_SAME, CONFLICT, SYNC = 0, 1, 3, 5, 16, 22, 24, 40, 47, 50

# The exit code, and parts of the report. <label> stands for the file and line with that comment.
CHANGED = (BUFFER, "MPI_Wait: MPI_ERR_BUFFER at <wait>", "MPI_Isend at <isend>", "was changed before")
CHECKED: dict[str, dict[str, tuple[int | str, ...]]] = {
    "c": {
        "exact_type": (TYPE, "sent 4 x MPI_UNSIGNED", "expects 4 x MPI_INT"),
        "exact_name": (TYPE, "sent 1 x MPI_LONG ", "expects 1 x MPI_LONG_LONG"),
        "exact_struct": (TYPE, "8 bytes of a struct"),
        "local_overrun": (BUFFER, "The variable few has 12 bytes, but 3 x MPI_INT take 12, from byte 4"),
        "static_overrun": (BUFFER, "The variable numbers has 64 bytes, but 18 x MPI_INT take 72"),
        "variable_type": (PASSES, "The variable reals has float at byte 0, but the datatype says MPI_INT"),
        "struct_layout": (PASSES, "points to has padding at byte 1"),
        "unmapped_buffer": (BUFFER, "has been freed, or was never allocated"),
        "changed_in_flight": CHANGED,
        "changed_when_restarted": (BUFFER, "MPI_Bcast_init", "was changed before"),
        "overlapping_receives": (BUFFER, "shares 4 bytes with that of MPI_Irecv at <irecv>"),
        "overlapping_halves": (BUFFER, "writes 4 bytes that it also reads"),
        "overlapping_collectives": (BUFFER, "MPI_Allreduce:", "with that of MPI_Iallreduce"),
        "returned_buffer": (BUFFER, "a local variable of a function that has returned"),
        "freed_receive": (PASSES, "rank 1: MPI_Request_free: warning"),
        "both_send_first": (OTHER, "rank 1: MPI_Send at <send first> waits for rank 0", "does not buffer"),
        "broadcast_that_must_not_wait": (OTHER, "deadlock", "waits for all ranks of MPI_COMM_WORLD"),
        "early_ready_send": (OTHER, "rank 0 made a ready send (tag 5, MPI_COMM_WORLD) before this receive"),
        "no_room_for_overhead": (BUFFER, "MPI_Bsend", "131072 bytes and MPI_BSEND_OVERHEAD"),
        "two_origins": (
            CONFLICT,
            "bytes 4 to 7 of rank 0",
            "0 writes them in MPI_Put at <put>",
            "Get at <get>",
        ),
        "two_origins_started": (CONFLICT, "MPI_Win_wait", "rank 1 writes them in MPI_Put at <put>"),
        "one_origin": (CONFLICT, "MPI_Get: MPI_ERR_RMA_CONFLICT at <get>", "MPI_Put at <put>"),
        "changed_origin": (BUFFER, "MPI_Get at <get> (2 x MPI_INT) was changed"),
        "missing_fence": (SYNC, "MPI_Win_free", "MPI_Get at <get> is in an epoch"),
        "false_noprecede": (SYNC, "MPI_MODE_NOPRECEDE", "<get>"),
        "false_noput": (SYNC, "MPI_MODE_NOPUT", "<put>"),
        "lone_assertion": (ASSERT, "disagree on"),
        "freed_under_window": (BASE, "MPI_Free_mem", "since MPI_Win_create at <create>"),
        "returned_under_window": (BASE, "a local variable of a function that has returned"),
        "funneled": (OTHER, "The thread level is MPI_THREAD_FUNNELED"),
        "serialized": (OTHER, "another thread is in MPI_Recv"),
        "stale_handle": (COMM, "MPI_ERR_COMM at <stale>", "freed, by MPI_Comm_free at <free>"),
        "leftovers": (PASSES, "on 1 more rank", "1 from MPI_Comm_dup at <dup>", "MPI_Alloc_mem at <alloc>"),
        "unreceived": (PASSES, "rank 1: MPI_Finalize: warning", "rank 0 sent 12 bytes with tag 0"),
    },
    "cpp": {
        "both_send_first": (OTHER, "rank 1: Comm::send at <send first> waits for rank 0"),
        "two_origins": (CONFLICT, "rank 1 writes them in Epoch::put at <put>"),
    },
    "f90": {
        "changed_in_flight": CHANGED,
        "local_overrun": (BUFFER, "MPI_ERR_BUFFER at <bcast>", "The variable numbers has 16 bytes"),
    },
}
BY_DEFAULT: dict[str, tuple[int | str, ...]] = {
    "skipped_collective": (NOT_SAME, "called MPI_Finalize", "called allreduce by MPI_MAX"),
    "refused_collective": (OTHER, "deadlock", "earlier, MPI_Bcast returned MPI_ERR_COUNT here"),
}
LABELS = {
    match[1]: f"{SOURCE.name}:{number}"
    for number, line in enumerate(SOURCE.read_text(encoding="utf-8").splitlines(), 1)
    if (match := re.search(r"\S +(?://|!) ([a-z ]+)$", line))
}
SCRATCH = tempfile.TemporaryDirectory()


def program() -> Path:
    if LANGUAGE != "f90":
        return BUILD / f"tests/check/mistakes_{LANGUAGE}"
    built = Path(SCRATCH.name, "mistakes")
    succeed([BUILD / "tools/mpifort", "-g", SOURCE, "-o", built])
    return built


PROGRAM = program()


def launch(name: str, way: str, *options: str) -> subprocess.CompletedProcess[str]:
    return run([BUILD / "tools/mpiexec", "-n", "2", "--timeout", "60", *options, PROGRAM, name, way])


class Mistakes(unittest.TestCase):
    def expect(self, cases: dict[str, tuple[int | str, ...]], *options: str) -> None:
        with ThreadPoolExecutor(4) as pool:
            jobs = [
                [pool.submit(launch, name, way, *options) for way in ("wrong", "right")] for name in cases
            ]
        for (name, (code, *parts)), pair in zip(cases.items(), jobs, strict=True):
            wrong, right = (each.result() for each in pair)
            with self.subTest(name):
                self.assertEqual((right.returncode, right.stderr), (0, ""))
                self.assertEqual(wrong.returncode, code, wrong.stderr)
                if code != PASSES:
                    self.assertEqual(wrong.stderr.count("belay: "), 1, wrong.stderr)
                for part in parts:
                    self.assertIn(re.sub("<(.*?)>", lambda label: LABELS[label[1]], str(part)), wrong.stderr)

    def test_under_check(self) -> None:
        self.expect(CHECKED[LANGUAGE], "--check")


class InC(Mistakes):
    def test_over_libfabric(self) -> None:
        names = ("both_send_first", "early_ready_send", "two_origins", "changed_origin", "unreceived")
        self.expect({name: CHECKED["c"][name] for name in names}, "--check", "--transport", "fabric")

    def test_by_default(self) -> None:
        self.expect(BY_DEFAULT)

    def test_harmless_sloppiness_passes_by_default(self) -> None:
        for name in ("exact_type", "changed_in_flight", "both_send_first", "leftovers", "unreceived"):
            job = launch(name, "wrong")
            self.assertEqual((job.returncode, job.stderr), (0, ""), name)

    def test_checking_never_hangs_a_job(self) -> None:
        job = launch("buffering_without_proof", "wrong", "--check")
        self.assertEqual((job.returncode, job.stderr), (0, ""))


unittest.main(defaultTest="InC" if LANGUAGE == "c" else "Mistakes")
