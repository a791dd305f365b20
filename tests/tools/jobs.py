"""Running jobs from a test, and finding what they leave behind."""

import os
import subprocess
import tempfile
import time
import unittest
from collections.abc import Callable
from pathlib import Path
from typing import Any

from shell import output, run

# Other work on the machine can delay any one try, so a check of a time passes if one of these does.
TRIES = range(3)


def lines(words: list[str], text: str = "", **settings: Any) -> list[str]:
    """The sorted output of a job that must succeed in silence."""
    return sorted(output(words, text, **settings).splitlines())


def worked(*sizes: int) -> list[str]:
    """What jobs of `faults work` print."""
    return sorted(f"{rank} of {size} worked" for size in sizes for rank in range(size))


def alive(process: int) -> bool:
    try:
        return Path(f"/proc/{process}/stat").read_text().split()[2] != "Z"
    except OSError:
        return False


def survivors(processes: list[int], patience: float = 0) -> list[int]:
    deadline = time.monotonic() + patience
    while (processes := list(filter(alive, processes))) and time.monotonic() < deadline:
        time.sleep(0.02)
    return processes


class Case(unittest.TestCase):
    """Each test has an empty folder."""

    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()
        self.shared_files = set(os.listdir("/dev/shm"))

    def script(self, name: str, text: str) -> str:
        (self.folder / name).write_text(f"#!/bin/sh\n{text}\n")
        (self.folder / name).chmod(0o755)
        return str(self.folder / name)

    def start(self, words: list[str]) -> "subprocess.Popen[str]":
        """Starts a job in the folder, which also takes its temporary files."""
        pipe = subprocess.PIPE
        environment = os.environ | {"TMPDIR": str(self.folder)}
        job = subprocess.Popen(
            words,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            text=True,
            cwd=self.folder,
            env=environment,
            process_group=0,
        )
        self.enterContext(job)
        self.addCleanup(job.kill)
        return job

    def processes_of(self, job: "subprocess.Popen[str]", ranks: int) -> list[int]:
        """By rank. Each prints its rank and its process first."""
        assert job.stdout
        pairs = sorted([*map(int, job.stdout.readline().split())] for _ in range(ranks))
        return [process for _, process in pairs]

    def assert_fails(self, words: list[str], code: int, message: str) -> None:
        job = run(words)
        self.assertEqual(job.returncode, code, job)
        self.assertIn(message, job.stderr)

    def assert_best_try_is_under(self, bound: float, measure: Callable[[], float]) -> None:
        results = []
        for _ in TRIES:
            results.append(measure())
            if results[-1] < bound:
                return
        self.fail(f"none of {results} is under {bound}")

    def assert_nothing_is_left(self, processes: list[int], patience: float = 0) -> None:
        self.assertEqual(survivors(processes, patience), [])
        self.assertEqual(os.listdir(self.folder), [])
        self.assertEqual(set(os.listdir("/dev/shm")), self.shared_files)
