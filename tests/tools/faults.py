#!/usr/bin/env python3
"""faults.py MPIEXEC PROGRAM LIBRARY: jobs that fail, are ended, wait, or run in poor surroundings."""

import os
import re
import resource
import shutil
import signal
import socket
import sys
import time
import unittest
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from jobs import Case, lines, worked
from shell import run

MPIEXEC, PROGRAM, LIBRARY = (os.path.abspath(sys.argv.pop(1)) for _ in range(3))
SANITIZED = re.search(rb"__[at]san_init", Path(PROGRAM).read_bytes()) is not None
NOBODY = 65534
AS_NOBODY = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
needs_two_users = unittest.skipIf(run([*AS_NOBODY, "true"]).returncode != 0, "cannot become another user")
needs_true_memory = unittest.skipIf(SANITIZED, "a sanitizer takes memory and descriptors of its own")
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def job_of(ranks: int, *arguments: str, transport: str = "auto") -> list[str]:
    return [MPIEXEC, "-n", str(ranks), "--transport", transport, PROGRAM, *arguments]


def share_of_a_core(process: int) -> float:
    """Over the next second."""
    clock = ~process << 3 | 2  # what clock_getcpuclockid gives on Linux
    used, began = time.clock_gettime(clock), time.monotonic()
    time.sleep(1)
    return (time.clock_gettime(clock) - used) / (time.monotonic() - began)


def shared_file_of(process: int) -> Path:
    return next(path for path in Path(f"/proc/{process}/fd").iterdir() if "memfd:belay" in os.readlink(path))


class Endings(Case):
    def seconds_to_end(self, how: str, transport: str, code: int, message: str) -> float:
        ranks = 3 if how == "kill" else 2  # the third ignores SIGTERM
        job = run(job_of(ranks, "fail", how, transport=transport))
        ended_at = time.monotonic()
        failed_at, *last_words = sorted(job.stdout.splitlines())
        self.assertEqual(last_words, [f"last words of {rank}" for rank in range(ranks)])
        self.assertEqual(job.returncode, code)
        self.assertIn(f"mpiexec: rank 1 {message}", job.stderr)
        return ended_at - float(failed_at)

    def test_a_failed_rank_ends_the_job_within_a_second_and_no_output_is_lost(self) -> None:
        for how, transport, code, message in (
            ("kill", "auto", 137, "was killed by signal 9"),
            ("crash", "auto", 139, "was killed by signal 11"),
            ("crash", "fabric", 139, "was killed by signal 11"),
            ("abort", "auto", 134, "was killed by signal 6"),
            ("MPI_Abort", "auto", 42, "aborted the job with code 42"),
            ("exit", "auto", 7, "exited with code 7"),
        ):
            with self.subTest(how=how, transport=transport):
                self.assert_best_try_is_under(1, partial(self.seconds_to_end, how, transport, code, message))

    def test_a_signal_ends_a_rank_that_is_still_starting_libfabric(self) -> None:
        words = [MPIEXEC, "-n", "1", "--transport", "fabric", "sh", "-c", f'echo 0 $$; exec "{PROGRAM}" hold']
        job = self.start(words)
        rank = self.processes_of(job, 1)[0]
        while "libfabric" not in Path(f"/proc/{rank}/maps").read_text():
            time.sleep(0.01)
        time.sleep(0.25)  # the libraries that it links sleep as they load
        os.kill(rank, signal.SIGTERM)
        self.assertEqual(job.wait(10), 128 + signal.SIGTERM)

    def test_an_ended_launcher_leaves_no_process_and_no_file(self) -> None:
        # A terminal sends Ctrl-C to the whole process group.
        for send, ending, transport in (
            (os.killpg, signal.SIGINT, "auto"),
            (os.kill, signal.SIGTERM, "auto"),
            (os.kill, signal.SIGKILL, "auto"),
            (os.kill, signal.SIGKILL, "fabric"),
        ):
            with self.subTest(ending=ending, transport=transport):
                job = self.start(job_of(3, "hold", transport=transport))
                ranks = self.processes_of(job, 3)
                send(job.pid, ending)
                self.assertIn(job.wait(10), (128 + ending, -ending))
                self.assert_nothing_is_left(ranks, patience=5 if ending == signal.SIGKILL else 0)

    def test_killing_both_processes_of_the_launcher_leaves_nothing_either(self) -> None:
        job = self.start(job_of(3, "hold"))
        ranks = self.processes_of(job, 3)
        job.send_signal(signal.SIGSTOP)
        os.kill(int(Path(f"/proc/{ranks[0]}/stat").read_text().split()[3]), signal.SIGKILL)
        job.kill()
        self.assert_nothing_is_left(ranks, patience=5)


class Waiting(Case):
    def test_waiting_ranks_use_under_a_hundredth_of_a_core(self) -> None:
        for transport in ("auto", "fabric"):
            with self.subTest(transport=transport):
                waiting = self.processes_of(self.start(job_of(2, "hold", transport=transport)), 2)[1]
                self.assert_best_try_is_under(0.01, partial(share_of_a_core, waiting))

    @needs_true_memory
    def test_256_idle_ranks_take_under_2_mib_each(self) -> None:
        job = self.start(job_of(256, "hold"))
        ranks = self.processes_of(job, 256)
        statuses = "".join(Path(f"/proc/{process}/status").read_text() for process in ranks)
        private = sum(map(int, re.findall(r"(?:RssAnon|VmPTE):\s+(\d+) kB", statuses)))
        each = (private + shared_file_of(ranks[0]).stat().st_blocks // 2) // len(ranks)
        print(f"{each} KiB a rank, with the process's own")
        self.assertLess(each, 2048)
        self.assertEqual((job.communicate(timeout=60)[1], job.returncode), ("", 0))


class Surroundings(Case):
    def test_shared_memory_needs_no_room_in_dev_shm(self) -> None:
        self.assertLessEqual(shutil.disk_usage("/dev/shm").total, 1 << 20)
        self.assertEqual(lines(job_of(3, "work")), worked(3))

    def test_copies_between_processes_may_be_refused(self) -> None:
        self.assertEqual(lines(job_of(3, "filtered")), worked(3))

    @needs_two_users
    def test_an_ordinary_user_can_run_a_job(self) -> None:
        self.folder.chmod(0o755)
        mpiexec, program, _ = (shutil.copy(path, self.folder) for path in (MPIEXEC, PROGRAM, LIBRARY))
        for transport in ("auto", "fabric"):
            options = ["-n", "3", "--transport", transport, "-x", f"LD_LIBRARY_PATH={self.folder}"]
            self.assertEqual(lines([*AS_NOBODY, mpiexec, *options, program, "work"], cwd="/"), worked(3))

    @needs_two_users
    def test_another_user_cannot_open_the_memory(self) -> None:
        rank = self.processes_of(self.start(job_of(2, "hold")), 2)[0]
        self.assert_fails([*AS_NOBODY, "head", "-c1", str(shared_file_of(rank))], 1, "Permission denied")
        writable = re.findall(r"rw-s .* (/.*)", Path(f"/proc/{rank}/maps").read_text())
        self.assertEqual(set(writable), {"/memfd:belay (deleted)"})

    @needs_two_users
    def test_another_user_who_comes_to_the_meeting_is_given_nothing(self) -> None:
        # Rank 1 is a script that tells us where the ranks meet, and keeps rank 0 waiting there.
        late = """ask() { echo "cmd=$*" >&$PMI_FD; read -r reply <&$PMI_FD; }
            ask barrier_in; ask get key=belay-0-0-host; echo ${reply#*value=}
            read; ask barrier_in; exec sleep 60"""
        os.mkfifo(gate := self.folder / "gate")
        job = self.start([*job_of(1, "hold"), ":", "bash", "-c", f"exec <> {gate}; {late}"])
        assert job.stdout
        name = b"\0" + bytes.fromhex(job.stdout.readline())
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as stranger:
            os.seteuid(NOBODY)
            try:
                while stranger.connect_ex(name) != 0 and job.poll() is None:
                    time.sleep(0.01)
            finally:
                os.seteuid(0)
            gate.write_text("\n")
            stranger.settimeout(10)
            self.assertEqual(socket.recv_fds(stranger, 100, 1)[:2], (b"", []))

    def sweep(self, limit: str, values: Iterable[int], cause: str) -> None:
        """Whichever step runs short, the job says why. The limit is the ranks' alone."""
        codes = set()
        for value in values:
            job = run([MPIEXEC, "-n", "3", "prlimit", f"--{limit}={value}", PROGRAM, "work"])
            codes.add(job.returncode)
            if job.returncode == 0:
                break
            self.assertLess(job.returncode, 128, job)
            self.assertRegex(job.stderr, f"{cause}|error while loading shared libraries", job)
        self.assertIn(0, codes)
        self.assertGreater(len(codes - {0, 127}), 0)

    @needs_true_memory
    def test_too_few_descriptors_are_named(self) -> None:
        self.sweep("nofile", range(4, 64), "ulimit -n")
        self.assert_fails(["prlimit", "--nofile=20", *job_of(3, "work")], 1, "ulimit -Hn")

    @needs_true_memory
    def test_too_little_memory_is_named(self) -> None:
        self.sweep("as", [size << 20 for size in (16, 18, 20, 22, 24, 32, 64, 4096)], "MPI_ERR_NO_MEM")
        self.assert_fails(["prlimit", "--fsize=100000", *job_of(3, "work")], 39, "ulimit -f")

    def test_a_rank_can_start_another_job(self) -> None:
        self.assertEqual(lines(job_of(3, "system", " ".join(job_of(2, "work")))), worked(3, 2))
        self.assertEqual(lines(job_of(3, "system", f"{PROGRAM} work")), worked(3, 1))

    def test_a_rank_keeps_every_core_for_its_threads(self) -> None:
        cores = len(os.sched_getaffinity(0))
        expected = [f"rank={rank} size=2 host=2 program={rank} cores={cores}" for rank in (0, 1)]
        self.assertEqual(lines([*job_of(1, "place"), ":", PROGRAM, "place"]), expected)

    def test_hydra_starts_the_ranks_of_other_hosts(self) -> None:
        hydra = ["env", "HYDRA_LAUNCHER=fork", "HYDRA_IFACE=lo", MPIEXEC, "--hosts", "127.0.0.2:2,127.0.0.3"]
        self.assertEqual(lines([*hydra, PROGRAM, "system", f"{PROGRAM} work"]), worked(3, 1))

    def test_a_wrong_setting_is_named_with_the_right_ones(self) -> None:
        for setting, message in (
            ("BELAY_TRANSPROT=fabric", "BELAY_TRANSPROT is not a setting.*BELAY_TRANSPORT"),
            ("BELAY_CHECK=yes", 'BELAY_CHECK is "yes", but it must be 0 or 1'),
            ("BELAY_UNEXPECTED_MIB=-1", "BELAY_UNEXPECTED_MIB .* from 0 to 1048576"),
        ):
            job = run(["env", setting, *job_of(2, "work")])
            self.assertEqual((job.returncode != 0, job.stdout), (True, ""))
            self.assertRegex(job.stderr, message)

    def test_a_launcher_that_cannot_be_spoken_to_is_refused(self) -> None:
        for sign in ("SLURM_STEP_NUM_TASKS=4", "OMPI_COMM_WORLD_SIZE=2", "PMI_SIZE=2", "PALS_RANKID=1"):
            self.assert_fails(["env", sign, PROGRAM, "work"], 16, f"{sign.split('=')[0]} is set")
        self.assert_fails(["env", "PMI_FD=77", "PMI_RANK=0", "PMI_SIZE=2", PROGRAM, "work"], 16, "PMI_FD")
        self.assertEqual(lines(["env", "SLURM_STEP_NUM_TASKS=1", PROGRAM, "work"]), worked(1))


if __name__ == "__main__":
    unittest.main()
