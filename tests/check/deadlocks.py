#!/usr/bin/env python3
"""deadlocks.py MPIEXEC PROGRAM: a deadlock is named, and a slow job is left alone."""

import os
import re
import signal
import subprocess
import sys
import time
import unittest

from jobs import TRIES
from shell import run

MPIEXEC, PROGRAM = sys.argv.pop(1), sys.argv.pop(1)
ERR_OTHER = 16
TRANSPORTS = ("auto", "fabric")


def command(name: str, transport: str = "auto") -> list[str]:
    return [MPIEXEC, "-n", "3", "--timeout", "60", "--transport", transport, PROGRAM, name]


def without_lines(report: str) -> str:
    return re.sub(r" at deadlocks.c:\d+", "", report)


class Deadlocks(unittest.TestCase):
    def expect(self, name: str, *lines: str) -> None:
        for transport in TRANSPORTS:
            job = run(command(name, transport))
            self.assertEqual(
                (job.returncode, job.stderr.count("belay: deadlock")), (ERR_OTHER, 1), job.stderr
            )
            for line in lines:
                self.assertIn(line, without_lines(job.stderr))

    def test_a_near_miss_is_shown(self) -> None:
        wait = "rank 1: MPI_Recv waits for a message from rank 0 with tag 2 on MPI_COMM_WORLD"
        self.expect("wrong_tag", f"{wait} (unmatched: rank 0 sent tag 1)", "rank 2: MPI_Finalize")

    def test_a_cycle_of_sends(self) -> None:
        self.expect("all_send_first", "rank 2: MPI_Send waits for rank 0 to receive 400000 bytes")

    def test_a_collective_that_one_rank_skips(self) -> None:
        self.expect("missing_barrier", "MPI_Barrier waits for", "rank 2: MPI_Finalize")

    @unittest.skipIf(
        os.environ.get("SANITIZER") == "thread", "it has a thread of its own, which is never stuck"
    )
    def test_every_thread_waits(self) -> None:
        self.expect("all_threads", "rank 2: MPI_Recv waits for a message from rank 2")

    def test_a_cycle_of_locks(self) -> None:
        self.expect("locks", "rank 2: MPI_Win_lock waits for")

    def test_an_epoch_that_no_origin_starts(self) -> None:
        self.expect("epochs", "rank 0: MPI_Win_wait waits for", "MPI_Win_fence waits for")

    def test_ranks_that_can_still_proceed_are_not_stuck(self) -> None:
        for transport in TRANSPORTS:
            for name in ("slow_rank", "sleepy_ring", "other_thread", "slow_locks"):
                job = run(command(name, transport))
                self.assertEqual((job.returncode, job.stderr), (0, ""), name)

    def test_a_stalled_job_says_what_it_waits_for_and_goes_on(self) -> None:
        with subprocess.Popen(command("stall"), stderr=subprocess.PIPE, text=True) as job:
            assert job.stderr
            self.assertEqual(job.stderr.readline(), "stalled\n")
            wait = "MPI_Recv waits for a message from rank 0 with tag 3 on MPI_COMM_WORLD"
            wanted = [
                "belay: rank 0: computes or polls, in or after MPI_Barrier\n",
                f"belay: rank 1: {wait}\n",
                f"belay: rank 2: {wait}\n",
            ]
            answers: list[str] = []
            while answers != wanted and job.poll() is None:  # until the two have fallen asleep
                time.sleep(0.1)
                job.send_signal(signal.SIGURG)
                answers = sorted(without_lines(job.stderr.readline()) for _ in wanted)
            self.assertIsNone(job.poll(), answers)
            job.terminate()

    def test_an_error_of_every_rank_is_printed_once(self) -> None:
        self.assertEqual(run(command("same_error")).stderr.count("belay: "), 1)
        # Before MPI_Init the ranks cannot agree on who speaks, and rank 0 only has a head start.
        self.assertIn(1, (run(command("same_early_error")).stderr.count("belay: ") for _ in TRIES))


unittest.main()
