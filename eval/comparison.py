"""Several players on the same puzzles or positions: their figures, and how far those lie from the first player's."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from oneply.eval.metrics import Metrics, figure_samples
from oneply.eval.puzzles import PuzzleReport
from oneply.eval.statistics import Mean, mean_of, paired_accuracy
from oneply.eval.suites import SuiteReport, point_shares

Report = PuzzleReport | SuiteReport | Metrics
Samples = tuple[Sequence[float | None], Sequence[int]]  # A value for each position, and its weight.


class Standing(NamedTuple):
    name: str
    figures: Mapping[str, Mean | None]
    differences: Mapping[str, Mean | None]  # This player's figure less the first player's. Empty for the first.


def compare_reports(reports: Sequence[Report]) -> list[Standing]:
    """The reports are of one kind and one file. Pairing removes the luck of which positions are easy for both."""
    first, *others = reports
    differences = [{}, *(_differences(report, first) for report in others)]
    return [Standing(str(r.player["name"]), _figures(r), each) for r, each in zip(reports, differences, strict=True)]


def _figures(report: Report) -> dict[str, Mean | None]:
    if isinstance(report, Metrics):
        found = {name: (getattr(report, name), interval) for name, interval in report.intervals.items()}
        return {name: None if mean is None else Mean(mean, interval) for name, (mean, interval) in found.items()}
    accuracy: dict[str, Mean | None] = {"accuracy": Mean(report.overall.accuracy, report.overall.interval)}
    return accuracy | ({"share_of_points": report.overall.share_of_points} if isinstance(report, SuiteReport) else {})


def _differences(report: Report, baseline: Report) -> dict[str, Mean | None]:
    accuracy = "action_accuracy" if isinstance(report, Metrics) else "accuracy"
    differences: dict[str, Mean | None] = {accuracy: paired_accuracy(_hits(report), _hits(baseline))}
    of_baseline = _samples(baseline)
    for name, (values, weights) in _samples(report).items():
        pairs = zip(values, of_baseline[name][0], strict=True)
        differences[name] = mean_of([None if a is None or b is None else a - b for a, b in pairs], weights)
    return differences


def _hits(report: Report) -> list[bool]:
    if isinstance(report, Metrics):
        return [each.regret == 0 for each in report.outcomes]
    return [each.solved for each in report.outcomes]


def _samples(report: Report) -> Mapping[str, Samples]:
    if isinstance(report, Metrics):
        return figure_samples(report.outcomes)
    return {"share_of_points": point_shares(report.outcomes)} if isinstance(report, SuiteReport) else {}
