#!/usr/bin/env python3
"""launcher.py MPIEXEC: mpiexec as a user sees it. The ranks are shell scripts that speak PMI-1 themselves."""

import os
import shlex
import signal
import subprocess
import sys
import unittest

from jobs import TRIES, Case, lines, survivors
from shell import run

MPIEXEC = os.path.abspath(sys.argv.pop(1))
PMI = """
ask() { echo "cmd=$*" >&$PMI_FD; read -r reply <&$PMI_FD; }
init() { ask init pmi_version=1 pmi_subversion=1; }
"""


def command(ranks: int, script: str, *options: str) -> list[str]:
    return [MPIEXEC, "-n", str(ranks), *options, "bash", "-c", PMI + script]


class Launcher(Case):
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

    def test_a_rank_that_notices_a_death_first_is_not_blamed_for_it(self) -> None:
        # mpiexec is stopped until both have failed, so it cannot tell their order.
        first = """exec 9<>$0.go 8<$0; kill -STOP $PPID; echo >&9; read -r <&8
            echo cmd=abort exitcode=16 >&$PMI_FD; kill -CONT $PPID"""
        second = "init; exec 9<>$0.go 8>$0; read -r <&9; kill -KILL $$"
        os.mkfifo(link := str(self.folder / "link"))
        os.mkfifo(f"{link}.go")
        words = [*command(1, first), link, ":", "bash", "-c", PMI + second, link]
        self.assert_fails(words, 137, "rank 1 was killed by signal 9")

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
            self.assertEqual(survivors(processes, patience=10), [])


class Options(Case):
    def test_each_program_has_its_ranks_number_and_variables(self) -> None:
        show = ["bash", "-c", PMI + "ask get_appnum; set -- $reply; echo $PMI_RANK/$PMI_SIZE $2 $A $B $C $D"]
        first = ["-np", "2", "-x", "A=a=1", "-genv", "B", "b", "-env", "C", "-c", "-x", "HOME", *show]
        second = ["-env", "C=c2", "-x", "A=a2", "-genv", "D", "d", *show]
        expected = ["0/3 appnum=0 a=1 b -c d", "1/3 appnum=0 a=1 b -c d", "2/3 appnum=1 a2 b c2 d"]
        self.assertEqual(lines([MPIEXEC, *first, ":", *second]), expected)

    def test_a_program_starts_in_its_folder_and_is_found_there(self) -> None:
        self.script("where", "pwd -P")
        words = [MPIEXEC, "-wdir", str(self.folder), *shlex.split("where : -wdir / printenv PWD : pwd")]
        self.assertEqual(lines(words), sorted([str(self.folder), "/", os.getcwd()]))
        self.assert_fails([MPIEXEC, "-wdir", "/no/such", "true"], 1, "could not enter the folder '/no/such'")

    def test_tags_start_every_line(self) -> None:
        job = run(command(2, r"printf 'a\n\nb'; echo c >&2", "--tag-output"))
        expected = [f"[{rank}] {text}" for rank in (0, 1) for text in ("", "a", "b")]
        self.assertEqual(sorted(job.stdout.splitlines()), expected)
        self.assertEqual(sorted(job.stderr.splitlines()), ["[0] c", "[1] c"])

    def test_options_of_other_launchers_do_no_harm(self) -> None:
        ignored = ["--oversubscribe", "--allow-run-as-root", "--mca", "btl", "self,sm", "--bind-to", "none"]
        self.assertEqual(lines(command(1, "echo ran", *ignored)), ["ran"])

    def test_the_time_out_of_other_launchers_is_obeyed(self) -> None:
        words = [
            "env",
            "MPIEXEC_TIMEOUT=1",
            *command(1, "trap 'echo waiting >&2' URG; sleep 60 & wait; wait"),
        ]
        for _ in TRIES:  # a rank has a fifth of a second to answer
            job = run(words)
            self.assertEqual(job.returncode, 124, job)
            if "waiting" in job.stderr:
                break
        self.assertIn("waiting\nmpiexec: the job", job.stderr)

    def test_help_lists_every_option_that_a_mistake_does(self) -> None:
        names = run([MPIEXEC, "--chec", "true"]).stderr.removesuffix(".\n").split("The options are ")[1]
        shown = run([MPIEXEC, "--help"]).stdout.replace(",", " ").split()
        self.assertLessEqual({"--check", "-np"}, set(names.split(", ")))
        self.assertLessEqual(set(names.split(", ")), set(shown))
        self.assertRegex(run([MPIEXEC, "--version"]).stdout, r"^mpiexec \(Belay\) \d+\.\d+")

    def test_mistakes_are_named(self) -> None:
        self.assert_fails([MPIEXEC, "-v", "true"], 2, "'-v' is not an option")
        self.assert_fails([MPIEXEC, "--bind-to", "cpu", "true"], 2, "takes hwthread, core,")
        self.assert_fails([MPIEXEC, "--timeout"], 2, "--timeout needs a value")
        self.assert_fails([MPIEXEC, "-genv", "A"], 2, "-genv needs a name and a value")
        self.assert_fails([MPIEXEC, "-x", "=1", "true"], 2, "-x needs the name")
        self.assert_fails([MPIEXEC, "true", ":"], 2, "no program follows ':'")
        self.assert_fails([MPIEXEC, "-n", "2147483647", "true", ":", "true"], 2, "at most 2147483647 ranks")
        self.assert_fails([MPIEXEC, "--hostfile", "/no/such", "true"], 1, "read the host file '/no/such'")
        self.assert_fails([MPIEXEC, "--hostfile", "/dev/zero", "true"], 2, "not plain text")


class Binding(Case):
    SHOW = (
        sys.executable,
        "-Sc",
        "import os; print(*sorted(os.sched_getaffinity(0)), flush=True); open(0).read()",
    )
    CORES = sorted(os.sched_getaffinity(0))

    def test_ranks_may_use_every_core_unless_they_are_bound(self) -> None:
        self.assertEqual(lines([MPIEXEC, "-n", "2", *self.SHOW]), [" ".join(map(str, self.CORES))] * 2)

    def test_bound_ranks_are_spread_evenly(self) -> None:
        words = [MPIEXEC, "-n", str(2 * len(self.CORES)), "--bind-to", "hwthread", *self.SHOW]
        self.assertEqual(sorted(map(int, lines(words))), sorted(2 * self.CORES))

    def test_binding_stays_within_the_launchers_own_cores(self) -> None:
        last = str(self.CORES[-1])
        for part in ("core", "socket", "numa"):
            words = ["taskset", "-c", last, MPIEXEC, "-n", "2", "--bind-to", part, *self.SHOW]
            self.assertEqual(lines(words), [last, last])

    @unittest.skipIf(len(CORES) < 2, "needs two cores")
    def test_a_second_job_takes_another_core(self) -> None:
        words = [MPIEXEC, "-n", "1", "--bind-to", "hwthread", *self.SHOW]
        with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as first:
            assert first.stdout
            taken = first.stdout.readline().strip()
            self.assertEqual((taken, lines(words)), (str(self.CORES[0]), [str(self.CORES[1])]))


class Handover(Case):
    """The other launchers are stand-ins that print their command line."""

    def given(self, launcher: str, *words: str) -> str:
        self.script(launcher, 'echo "$@" $BELAY_CHECK')
        return "".join(lines(self.alone_with_folder(*words)))

    def alone_with_folder(self, *words: str) -> list[str]:
        return ["env", "-i", f"PATH={self.folder}", *words]

    def test_hydra_gets_a_host_file_as_people_write_it(self) -> None:
        hosts = self.folder / "hosts"
        hosts.write_bytes(b"# rack 1\r\na:4\r\n\r\n  b slots=2 # new\r\nc\r\nc")
        words = (MPIEXEC, "--hostfile", str(hosts), "--check", "-l", "./app", "-x")
        self.assertEqual(
            self.given("mpiexec.hydra", *words), "-hosts a:4,b:2,c:2 -prepend-rank -n 8 ./app -x 1"
        )

    def test_prrte_is_told_the_variables(self) -> None:
        words = (MPIEXEC, *shlex.split("-H a,b -ppn 3 -n 7 -x A=1 -wdir /data -env B 2 ./app"))
        self.assertRegex(self.given("prterun", *words), "--host a:4,b:3 .* -x A -n 7 env -C /data B=2 ./app$")

    def test_srun_starts_the_ranks_of_an_allocation(self) -> None:
        words = ("SLURM_JOB_ID=7", MPIEXEC, "-n", "4", "--hosts", "a:2,b,a,c", "./app")
        self.assertRegex(self.given("srun", *words), "--mpi=pmi2 --ntasks=4 --nodelist=a,b ./app$")

    def test_this_host_and_a_running_step_need_no_other_launcher(self) -> None:
        self.script("size", "echo $PMI_SIZE")
        step = self.alone_with_folder("SLURM_JOB_ID=7", "SLURM_STEP_ID=0", MPIEXEC, "-n", "1", "size")
        here = self.alone_with_folder(MPIEXEC, "--hosts", f"localhost:2,{os.uname().nodename}", "size")
        self.assertEqual((lines(step), lines(here)), (["1"], ["3"] * 3))

    def test_a_missing_launcher_is_named_with_its_package(self) -> None:
        self.assert_fails(self.alone_with_folder(MPIEXEC, "--hosts", "a,b", "./app"), 127, "install mpich")
        self.assert_fails(self.alone_with_folder("SLURM_JOB_ID=7", MPIEXEC, "./app"), 127, "slurm-client")

    def test_the_time_out_holds_under_another_launcher(self) -> None:
        self.script("mpiexec.hydra", "exec sleep 60")
        words = [MPIEXEC, "--timeout", "1", "--hosts", "a,b", "./app"]
        self.assert_fails(["env", f"PATH={self.folder}:{os.environ['PATH']}", *words], 124, "")


if __name__ == "__main__":
    unittest.main()
