#!/usr/bin/env python3
"""deadlocks.py MPIEXEC PROGRAM: a deadlock is named, and a slow job is left alone."""

import subprocess
import sys
import unittest

MPIEXEC, PROGRAM = sys.argv.pop(1), sys.argv.pop(1)
ERR_OTHER = 16


def run(name):
    words = [MPIEXEC, "-n", "3", "--timeout", "20", PROGRAM, name]
    return subprocess.run(words, capture_output=True, text=True, check=False)


class Deadlocks(unittest.TestCase):
    def expect(self, name, *lines):
        job = run(name)
        self.assertEqual((job.returncode, job.stderr.count("deadlock")), (ERR_OTHER, 1), job.stderr)
        for line in lines:
            self.assertIn(line, job.stderr)

    def test_a_near_miss_is_shown(self):
        wait = "rank 1: MPI_Recv waits for a message from rank 0 with tag 2 on MPI_COMM_WORLD"
        self.expect("wrong_tag", f"{wait} (unmatched: rank 0 sent tag 1)", "rank 2: MPI_Finalize")

    def test_a_cycle_of_sends(self):
        self.expect("all_send_first", "rank 2: MPI_Send waits for rank 0 to receive 400000 bytes")

    def test_a_collective_that_one_rank_skips(self):
        self.expect("missing_barrier", "MPI_Barrier waits for", "rank 2: MPI_Finalize")

    def test_ranks_that_can_still_proceed_are_not_stuck(self):
        for name in ("slow_rank", "sleepy_ring", "other_thread"):
            job = run(name)
            self.assertEqual((job.returncode, job.stderr), (0, ""), name)


unittest.main()
