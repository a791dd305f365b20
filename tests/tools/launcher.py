#!/usr/bin/env python3
"""launcher.py MPIEXEC: mpiexec as a user sees it. The ranks are shell scripts that speak PMI-1 themselves."""

import os
import signal
import subprocess
import sys
import time
import unittest
from pathlib import Path

MPIEXEC = sys.argv.pop(1)
PMI = """
ask() { echo "cmd=$*" >&$PMI_FD; read -r reply <&$PMI_FD; }
init() { ask init pmi_version=1 pmi_subversion=1; }
"""


def command(ranks: int, script: str, *options: str) -> list[str]:
    return [MPIEXEC, "-n", str(ranks), *options, "bash", "-c", PMI + script]


def run(words: list[str], text: str = "") -> subprocess.CompletedProcess[str]:
    return subprocess.run(words, input=text, capture_output=True, text=True, timeout=30, check=False)


def lines(words: list[str], text: str = "") -> list[str]:
    job = run(words, text)
    assert (job.returncode, job.stderr) == (0, ""), job
    return sorted(job.stdout.splitlines())


def alive(process: int) -> bool:
    try:
        return Path(f"/proc/{process}/stat").read_text().split()[2] != "Z"
    except OSError:
        return False


class Launcher(unittest.TestCase):
    def assert_fails(self, words: list[str], code: int, message: str) -> None:
        job = run(words)
        self.assertEqual(job.returncode, code, job)
        self.assertIn(message, job.stderr)

    def test_more_ranks_than_cores_each_know_their_place(self) -> None:
        expected = sorted(f"{rank}/33" for rank in range(33))
        self.assertEqual(lines(command(33, "echo $PMI_RANK/$PMI_SIZE")), expected)

    def test_arguments_arrive_unchanged(self) -> None:
        arguments = ["", "$HOME", "*", "--help", "-n", "two words"]
        self.assertEqual(lines([MPIEXEC, "-np", "1", "printf", "%s\n", *arguments]), sorted(arguments))

    def test_options_become_variables(self) -> None:
        job = command(1, "echo $BELAY_TRANSPORT $BELAY_CHECK", "--transport", "fabric", "--check")
        self.assertEqual(lines(job), ["fabric 1"])

    def test_only_rank_0_reads_standard_input(self) -> None:
        self.assertEqual(lines(command(3, "echo $PMI_RANK:$(cat)"), "text"), ["0:text", "1:", "2:"])

    def test_lines_stay_whole(self) -> None:
        script = "for line in {1..20}; do for piece in {1..50}; do printf %0200d $PMI_RANK; done; echo; done"
        expected = [f"{rank:0200d}" * 50 for rank in range(4) for _ in range(20)]
        self.assertEqual(lines(command(4, script)), expected)

    def test_unfinished_lines_are_kept_apart(self) -> None:
        self.assertEqual(lines(command(3, "printf $PMI_RANK")), ["0", "1", "2"])

    def test_a_failing_rank_gives_its_code_and_last_words(self) -> None:
        job = run(command(3, "if ((PMI_RANK == 1)); then printf why >&2; exit 7; fi; exec sleep 60"))
        self.assertEqual((job.returncode, job.stderr), (7, "why\nmpiexec: rank 1 exited with code 7.\n"))

    def test_a_killed_rank_is_named(self) -> None:
        script = "((PMI_RANK == 2)) && kill -KILL $$; trap '' TERM; exec sleep 60"
        self.assert_fails(command(3, script), 137, "rank 2 was killed by signal 9")

    def test_abort_never_turns_into_success(self) -> None:
        for code, exit_code in ((3, 3), (256, 1), (-1, 255)):
            script = f"init; ((PMI_RANK == 1)) && ask abort exitcode={code}; exec sleep 60"
            self.assert_fails(command(2, script), exit_code, f"rank 1 aborted the job with code {code}")

    def test_ranks_exchange_values_in_each_of_several_sessions(self) -> None:
        script = """for session in 1 2; do
          init; ask put kvsname=any key=$session-$PMI_RANK value=$session from $PMI_RANK; ask barrier_in
          ask get kvsname=any key=$session-$((1 - PMI_RANK)); echo $PMI_RANK got ${reply#*value=}
          ask finalize
        done"""
        expected = [f"{rank} got {session} from {1 - rank}" for rank in (0, 1) for session in (1, 2)]
        self.assertEqual(lines(command(2, script)), expected)

    def test_a_rank_that_leaves_the_others_waiting_ends_the_job(self) -> None:
        stay = "; ((PMI_RANK == 0)) && exit 0; init; ask barrier_in"
        self.assert_fails(command(2, "true" + stay), 1, "rank 0 exited without calling MPI_Init")
        self.assert_fails(command(2, "init" + stay), 1, "rank 0 exited without calling MPI_Finalize")
        self.assert_fails(command(2, "init; ask finalize" + stay), 1, "wait for it to start MPI again")

    def test_a_failure_after_finalizing_lets_the_others_finish(self) -> None:
        job = run(command(2, "init; ask finalize; ((PMI_RANK == 0)) && exit 5; sleep 0.1; echo saved"))
        self.assertEqual((job.returncode, job.stdout), (5, "saved\n"))

    def test_an_unknown_request_is_refused(self) -> None:
        self.assert_fails(command(1, "ask spawn"), 1, "not a PMI-1 request")

    def test_bad_command_lines_are_explained(self) -> None:
        for count in ("0", "-1", "2x", "", "99999999999"):
            self.assert_fails([MPIEXEC, "-n", count, "true"], 2, "-n takes a whole number")
        self.assert_fails([MPIEXEC, "--transport", "tcp", "true"], 2, "auto or fabric")
        self.assert_fails([MPIEXEC, "--sideways", "true"], 2, "--sideways")
        self.assert_fails([MPIEXEC, "-n", "2"], 2, "no program")
        self.assert_fails([MPIEXEC, "./no such program"], 127, "could not run './no such program'")
        self.assert_fails([MPIEXEC, os.devnull], 126, "Permission denied")
        self.assert_fails([MPIEXEC, "-n", "2147483647", "true"], 1, "ulimit -Hn")

    def test_the_time_out_ends_the_job(self) -> None:
        self.assert_fails(command(2, "exec sleep 60", "--timeout", "1"), 124, "time-out of 1 s")

    def test_a_closed_reader_ends_the_job(self) -> None:
        with subprocess.Popen([MPIEXEC, "-n", "2", "yes"], stdout=subprocess.PIPE) as job:
            assert job.stdout
            job.stdout.close()
            self.assertEqual(job.wait(30), 128 + signal.SIGPIPE)

    def test_no_process_outlives_the_launcher(self) -> None:
        for ending in (signal.SIGTERM, signal.SIGINT, signal.SIGKILL):
            words = command(2, "sleep 60 & echo $$ $!; wait")
            with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as job:
                assert job.stdout
                processes = [int(word) for _ in range(2) for word in job.stdout.readline().split()]
                job.send_signal(ending)
                self.assertIn(job.wait(30), (128 + ending, -ending))
            deadline = time.monotonic() + 10
            while any(map(alive, processes)) and time.monotonic() < deadline:
                time.sleep(0.02)
            self.assertEqual([alive(process) for process in processes], [False] * 4)


if __name__ == "__main__":
    unittest.main()
