"""The reports of `puzzles`, `suite` and `metrics` as tables of text, for the terminal and for the page."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from oneply.eval.metrics import Metrics
from oneply.eval.puzzles import PuzzleReport
from oneply.eval.statistics import Mean, Tally
from oneply.eval.suites import SuiteReport, SuiteScore

Report = PuzzleReport | SuiteReport | Metrics

PLAYER = "Player"
_THEMES_SHOWN = 15
_SHARES = ("accuracy", "action_accuracy", "blunder_rate", "share_of_points")  # Figures that are shown in per cent.
_INTERVAL = "95% interval"
_DIFFERENCE = ["Difference from the first", _INTERVAL]
_TITLES = {
    "rating": "Rating from",
    "piece": "Best move's piece",
    "kind": "Best move's kind",
    "tactic": "Best move's tactic",
}


class Table(NamedTuple):
    header: list[str]
    rows: list[list[str]]


def name_of(report: Report) -> str:
    return str(report.player["name"])


def overall_table(reports: Sequence[Report]) -> Table:
    header = ["Figure", PLAYER, "Value", _INTERVAL, *_DIFFERENCE * (len(reports) > 1)]
    rows = [
        [
            figure.replace("_", " "),
            name_of(each),
            *_cells(figure, found),
            *_cells(figure, (each.difference or {}).get(figure), "+"),
        ]
        for figure in _figures(reports[0])
        for each in reports
        if (found := _figures(each)[figure])
    ]
    return Table(header, [row[: len(header)] for row in rows])


def group_tables(reports: Sequence[Report]) -> Iterator[Table]:
    main_figure = "regret" if isinstance(reports[0], Metrics) else "accuracy"
    groupings = list(map(_groupings, reports))
    for grouping, groups in groupings[0].items():
        rows = []
        for group in groups:
            for report, own in zip(reports, groupings, strict=True):
                cells = list(own[grouping][group].values())
                gap = report.difference_by[grouping][group] if report.difference_by else None
                rows.append(
                    [group, name_of(report), *cells, *_cells(main_figure, gap, "+")]
                    if len(reports) > 1
                    else [group, *cells]
                )
        if rows:
            title, columns = _TITLES.get(grouping, grouping.capitalize()), next(iter(groups.values()))
            yield Table([title, PLAYER, *columns, *_DIFFERENCE] if len(reports) > 1 else [title, *columns], rows)


def notes(reports: Sequence[Report]) -> Iterator[str]:
    for each in reports:
        name = name_of(each)
        if isinstance(each, Metrics) and each.calibration_error is not None:
            yield f"{name} has a calibration error of {each.calibration_error:.4f}."
        if not isinstance(each, Metrics):
            yield f"{name} solved {each.overall.solved:,} of {each.overall.total:,}."
        if isinstance(each, SuiteReport) and each.overall.most_points:
            yield f"{name} earned {each.overall.points:,} of {each.overall.most_points:,} points."
        if isinstance(each, PuzzleReport) and each.rating:
            yield f"{name} has a puzzle rating of {each.rating.elo:.0f} ± {each.rating.margin:.0f}."
        if each.test_set and each.test_set.kept_out is not None:
            records = "records" if each.test_set.kept_out else "does not record"
            yield f"{name} {records} {each.test_set.name} as kept out of all its training."


def _figures(report: Report) -> dict[str, Mean | None]:
    if isinstance(report, Metrics):
        found = {name: (getattr(report, name), interval) for name, interval in report.intervals.items()}
        return {name: None if mean is None else Mean(mean, interval) for name, (mean, interval) in found.items()}
    accuracy: dict[str, Mean | None] = {"accuracy": Mean(report.overall.accuracy, report.overall.interval)}
    return accuracy | ({"share_of_points": report.overall.share_of_points} if isinstance(report, SuiteReport) else {})


def _groupings(report: Report) -> dict[str, dict[str, dict[str, str]]]:
    """Each grouping's groups, each with its cells by their column."""
    if isinstance(report, Metrics):
        return {
            grouping: {
                name: {"Positions": f"{each.positions:,}", "Blunders": f"{each.blunder_rate:.1%}"}
                | _columns("Regret", "regret", Mean(each.regret, each.interval))
                for name, each in groups.items()
            }
            for grouping, groups in report.by.items()
        }
    if isinstance(report, SuiteReport):
        return {"theme": _solved("Positions", report.by_theme)}
    common = sorted(report.by_theme.items(), key=lambda item: -item[1].total)[:_THEMES_SHOWN]
    by_rating = {str(band): tally for band, tally in report.by_rating.items()}
    return {"rating": _solved("Puzzles", by_rating), "theme": _solved("Puzzles", dict(common))}


def _solved(what: str, tallies: Mapping[str, Tally]) -> dict[str, dict[str, str]]:
    def points(tally: Tally) -> dict[str, str]:
        if not isinstance(tally, SuiteScore):
            return {}
        return {"Points": f"{tally.points:,} of {tally.most_points:,}" if tally.most_points else "-"}

    return {
        name: {what: f"{each.total:,}"}
        | points(each)
        | _columns("Solved", "accuracy", Mean(each.accuracy, each.interval))
        for name, each in tallies.items()
    }


def _columns(title: str, figure: str, estimate: Mean) -> dict[str, str]:
    return dict(zip((title, _INTERVAL), _cells(figure, estimate), strict=True))


def _cells(figure: str, estimate: Mean | None, sign: str = "") -> tuple[str, str]:
    if not estimate:
        return "", ""
    style = f"{sign}z.1%" if figure in _SHARES else f"{sign}z.4f"
    return format(estimate.mean, style), " to ".join(format(end, style) for end in estimate.interval or ()) or "-"
