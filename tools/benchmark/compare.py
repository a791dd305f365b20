#!/usr/bin/env python3
"""Time Belay beside other MPIs, case by case.

Times are medians over the rounds, in microseconds. A ratio is the fastest peer's time over Belay's.
"""

import argparse
import os
import subprocess
import sys
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean, median

from implementations import KINDS, Implementation, Settings, build

ROOT = Path(__file__).resolve().parents[2]
TIME_LIMIT_SECONDS = 120


@dataclass(frozen=True)
class Group:
    parts: tuple[str, ...]  # the benchmark program's own groups
    ranks: int = 2
    tcp: bool = False


ONE_HOST = {
    **{
        name: Group((name,))
        for name in ["messages", "threads", "datatypes", "matching", "collectives", "windows", "objects"]
    },
    "crowded": Group(("crowded",), ranks=8),
    "launch": Group(("launch",)),
}
GROUPS = {
    **ONE_HOST,
    "tcp": Group(("messages", "collectives"), tcp=True),
    "tcp-windows": Group(("windows",), tcp=True),
    "files": Group(("files",)),
    "sweep": Group(("sweep",)),
    "allocated": Group(("allocated",)),
}
LAUNCH_CASES = {"2 ranks": 2, "16 ranks": 16}

# case -> MPI -> one time for each round
Samples = dict[str, dict[str, list[float]]]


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

    def time_launches(self, mpi: Implementation, settings: Settings) -> dict[str, float]:
        times = {}
        for case, ranks in LAUNCH_CASES.items():
            start = time.perf_counter()
            if self.case in case and self.run(mpi, settings, ranks, "launch") is not None:
                times[case] = (time.perf_counter() - start) * 1e6
        return times

    def measure(self, mpi: Implementation, group: Group) -> dict[str, float]:
        settings = mpi.settings(group.tcp)
        if settings is None:
            return {}
        if group is GROUPS["launch"]:
            return self.time_launches(mpi, settings)
        output = "".join(self.run(mpi, settings, group.ranks, part) or "" for part in group.parts)
        results = (line.split("\t") for line in output.splitlines() if line.count("\t") == 1)
        return {case: float(value) for case, value in results if value != "unsupported"}

    def sample(self, mpis: list[Implementation], group: Group, rounds: int) -> Samples:
        """The MPIs take turns, and a different one starts each round, so that drift favours none."""
        samples: Samples = defaultdict(lambda: defaultdict(list))
        for round_number in range(rounds):
            first = round_number % len(mpis)
            for mpi in mpis[first:] + mpis[:first]:
                for case, microseconds in self.measure(mpi, group).items():
                    samples[case][mpi.name].append(microseconds)
        return samples


def print_row(title: str, cells: list[str]) -> None:
    print(f"{title:<36}" + "".join(f"{cell:>10}" for cell in cells), flush=True)


def print_group(title: str, samples: Samples, names: list[str]) -> float | None:
    """Returns the geometric mean of the ratios, if any case has one."""
    print_row(title, [*names, "ratio"])
    ratios = []
    for case, times in samples.items():
        medians = {name: median(rounds) for name, rounds in times.items()}
        cells = [f"{float(f'{medians[name]:.3g}'):.10g}" if name in medians else "-" for name in names]
        belay = medians.pop("belay", None)
        if belay and medians:
            ratios.append(min(medians.values()) / belay)
            cells.append(f"{ratios[-1]:.2f}x")
        print_row(f"  {case}", cells)
    if not ratios:
        return None
    mean = geometric_mean(ratios)
    print_row(f"  geometric mean of {len(ratios)}", [*[""] * len(names), f"{mean:.2f}x"])
    return mean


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
    means = {}
    for title in arguments.group or GROUPS:
        samples = runner.sample(mpis, GROUPS[title], arguments.rounds)
        if samples and (mean := print_group(title, samples, names)) and title in ONE_HOST:
            means[title] = mean
    if len(means) > 1:
        overall = geometric_mean(means.values())
        print(f"Geometric mean of {len(means)} of the {len(ONE_HOST)} one-host groups: {overall:.2f}x")
    return runner.belay_failed


if __name__ == "__main__":
    sys.exit(main())
