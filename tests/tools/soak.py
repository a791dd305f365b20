#!/usr/bin/env python3
"""Runs seeded jobs of soak.cpp on more ranks than cores, and kills a rank of every second one."""

import argparse
import itertools
import os
import random
import signal
import time
import unittest
from pathlib import Path

from jobs import Case

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("mpiexec", type=Path)
parser.add_argument("program", type=Path)
parser.add_argument("--seconds", type=float, default=2, help="start jobs for this long")
parser.add_argument("--seed", type=int, default=1, help="of the first job; each later one adds 1")
OPTIONS = parser.parse_args()

STEPS = 150
FOR_EVER = 1 << 60
SECONDS_OF_A_HANG = 200
SECONDS_TO_END = 10  # after a kill, on a machine that other tests keep busy


class Soak(Case):
    def job(self, seed: int) -> None:
        draw = random.Random(seed)
        ranks = len(os.sched_getaffinity(0)) + draw.randint(1, 5)
        killing = seed % 2 == 0
        transport, budget = draw.choice(["auto", "auto", "auto", "fabric"]), draw.choice(["0", "1", "64"])
        words = [str(OPTIONS.mpiexec.resolve()), "-n", str(ranks), "--timeout", str(SECONDS_OF_A_HANG)]
        words += ["--transport", transport, "-genv", "BELAY_UNEXPECTED_MIB", budget]
        words += ["sh", "-c", 'echo $PMI_RANK $$; exec "$@"', "rank", str(OPTIONS.program.resolve())]
        job = self.start([*words, str(seed), str(FOR_EVER if killing else STEPS)])
        processes = self.processes_of(job, ranks)
        if killing:
            time.sleep(draw.random() ** 3)  # often while the job is starting
            victim = draw.randrange(ranks)
            ending = draw.choice([signal.SIGKILL, signal.SIGTERM, signal.SIGALRM])
            self.assertIsNone(job.poll(), job.poll() is None or job.communicate())
            os.kill(processes[victim], ending)
            errors = job.communicate(timeout=SECONDS_TO_END)[1]
            self.assertEqual(job.returncode, 128 + ending, errors)
            self.assertIn(f"mpiexec: rank {victim} was killed by signal {ending.value}", errors)
            self.assertNotIn("soak: wrong", errors)
        else:
            errors = job.communicate()[1]
            self.assertEqual((job.returncode, errors), (0, ""))
        self.assert_nothing_is_left(processes)

    def test_no_hang_no_wrong_word_and_no_leftovers(self) -> None:
        deadline = time.monotonic() + OPTIONS.seconds
        for seed in itertools.count(OPTIONS.seed):
            with self.subTest(seed=seed):
                self.job(seed)
            if seed > OPTIONS.seed and time.monotonic() > deadline:
                print(f"ran the seeds {OPTIONS.seed} to {seed}")
                break


if __name__ == "__main__":
    unittest.main(argv=["soak"])
