"""The results of a comparison, as tables and plots."""

from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

FLOOR = "floor"
NEAR_THE_FLOOR = 1.3
UNITS = {"B": 1, "KiB": 1 << 10, "MiB": 1 << 20}


@dataclass(frozen=True)
class Case:
    name: str
    times: dict[str, float]  # by MPI, and perhaps the floor

    def ratio(self) -> float | None:
        peers = [time for name, time in self.times.items() if name not in ("belay", FLOOR)]
        return min(peers) / self.times["belay"] if peers and "belay" in self.times else None

    def lost(self) -> bool:
        return (self.ratio() or 1) < 1 and self.times["belay"] > NEAR_THE_FLOOR * self.times.get(FLOOR, 0)


@dataclass(frozen=True)
class Table:
    title: str
    cases: list[Case]
    flag: float = 0  # the time of a bare flag between the cores, if the ranks were pinned

    def ratios(self) -> list[float]:
        return [ratio for case in self.cases if (ratio := case.ratio())]

    def mean(self) -> float | None:
        return geometric_mean(self.ratios()) if self.ratios() else None

    def rows(self) -> list[list[str]]:
        names = sorted(
            {name for case in self.cases for name in case.times},
            key=lambda name: (name != "belay", name == FLOOR, name),
        )
        rows = [[f"{self.title} (flag {self.flag})" if self.flag else self.title, *names, "ratio"]]
        for case in self.cases:
            times = (
                f"{float(f'{case.times[name]:.3g}'):.10g}" if name in case.times else "-" for name in names
            )
            rows.append([case.name, *times, as_ratio(case.ratio())])
        return [*rows, ["geometric mean", *[""] * len(names), as_ratio(self.mean())]]

    def text(self) -> str:
        return (
            "\n".join(f"{row[0]:<40}" + "".join(f"{cell:>10}" for cell in row[1:]) for row in self.rows())
            + "\n"
        )


def as_ratio(ratio: float | None) -> str:
    return f"{ratio:.2f}x" if ratio else ""


def markdown(rows: list[list[str]]) -> str:
    ruled = [rows[0], ["---", *["---:"] * (len(rows[0]) - 1)], *rows[1:]]
    return "".join(f"| {' | '.join(row)} |\n" for row in ruled)


def write_page(tables: list[Table], path: Path) -> None:
    lost = [
        [f"{table.title}: {case.name}", as_ratio(case.ratio())]
        for table in tables
        for case in table.cases
        if case.lost()
    ]
    parts = [
        "# Every case of the benchmark\n",
        "`tools/benchmark/run --report` writes this page. Times are in microseconds.\n"
        "[The performance page](../performance.md) gives the method.\n",
        f"## Lost\n\nA peer is faster in these, and Belay is not within {NEAR_THE_FLOOR}x of a floor.\n",
        markdown([["case", "ratio"], *lost]),
        *(f"## {table.title}\n\n{markdown(table.rows())}" for table in tables),
    ]
    path.write_text("\n".join(parts))


def draw(tables: list[Table], headline: list[Table], folder: Path) -> None:
    from matplotlib import pyplot, rcParams  # type: ignore[import]  # only reports need it

    rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "belay"})
    figure, axes = pyplot.subplots(figsize=(8, 12), layout="constrained")
    for table in headline:
        cases = [case for case in table.cases if case.ratio()]
        bars = axes.barh(
            [f"{table.title}: {case.name}" for case in cases], [ratio - 1 for ratio in table.ratios()], left=1
        )
        axes.bar_label(bars, [as_ratio(ratio) for ratio in table.ratios()], padding=3)
    axes.set(xscale="log", xlabel="the fastest peer's time over Belay's", ymargin=0.01)
    axes.invert_yaxis()
    axes.axvline(1, color="black")
    figure.savefig(folder / "ratios.svg", metadata={"Date": None, "Creator": None})

    figure, axes = pyplot.subplots(figsize=(8, 5), layout="constrained")
    sweep = [case for table in tables if table.title == "sweep" for case in table.cases]
    sizes = [max(1, int(case.name.split()[-2]) * UNITS[case.name.split()[-1]]) for case in sweep]
    for name in sweep[0].times if sweep else ():
        axes.loglog(
            sizes, [case.times.get(name) for case in sweep], label=name, linewidth=3 if name == "belay" else 1
        )
    axes.set(xlabel="bytes", ylabel="microseconds, one way")
    axes.legend()
    figure.savefig(folder / "sizes.svg", metadata={"Date": None, "Creator": None})
