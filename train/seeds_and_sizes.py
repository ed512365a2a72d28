"""What several runs show together: the spread between seeds, and the best result for each amount of compute."""

import dataclasses
import math
import statistics
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

_FREE_BETWEEN_SEEDS = ("recipe.seed", "data", "init_from")  # The last two are paths. Hashes say what they hold.


@dataclasses.dataclass(frozen=True)
class Spread:
    mean: float
    deviation: float | None  # The standard deviation between runs. None for one run.


@dataclasses.dataclass(frozen=True)
class Group:
    """Runs that differ only in their seed."""

    runs: list[str]
    held_out: dict[str, Spread]  # Of their last figures. Empty while some runs have got further than others.


class FrontierPoint(NamedTuple):
    flops: float
    value: float  # Of the held-out figure. Lower is better.
    run: str  # The first of its group.


def group_by_seed(settings: Mapping[str, Mapping[str, Any]]) -> list[list[str]]:
    groups: dict[str, list[str]] = {}
    for run, each in settings.items():
        fixed = {name: value for name, value in each.items() if name not in _FREE_BETWEEN_SEEDS}
        groups.setdefault(repr(sorted(fixed.items())), []).append(run)
    return list(groups.values())


def spreads(figures: Sequence[Mapping[str, float]]) -> dict[str, Spread]:
    """Of the figures that all the runs have.

    >>> spreads([{"regret": 1.0, "loss": 0.0}, {"regret": 2.0}, {"regret": 3.0}])
    {'regret': Spread(mean=2.0, deviation=1.0)}
    """
    columns = {name: [each[name] for each in figures] for name in figures[0] if all(name in each for each in figures)}
    return {
        name: Spread(statistics.fmean(values), statistics.stdev(values) if len(values) > 1 else None)
        for name, values in columns.items()
    }


def mean_curve(logs: Sequence[Sequence[dict]], figure: str) -> list[tuple[float, float]]:
    """FLOPs and the figure, averaged over the runs at the steps at which all of them have it."""
    first, *others = ({row["step"]: row for row in rows if figure in row and "flops" in row} for rows in logs)
    together = [
        [row, *(each[step] for each in others)] for step, row in first.items() if all(step in o for o in others)
    ]
    return [
        (statistics.fmean(r["flops"] for r in rows), statistics.fmean(r[figure] for r in rows)) for rows in together
    ]


def frontier(points: Sequence[FrontierPoint]) -> list[FrontierPoint]:
    """The points that no other beats with as little compute."""
    best, kept = math.inf, []
    for point in sorted(points):
        if point.value < best:
            best = point.value
            kept.append(point)
    return kept
