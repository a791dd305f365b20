"""The times of one group, and the choice of those that can be compared."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import median, median_low

from report import FLOOR, Case

# A virtual machine's cores share a cache at some times and not at others, which changes a flag's time more
# than this. Times are compared only from the state that a group found most often.
SAME_DISTANCE = 1.7


@dataclass(frozen=True)
class Sample:
    microseconds: float
    flags: tuple[float, ...] = (0,)  # before and after


class Samples:
    def __init__(self) -> None:
        self.by_case: dict[str, dict[str, list[Sample]]] = defaultdict(lambda: defaultdict(list))
        self.flags: list[float] = []
        self.usual = 0.0

    def add(self, mpi: str, cases: dict[str, Sample]) -> None:
        for case, sample in cases.items():
            self.by_case[case][mpi].append(sample)
            self.flags += sample.flags

    def find_usual_state(self) -> None:
        self.usual = median_low(self.flags or [0])

    def usual_times(self, samples: list[Sample]) -> list[float]:
        low, high = self.usual / SAME_DISTANCE, self.usual * SAME_DISTANCE
        return [each.microseconds for each in samples if low <= min(each.flags) <= max(each.flags) <= high]

    def lack(self, mpi: str) -> bool:
        """Whether it ran some case, but never in the usual state."""
        return any(mpi in each and not self.usual_times(each[mpi]) for each in self.by_case.values())

    def cases(self) -> list[Case]:
        return [
            Case(case, {mpi: median(times) for mpi in each if (times := self.usual_times(each[mpi]))})
            for case, each in self.by_case.items()
            if set(each) != {FLOOR}
        ]
