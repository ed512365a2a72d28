"""`puzzles` and `metrics`."""

import contextlib
from typing import TYPE_CHECKING

import oneply
from oneply.cli.output import Json, PlayerSpec, plain, print_json, print_table, report
from oneply.core.wording import percent
from oneply.eval.plots import require_new_picture
from oneply.eval.resumption import resumable
from oneply.storage.files import require_new

if TYPE_CHECKING:
    from oneply.eval.puzzles import PuzzleReport
    from oneply.eval.statistics import Tally

_THEMES_SHOWN = 15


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

    if plot:
        require_new_picture(plot)
    if outcomes:
        require_new(outcomes)
    with resumable("puzzles", file, player), contextlib.ExitStack() as stack:
        players = [stack.enter_context(oneply.load_player(spec, rules="paper")) for spec in player or ["default"]]
        reports = [oneply.solve_puzzles(each, file, limit=limit) for each in players]
    if plot:
        plot_accuracy(reports, plot)
    if outcomes:
        write_outcomes(reports, outcomes)
    if json:
        summaries = list(map(_puzzle_summary, reports))
        print_json(summaries[0] | ({"results": summaries} if len(reports) > 1 else {}))
        return
    for each in reports:
        _print_puzzles(each)


def _puzzle_summary(result: "PuzzleReport") -> dict[str, object]:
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
    print(f"{result.player['name']} solved {result.overall.solved:,} of {total:,}: {accuracy} ({interval}).")
    if result.rating:
        print(f"Puzzle rating {result.rating.elo:.0f} ± {result.rating.margin:.0f}.")


def metrics(data: str, /, *, player: PlayerSpec = "default", limit: int | None = None, json: Json = False) -> None:
    """Compare a player with labelled action values. Models play with rules=paper unless their spec says otherwise.

    Args:
        data: A dataset (its test split), an action-value .bag file, or chessbench:test.
        limit: Only the first N positions.
    """
    report(plain(oneply.measure_player(player, data, limit=limit)), json, hide=["player"])
