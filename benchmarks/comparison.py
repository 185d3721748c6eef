"""Runs a benchmark on this checkout and on another commit, in turns, and compares their figures.

Each side runs its own benchmark code on its own source, in a process of its own. All that they
share is this interpreter with its packages, and the output of `--json`.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import median
from typing import Any

import click

from benchmarks.report import format_value, progress
from tests.releases.history import CHECKOUT, unpack

Run = dict[str, dict[str, dict[str, Any]]]  # each figure's fields, by benchmark and by name


class RunFailed(Exception):
    pass


@dataclass(frozen=True)
class Comparison:
    """One figure's value in each round. A side that doesn't report it has no values."""

    label: str
    unit: str
    here: list[float]
    there: list[float]

    @property
    def ratios(self) -> list[float]:
        """Round by round, since a machine's speed drifts least between neighbouring runs."""
        if len(self.here) != len(self.there) or 0 in self.there:
            return []
        return [here / there for here, there in zip(self.here, self.there, strict=True)]

    def as_json(self) -> dict[str, Any]:
        return asdict(self) | {"ratios": self.ratios}


def compare(commit: str, arguments: Sequence[str], rounds: int) -> dict[str, dict[str, Comparison]]:
    """`arguments` are those of `python -m benchmarks`. The result is by benchmark and figure."""
    here: list[Run] = []
    there: list[Run] = []
    with tempfile.TemporaryDirectory(prefix="tocsin-against-") as folder:
        unpack(commit, Path(folder), CHECKOUT)
        sides = [(commit, Path(folder), there), ("this checkout", CHECKOUT, here)]
        for number in range(1, rounds + 1):
            for name, root, runs in sides:
                progress(f"Round {number} of {rounds}: {name}")
                runs.append(_run(name, root, arguments))
            sides.reverse()  # so that going first favours neither

    found: dict[str, dict[str, Comparison]] = {}
    for run in (*here, *there):
        for benchmark, figures in run.items():
            for name, figure in figures.items():
                values = (_values(runs, benchmark, name) for runs in (here, there))
                comparison = Comparison(figure["label"], figure["unit"], *values)
                found.setdefault(benchmark, {}).setdefault(name, comparison)
    return found


def _run(name: str, root: Path, arguments: Sequence[str]) -> Run:
    # PYTHONPATH comes before the installed Tocsin, also in the processes that a benchmark starts.
    result = subprocess.run(
        [sys.executable, "-m", "benchmarks", *arguments, "--json"],
        cwd=root,
        env=os.environ | {"PYTHONPATH": os.pathsep.join([str(root / "src"), str(root)])},
        stdout=subprocess.PIPE,
        check=False,
    )
    if result.returncode == click.UsageError.exit_code:
        raise RunFailed(
            f"There is nothing to compare: {name} has no `{' '.join(arguments)}`. "
            "Its own message, above, says which benchmarks and parts it has."
        )
    if result.returncode != 0:
        raise RunFailed(f"The benchmark of {name} failed. Its own message is above.")
    run: Run = json.loads(result.stdout.splitlines()[-1])["benchmarks"]
    return run


def _values(runs: Sequence[Run], benchmark: str, name: str) -> list[float]:
    return [run[benchmark][name]["value"] for run in runs if name in run.get(benchmark, {})]


def table(commit: str, comparisons: dict[str, Comparison]) -> Iterator[str]:
    rows = [("Median (lowest to highest)", "", "This checkout", commit, "Ratio")]
    for each in comparisons.values():
        here, there = (_summary(values, format_value) for values in (each.here, each.there))
        rows.append((each.label, each.unit, here, there, _summary(each.ratios, "{:.2f}".format)))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(map(str.ljust, row, widths)).rstrip()


def _summary(values: Sequence[float], write: Callable[[float], str]) -> str:
    if not values:
        return "-"
    lowest, middle, highest = map(write, (min(values), median(values), max(values)))
    return middle if lowest == highest else f"{middle} ({lowest} to {highest})"
