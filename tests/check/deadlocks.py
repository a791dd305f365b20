#!/usr/bin/env python3
"""deadlocks.py MPIEXEC PROGRAM: a deadlock is named, and a slow job is left alone."""

import os
import re
import signal
import subprocess
import sys
import time
import unittest

MPIEXEC, PROGRAM = sys.argv.pop(1), sys.argv.pop(1)
ERR_OTHER = 16
TRANSPORTS = ("auto", "fabric")


def command(name, transport="auto"):
    return [MPIEXEC, "-n", "3", "--timeout", "20", "--transport", transport, PROGRAM, name]


def run(name, transport="auto"):
    return subprocess.run(command(name, transport), capture_output=True, text=True, check=False)


def without_lines(report):
    return re.sub(r" at deadlocks.c:\d+", "", report)


class Deadlocks(unittest.TestCase):
    def expect(self, name, *lines):
        for transport in TRANSPORTS:
            job = run(name, transport)
            self.assertEqual(
                (job.returncode, job.stderr.count("belay: deadlock")), (ERR_OTHER, 1), job.stderr
            )
            for line in lines:
                self.assertIn(line, without_lines(job.stderr))

    def test_a_near_miss_is_shown(self):
        wait = "rank 1: MPI_Recv waits for a message from rank 0 with tag 2 on MPI_COMM_WORLD"
        self.expect("wrong_tag", f"{wait} (unmatched: rank 0 sent tag 1)", "rank 2: MPI_Finalize")

    def test_a_cycle_of_sends(self):
        self.expect("all_send_first", "rank 2: MPI_Send waits for rank 0 to receive 400000 bytes")

    def test_a_collective_that_one_rank_skips(self):
        self.expect("missing_barrier", "MPI_Barrier waits for", "rank 2: MPI_Finalize")

    @unittest.skipIf(
        os.environ.get("SANITIZER") == "thread", "it has a thread of its own, which is never stuck"
    )
    def test_every_thread_waits(self):
        self.expect("all_threads", "rank 2: MPI_Recv waits for a message from rank 2")

    def test_a_cycle_of_locks(self):
        self.expect("locks", "rank 2: MPI_Win_lock waits for")

    def test_an_epoch_that_no_origin_starts(self):
        self.expect("epochs", "rank 0: MPI_Win_wait waits for", "MPI_Win_fence waits for")

    def test_ranks_that_can_still_proceed_are_not_stuck(self):
        for transport in TRANSPORTS:
            for name in ("slow_rank", "sleepy_ring", "other_thread", "slow_locks"):
                job = run(name, transport)
                self.assertEqual((job.returncode, job.stderr), (0, ""), name)

    def test_a_stalled_job_says_what_it_waits_for_and_goes_on(self):
        with subprocess.Popen(command("stall"), stderr=subprocess.PIPE, text=True) as job:
            self.assertEqual(job.stderr.readline(), "stalled\n")
            wait = "MPI_Recv waits for a message from rank 0 with tag 3 on MPI_COMM_WORLD"
            wanted = [
                "belay: rank 0: computes or polls, in or after MPI_Barrier\n",
                f"belay: rank 1: {wait}\n",
                f"belay: rank 2: {wait}\n",
            ]
            answers = []
            while answers != wanted and job.poll() is None:  # until the two have fallen asleep
                time.sleep(0.1)
                job.send_signal(signal.SIGURG)
                answers = sorted(without_lines(job.stderr.readline()) for _ in wanted)
            self.assertIsNone(job.poll(), answers)
            job.terminate()

    def test_an_error_of_every_rank_is_printed_once(self):
        for name in ("same_error", "same_early_error"):
            self.assertEqual(run(name).stderr.count("belay: "), 1, name)


unittest.main()
