"""`puzzles`, `suite` and `metrics`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

import oneply
from oneply.cli import output
from oneply.cli.output import Json, plain, print_json, print_table, say
from oneply.core.errors import OneplyError
from oneply.eval.plots import require_new_picture, save_figure
from oneply.storage.files import require_apart, require_new

if TYPE_CHECKING:
    from oneply.eval.report_tables import Report

Page = Annotated[str | None, Parameter(help="Write the tables and the worst positions to this HTML file.")]


def puzzles(
    file: str,
    /,
    *,
    player: list[str] | None = None,
    limit: int | None = None,
    plot: str | None = None,
    outcomes: str | None = None,
    report: Page = None,
    json: Json = False,
) -> None:
    """Solve puzzles by Lichess's rules. Models play with rules=paper unless their spec says otherwise.

    Args:
        file: Puzzles in a table or a PGN file, lichess:puzzles or chessbench:puzzles.
        player: NAME[:key=value,...]. Repeat it to compare players.
        limit: Only the first N puzzles.
        plot: Draw accuracy against rating into this file.
        outcomes: Write each puzzle's outcome to this CSV file.
    """
    from oneply.eval.puzzles import accuracy_figure, write_outcomes

    _require_new(plot, outcomes, report)
    reports = oneply.solve_puzzles(tuple(player or ["default"]), file, limit=limit)
    if plot:
        save_figure(accuracy_figure(reports), plot)
    if outcomes:
        write_outcomes(reports, outcomes)
    _show(reports, report, json)


def suite(
    file: str,
    /,
    *,
    player: list[str] | None = None,
    limit: int | None = None,
    outcomes: str | None = None,
    report: Page = None,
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

    _require_new(None, outcomes, report)
    reports = oneply.solve_suite(tuple(player or ["default"]), file, limit=limit)
    if outcomes:
        write_suite_outcomes(reports, outcomes)
    _show(reports, report, json)


def metrics(
    data: str,
    /,
    *,
    player: list[str] | None = None,
    limit: int | None = None,
    plot: str | None = None,
    outcomes: str | None = None,
    report: Page = None,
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
    from oneply.eval.metrics import reliability_figure, write_position_outcomes

    _require_new(plot, outcomes, report)
    reports = oneply.measure_player(tuple(player or ["default"]), data, limit=limit)
    if outcomes:
        write_position_outcomes(reports, outcomes)
    if plot:
        figure = reliability_figure(reports)
        if not figure:
            raise OneplyError("No player here gives win probabilities, so there is nothing to draw. Leave out --plot.")
        save_figure(figure, plot)
    if not json:
        output.report({"positions": reports[0].positions, "skipped": reports[0].skipped}, as_json=False)
        print()
    _show(reports, report, json)


def _require_new(plot: str | None, *files: str | None) -> None:
    """Before the work whose results go there."""
    require_apart(plot, *files)
    if plot:
        require_new_picture(plot)
    for file in filter(None, files):
        require_new(file)


def _show(reports: Sequence["Report"], page: str | None, as_json: bool) -> None:
    from oneply.eval.report_tables import PLAYER, group_tables, notes, overall_table

    if page:
        from oneply.eval.report_page import write_report_page

        write_report_page(reports, page)
    if as_json:
        results = list(map(_summary, reports))
        print_json(results[0] | ({"results": results} if len(results) > 1 else {}))
        return
    for table in (*group_tables(reports), overall_table(reports)):
        print_table(*table, text_columns=[PLAYER])
        print()
    for note in notes(reports):
        say(note)


def _summary(report: "Report") -> dict[str, object]:
    fields = {name: value for name, value in vars(report).items() if name != "outcomes"}
    if "overall" in fields:
        return plain(fields.pop("overall")) | {"skipped": len(fields["bad_rows"])} | fields
    return fields
