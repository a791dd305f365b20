#!/usr/bin/env python3
"""slurm.py MPIEXEC PROGRAM MANUAL: jobs under the Slurm that slurm.sh has started."""

import os
import re
import shlex
import sys
import unittest
from pathlib import Path

from jobs import Case, lines, worked
from shell import run

MPIEXEC, PROGRAM, MANUAL = (os.path.abspath(sys.argv.pop(1)) for _ in range(3))
PROTOCOLS = ("--mpi=pmi2", "--mpi=pmix")
# Unless they are quiet, these say so when a job has to wait for the one before it to be cleared away.
SRUN = ("srun", "--quiet")
ALLOCATE = ("salloc", "--quiet", "--ntasks=4")


class Srun(Case):
    def test_ranks_make_one_job_on_both_transports(self) -> None:
        for protocol in PROTOCOLS:
            for transport in ("auto", "fabric"):
                words = ["env", f"BELAY_TRANSPORT={transport}", *SRUN, protocol, "-n3", PROGRAM, "work"]
                self.assertEqual(lines(words), worked(3))

    def test_without_a_protocol_no_rank_runs(self) -> None:
        job = run([*SRUN, "--mpi=none", "-n3", PROGRAM, "work"])
        self.assertEqual((job.returncode, job.stdout), (16, ""))
        self.assertIn("srun --mpi=pmix", job.stderr)

    def test_a_failed_rank_ends_the_job(self) -> None:
        for protocol in PROTOCOLS:
            for how, kill in (("MPI_Abort", "0"), ("crash", "1")):
                job = run([*SRUN, protocol, f"--kill-on-bad-exit={kill}", "-n2", PROGRAM, "fail", how])
                self.assertNotEqual(job.returncode, 0, job)
                self.assertIn("last words of 0", job.stdout)

    def test_a_rank_can_start_another_job(self) -> None:
        command = f"{PROGRAM} work && {MPIEXEC} -n 3 {PROGRAM} work"
        for protocol in PROTOCOLS:
            self.assertEqual(lines([*SRUN, protocol, "-n2", PROGRAM, "system", command]), worked(2, 1, 3))

    def test_the_batch_script_of_the_manual(self) -> None:
        (self.folder / "job.sh").write_text(
            re.findall(r"(?s)```sh\n(#!.*?#SBATCH.*?)```", Path(MANUAL).read_text())[0]
        )
        (self.folder / "solver").symlink_to(PROGRAM)
        path = f"PATH={os.path.dirname(MPIEXEC)}:{os.environ['PATH']}"
        lines(["env", path, "sbatch", "--wait", "job.sh"], cwd=self.folder)
        output = re.sub(r"(?m)^srun: (?!error).*\n", "", (self.folder / "solver.out").read_text())
        self.assertEqual(sorted(output.splitlines()), worked(4, 4))


class Handover(Case):
    def test_the_allocation_gives_the_size_and_srun_starts_the_ranks(self) -> None:
        self.assertEqual(lines([*ALLOCATE, MPIEXEC, PROGRAM, "work"]), worked(4))
        words = [MPIEXEC, *shlex.split("-n 2 --hosts node --tag-output -x A=a printenv A SLURM_PROCID")]
        self.assertEqual(lines([*ALLOCATE, *words]), ["0: 0", "0: a", "1: 1", "1: a"])

    def test_several_programs_make_one_job(self) -> None:
        self.assertEqual(
            lines([*ALLOCATE, MPIEXEC, PROGRAM, "work", ":", "-n", "2", PROGRAM, "work"]), worked(3)
        )

    def test_their_arguments_arrive_unchanged(self) -> None:
        arguments = ["", "it's", "two words", "%t", "#", "$HOME", "a\\", '"']
        second = ["-wdir", "/usr", "-env", "A", "b c", "printenv", "A"]
        words = [MPIEXEC, "printf", r"%s\n", *arguments, ":", *second]
        self.assertEqual(lines([*ALLOCATE, *words]), sorted([*arguments, "b c"]))

    def test_the_time_out_holds(self) -> None:
        self.assert_fails([*ALLOCATE, MPIEXEC, "--timeout", "1", "sleep", "60"], 124, "")


if __name__ == "__main__":
    unittest.main()
