#!/usr/bin/env python3
"""Time Belay beside other MPIs, case by case.

Times are medians over the rounds, in microseconds. A ratio is the fastest peer's time over Belay's.
"""

import argparse
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

from implementations import KINDS, Implementation, Settings, build
from report import FLOOR, Table, draw, write_page
from samples import Sample, Samples

ROOT = Path(__file__).resolve().parents[2]
TIME_LIMIT_SECONDS = 120


@dataclass(frozen=True)
class Group:
    parts: tuple[str, ...]  # the benchmark program's own groups
    ranks: int = 2
    tcp: bool = False
    floor: str | None = None  # the part that measures the hardware for some of its cases
    mpis: tuple[str, ...] = tuple(KINDS)


# The others spin while they wait, and take a thousand times as long when there are more ranks than cores.
YIELDING = ("belay", "openmpi", "intel")
ONE_HOST = {
    "messages": Group(("messages",), floor="floor"),
    "threads": Group(("threads",)),
    "datatypes": Group(("datatypes",), floor="floor"),
    "matching": Group(("matching",)),
    "collectives": Group(("collectives",)),
    "windows": Group(("windows",), floor="floor"),
    "objects": Group(("objects",)),
    "crowded": Group(("crowded",), ranks=8),
    "launch": Group(("launch",)),
}
GROUPS = {
    **ONE_HOST,
    "tcp": Group(("messages", "collectives"), tcp=True, floor="tcp-floor"),
    "tcp-windows": Group(("windows",), tcp=True, mpis=("belay", "mpich")),  # Open MPI's stay in shared memory
    **{name: Group((name,)) for name in ["files", "sweep", "allocated", "patterns"]},
    "several-threads": Group(("several-threads",), mpis=YIELDING),
    "collectives-2": Group(("every-collective",)),
    **{f"collectives-{n}": Group(("every-collective",), ranks=n, mpis=YIELDING) for n in (3, 8, 32)},
    "scale": Group(("scale",), mpis=("belay",)),
}
LAUNCH_CASES = {"2 ranks": 2, "16 ranks": 16}


@dataclass
class Runner:
    cores: list[int]
    case: str
    belay_failed: bool = False

    def run(self, mpi: Implementation, settings: Settings, ranks: int, part: str) -> str | None:
        """Returns the job's output, or None if it failed or gave a wrong result."""
        pins = map(str, self.cores) if ranks <= len(self.cores) else ()
        command = [
            "timeout",
            "-k5",
            str(TIME_LIMIT_SECONDS),
            *mpi.command(settings, ranks, [part, self.case, *pins]),
        ]
        job = subprocess.run(
            command,
            env=mpi.environment(settings),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
        )
        if job.returncode == 0:
            return job.stdout
        print(
            f"{mpi.name} failed in {part} with code {job.returncode}:\n{job.stdout}{job.stderr}",
            file=sys.stderr,
        )
        self.belay_failed |= mpi.name == "belay"
        return None

    def time_launches(self, mpi: Implementation, settings: Settings) -> dict[str, Sample]:
        times = {}
        for case, ranks in LAUNCH_CASES.items():
            start = time.perf_counter()
            if self.case in case and self.run(mpi, settings, ranks, "launch") is not None:
                times[case] = Sample((time.perf_counter() - start) * 1e6)
        return times

    def measure(self, mpi: Implementation, group: Group) -> dict[str, Sample]:
        settings = mpi.settings(group.tcp)
        if settings is None:
            return {}
        if group is GROUPS["launch"]:
            return self.time_launches(mpi, settings)
        output = "".join(self.run(mpi, settings, group.ranks, part) or "" for part in group.parts)
        results = (line.split("\t") for line in output.splitlines() if line.count("\t") == 3)
        return {
            case: Sample(float(time), (float(before), float(after))) for case, time, before, after in results
        }

    def compare(self, mpis: list[Implementation], title: str, rounds: int) -> Table:
        """The MPIs take turns, and a different one starts each round, so that drift favours none."""
        group = GROUPS[title]
        turns = [(mpi.name, mpi, group) for mpi in mpis if mpi.name in group.mpis]
        if group.floor:
            turns.append((FLOOR, mpis[0], Group((group.floor,))))
        samples = Samples()
        for round_number in range(rounds * 3):  # the extra ones are for MPIs that missed the usual state
            first = round_number % len(turns)
            for name, mpi, part in turns[first:] + turns[:first]:
                if round_number < rounds or samples.lack(name):
                    samples.add(name, self.measure(mpi, part))
            if round_number < rounds:
                samples.find_usual_state()
        return Table(title, samples.cases(), samples.usual)


def named_prefix(text: str) -> tuple[str, Path]:
    name, _, prefix = text.partition("=")
    if name not in KINDS or not prefix:
        raise argparse.ArgumentTypeError(f"expected NAME=FOLDER, where NAME is one of {', '.join(KINDS)}")
    return name, Path(prefix).resolve()


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/benchmark/run", description=__doc__)
    add = parser.add_argument
    add(
        "--prefix",
        action="append",
        default=[],
        type=named_prefix,
        metavar="NAME=FOLDER",
        help=f"where one of {', '.join(KINDS)} is installed; Belay's default is the build folder",
    )
    add("--peer", action="append", choices=KINDS, help="compare with this peer only; `belay` means none")
    add("--group", action="append", choices=GROUPS, help="run this group only")
    add("--case", default="", metavar="TEXT", help="run only the cases whose names contain this")
    add("--rounds", type=int, default=5, help="default 5; with 0 the programs are only built")
    add("--report", type=Path, metavar="FOLDER", help="write the tables and plots there; needs matplotlib")
    add(
        "--cores",
        type=int,
        nargs=2,
        default=sorted(os.sched_getaffinity(0))[:2],
        metavar="CORE",
        help="the two cores to use; choose two that are not threads of one",
    )
    add(
        "--programs",
        type=Path,
        default=ROOT / "build-benchmark",
        metavar="FOLDER",
        help="where they are kept",
    )
    arguments = parser.parse_args()
    arguments.prefix = {"belay": ROOT / "build", **dict(arguments.prefix)}
    for name in set(arguments.peer or []) - set(arguments.prefix):
        parser.error(f"say where {name} is with --prefix {name}=FOLDER")
    if len(set(arguments.cores) & os.sched_getaffinity(0)) != 2:
        parser.error(f"two of the available cores are needed: {sorted(os.sched_getaffinity(0))}")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    names = list(dict.fromkeys(["belay", *(arguments.peer or arguments.prefix)]))
    mpis = [build(name, arguments.prefix, arguments.programs) for name in names]
    os.sched_setaffinity(0, arguments.cores)
    runner = Runner(arguments.cores, arguments.case)
    tables = []
    for title in arguments.group or GROUPS:
        if (table := runner.compare(mpis, title, arguments.rounds)).cases:
            tables.append(table)
            print(table.text(), flush=True)
    headline = [table for table in tables if table.title in ONE_HOST]
    if len(means := [mean for table in headline if (mean := table.mean())]) > 1:
        overall = geometric_mean(means)
        print(f"Geometric mean of {len(means)} of the {len(ONE_HOST)} one-host groups: {overall:.2f}x")
    if arguments.report:
        arguments.report.mkdir(parents=True, exist_ok=True)
        write_page(tables, arguments.report / "cases.md")
        draw(tables, headline, arguments.report)
    return runner.belay_failed


if __name__ == "__main__":
    sys.exit(main())
