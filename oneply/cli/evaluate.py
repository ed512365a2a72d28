"""`puzzles`, `suite` and `metrics`."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, TypeVar

import oneply
from oneply.cli.output import Json, plain, print_json, print_table, report, say
from oneply.core.wording import percent
from oneply.eval.plots import require_new_picture
from oneply.eval.resumption import resumable
from oneply.storage.files import require_apart, require_new

if TYPE_CHECKING:
    from oneply.eval.comparison import Report
    from oneply.eval.puzzles import PuzzleReport
    from oneply.eval.statistics import Mean, Tally
    from oneply.eval.suites import SuiteReport, SuiteScore
    from oneply.play.player import Player

_THEMES_SHOWN = 15
_SHARES = ("accuracy", "action_accuracy", "share_of_points")  # Figures that are shown in per cent.

R = TypeVar("R")


def puzzles(
    file: str,
    /,
    *,
    player: list[str] | None = None,
    limit: int | None = None,
    plot: str | None = None,
    outcomes: str | None = None,
    json: Json = False,
) -> None:
    """Solve puzzles by Lichess's rules. Models play with rules=paper unless their spec says otherwise.

    Args:
        file: A CSV in Lichess's or DeepMind's form, lichess:puzzles or chessbench:puzzles.
        player: NAME[:key=value,...]. Repeat it to compare players.
        limit: Only the first N puzzles.
        plot: Draw accuracy against rating into this file.
        outcomes: Write each puzzle's outcome to this CSV file.
    """
    from oneply.eval.puzzles import plot_accuracy, write_outcomes

    require_apart(plot, outcomes)
    if plot:
        require_new_picture(plot)
    reports = _for_each(["puzzles", file], player, outcomes, lambda each: oneply.solve_puzzles(each, file, limit=limit))
    if plot:
        plot_accuracy(reports, plot)
    if outcomes:
        write_outcomes(reports, outcomes)
    if json:
        _print_summaries(reports, list(map(_summary, reports)))
        return
    for each in reports:
        _print_puzzles(each)
    if len(reports) > 1:
        print()
        _print_standings(reports)
    _print_test_set(reports)


def suite(
    file: str,
    /,
    *,
    player: list[str] | None = None,
    limit: int | None = None,
    outcomes: str | None = None,
    json: Json = False,
) -> None:
    """Run a test suite, such as STS. Models play with rules=paper unless their spec says otherwise.

    Args:
        file: EPD with best moves (bm), moves to avoid (am) or STS's points.
        player: NAME[:key=value,...]. Repeat it to compare players.
        limit: Only the first N positions.
        outcomes: Write each position's outcome to this CSV file.
    """
    from oneply.eval.suites import write_suite_outcomes

    reports = _for_each(["suite", file], player, outcomes, lambda each: oneply.solve_suite(each, file, limit=limit))
    if outcomes:
        write_suite_outcomes(reports, outcomes)
    if json:
        _print_summaries(reports, list(map(_summary, reports)))
        return
    names, scores = (
        [str(each.player["name"]) for each in reports],
        [each.by_theme | {"All": each.overall} for each in reports],
    )
    print_table(["Theme", *names], [(theme, *(_suite_cell(each[theme]) for each in scores)) for theme in scores[0]])
    print()
    _print_standings(reports)
    _print_test_set(reports)


def metrics(
    data: str,
    /,
    *,
    player: list[str] | None = None,
    limit: int | None = None,
    plot: str | None = None,
    outcomes: str | None = None,
    json: Json = False,
) -> None:
    """Compare players with labelled action values. Models play with rules=paper unless their spec says otherwise.

    Args:
        data: A dataset (its test split), labels as CSV or Parquet, an action-value .bag file, or chessbench:test.
        player: NAME[:key=value,...]. Repeat it to compare players.
        limit: Only the first N positions.
        plot: Draw the chosen moves' labels against their values into this file: a reliability diagram.
        outcomes: Write each position's result to this CSV file.
    """
    from oneply.eval.metrics import plot_reliability, write_position_outcomes

    require_apart(plot, outcomes)
    if plot:
        require_new_picture(plot)
    reports = _for_each(
        ["metrics", data], player, outcomes, lambda each: oneply.measure_player(each, data, limit=limit)
    )
    if outcomes:
        write_position_outcomes(reports, outcomes)
    if plot:
        plot_reliability(reports, plot)
    if json:
        _print_summaries(reports, [{k: v for k, v in vars(each).items() if k != "outcomes"} for each in reports])
        return
    report({"positions": reports[0].positions, "skipped": reports[0].skipped}, as_json=False)
    print()
    _print_standings(reports)
    print()
    for each in reports:
        if each.calibration_error is not None:
            say(f"{each.player['name']} has a calibration error of {each.calibration_error:.4f}.")
    _print_test_set(reports)


def _print_test_set(reports: Sequence["Report"]) -> None:
    for each in reports:
        if each.test_set and each.test_set.kept_out is not None:
            records = "records" if each.test_set.kept_out else "does not record"
            say(f"{each.player['name']} {records} {each.test_set.name} as kept out of all its training.")


def _for_each(task: list[str], specs: list[str] | None, outcomes: str | None, work: "Callable[[Player], R]") -> list[R]:
    """Whatever can fail does so before the first player starts."""
    if outcomes:
        require_new(outcomes)
    with resumable(*task, specs), contextlib.ExitStack() as stack:
        players = [stack.enter_context(oneply.load_player(spec, rules="paper")) for spec in specs or ["default"]]
        return list(map(work, players))


def _print_summaries(reports: Sequence["Report"], summaries: Sequence[dict[str, object]]) -> None:
    from oneply.eval.comparison import compare_reports

    standings = zip(summaries, compare_reports(reports), strict=True)
    results = [summary | {"difference": standing.differences or None} for summary, standing in standings]
    print_json(summaries[0] | ({"results": results} if len(reports) > 1 else {}))


def _print_standings(reports: Sequence["Report"]) -> None:
    from oneply.eval.comparison import compare_reports

    standings, header = compare_reports(reports), ["Figure", "Player", "Value", "95% interval"]
    header += ["Less the first player's", "95% interval"] * (len(reports) > 1)
    rows = [
        [figure.replace("_", " "), each.name, *_cells(figure, each.figures, ""), *_cells(figure, each.differences, "+")]
        for figure in standings[0].figures
        for each in standings
        if each.figures[figure]
    ]
    print_table(header, [row[: len(header)] for row in rows], text_columns=["Player"])


def _cells(figure: str, found: "Mapping[str, Mean | None]", sign: str) -> tuple[str, str]:
    if not (estimate := found.get(figure)):
        return "", ""
    style = f"{sign}z.1%" if figure in _SHARES else f"{sign}z.4f"
    return format(estimate.mean, style), " to ".join(format(end, style) for end in estimate.interval or ()) or "-"


def _suite_cell(score: "SuiteScore") -> str:
    points = f", {score.points:,} of {score.most_points:,} points" if score.most_points else ""
    return f"{score.solved:,} of {score.total:,} solved{points}"


def _summary(result: "PuzzleReport | SuiteReport") -> dict[str, object]:
    details = {name: value for name, value in vars(result).items() if name not in ("overall", "outcomes")}
    return plain(result.overall) | {"skipped": len(result.bad_rows)} | details


def _print_puzzles(result: "PuzzleReport") -> None:
    def cells(tally: "Tally") -> tuple[object, ...]:
        return tally.total, percent(tally.accuracy), "{:.1%} to {:.1%}".format(*tally.interval)

    common = sorted(result.by_theme.items(), key=lambda item: -item[1].total)[:_THEMES_SHOWN]
    for title, rows in (("Rating from", result.by_rating.items()), ("Theme", common)):
        if rows:
            print_table(
                [title, "Puzzles", "Solved", "95% interval"], [(str(name), *cells(tally)) for name, tally in rows]
            )
            print()
    total, accuracy, interval = cells(result.overall)
    say(f"{result.player['name']} solved {result.overall.solved:,} of {total:,}: {accuracy} ({interval}).")
    if result.rating:
        say(f"Puzzle rating {result.rating.elo:.0f} ± {result.rating.margin:.0f}.")
