"""Test suites in EPD, such as the Strategic Test Suite: one move a position."""

import contextlib
import dataclasses
import functools
import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import overload

import chess

from oneply.board.tokens import encode_fens, identity_hashes
from oneply.core.errors import require_positive
from oneply.core.progress import progress
from oneply.datasets.entries import files_holding
from oneply.datasets.forms import EPD
from oneply.datasets.puzzle_file import BadRow, good_rows, report_bad_rows
from oneply.datasets.suite_file import Problem, read_suite
from oneply.datasets.tables import write_table
from oneply.eval.contrast import (
    Contrasted,
    Disagreement,
    Players,
    for_each_player,
    paired_by_group,
    paired_mean,
    widest,
)
from oneply.eval.mates import MateJudge
from oneply.eval.resumption import remembered
from oneply.eval.statistics import Mean, Tally, mean_of, paired_accuracy
from oneply.eval.tested_on import TestSet, describe_test_set
from oneply.play.player import Player
from oneply.play.spec import AnyPlayer
from oneply.storage.places import Location

_SERIAL_NUMBER = re.compile(r"[\s._#-]*\d{1,9}$")
_STS_PART = re.compile(r"STS\(v[\d.]+\)")


@dataclasses.dataclass(frozen=True, slots=True)
class SuiteOutcome:
    id: str
    fen: str
    played: str  # In UCI.
    solved: bool
    points: int | None  # None where the position gives none.
    most_points: int | None
    best: str  # The moves that the suite names as solving it, in UCI.


@dataclasses.dataclass(frozen=True)
class SuiteScore(Tally):
    """The last three are None where no position gives points."""

    points: int | None
    most_points: int | None
    share_of_points: Mean | None


@dataclasses.dataclass(frozen=True)
class SuiteReport(Contrasted):
    overall: SuiteScore
    by_theme: dict[str, SuiteScore]  # By id, without its number. Empty if that does not tell a few themes apart.
    bad_rows: list[BadRow]
    player: dict[str, object]
    test_set: TestSet
    outcomes: list[SuiteOutcome] = dataclasses.field(repr=False)


@overload
def solve_suite(player: AnyPlayer, file: Location, *, limit: int | None = None) -> SuiteReport: ...
@overload
def solve_suite(player: Players, file: Location, *, limit: int | None = None) -> list[SuiteReport]: ...
def solve_suite(
    player: AnyPlayer | Players, file: Location, *, limit: int | None = None
) -> SuiteReport | list[SuiteReport]:
    """Has a player choose a move in each position of a test suite.

    Args:
        player: A player, a model, or a spec such as "default" or "stockfish:depth=4". A list gives a list of reports.
        file: EPD with `bm`, `am`, `dm` or STS's points.
        limit: Only the first so many usable positions.

    Returns:
        The accuracy and any points, overall and by theme, and each position's outcome.

    Example:
        print(oneply.solve_suite("default", "sts.epd").overall.points)
    """
    require_positive(limit=limit)
    return for_each_player(player, ("suite", file), lambda each: _solve_file(each, file, limit), _contrast)


def _solve_file(solver: Player, file: Location, limit: int | None) -> SuiteReport:
    bad_rows: list[BadRow] = []
    rows = (row for each in files_holding(str(file), EPD) for row in read_suite(each.lines()))
    problems = itertools.islice(good_rows(rows, bad_rows), limit)
    outcomes = list(_outcomes(solver, problems, limit))
    report_bad_rows(file, bad_rows, len(outcomes), "position", "Give EPD with bm or am moves.")
    test_set = describe_test_set(solver, file, identity_hashes(encode_fens([each.fen for each in outcomes])))
    return SuiteReport(_score(outcomes), _by_theme(outcomes), bad_rows, solver.describe(), test_set, outcomes)


def _outcomes(player: Player, problems: Iterator[Problem], total: int | None) -> Iterator[SuiteOutcome]:
    with progress("Positions", total) as bar, contextlib.ExitStack() as stack:
        judge = MateJudge(stack)
        while batch := list(itertools.islice(problems, player.batch_size)):
            fens = [problem.board.fen() for problem in batch]
            moves = remembered([player], fens, functools.partial(_choices, player, batch))
            for problem, fen, move in zip(batch, fens, map(chess.Move.from_uci, moves), strict=True):
                most = max(problem.points.values(), default=None)
                points = problem.points.get(move, 0) if problem.points else None
                best = " ".join(sorted(map(str, problem.best)))
                yield SuiteOutcome(problem.id, fen, move.uci(), _is_solved(problem, move, judge), points, most, best)
            bar.advance(len(batch))


def _is_solved(problem: Problem, move: chess.Move, judge: MateJudge) -> bool:
    if move in problem.avoid:
        return False
    if problem.mate:
        return judge.forces_mate(problem.board, move, problem.mate)
    return move in problem.best or not problem.best


def _choices(player: Player, problems: Sequence[Problem]) -> list[str]:
    return [move.uci() for move in player.play([problem.board for problem in problems])]


def _point_shares(outcomes: Sequence[SuiteOutcome]) -> tuple[list[float | None], list[int]]:
    """Each position's share of its points, and the weight of that share."""
    shares = [share_earned(each) if each.most_points else None for each in outcomes]
    return shares, [each.most_points or 0 for each in outcomes]


def _score(outcomes: Sequence[SuiteOutcome]) -> SuiteScore:
    tally, (shares, most) = Tally.of([each.solved for each in outcomes]), _point_shares(outcomes)
    points, most_points = (sum(each.points or 0 for each in outcomes), sum(most)) if any(most) else (None, None)
    return SuiteScore(**vars(tally), points=points, most_points=most_points, share_of_points=mean_of(shares, most))


def _themes(outcomes: Sequence[SuiteOutcome]) -> list[str]:
    """Each one's, or none if that does not tell a few apart."""
    themes, titles = [], dict[str, str]()
    for outcome in outcomes:
        title = _SERIAL_NUMBER.sub("", outcome.id[:200])
        part = _STS_PART.match(title)  # STS spells the rest of one title in two ways.
        themes.append(titles.setdefault(part[0] if part else title, title))
    return themes if 1 < len(titles) <= len(outcomes) / 2 else []


def _by_theme(outcomes: Sequence[SuiteOutcome]) -> dict[str, SuiteScore]:
    groups = defaultdict(list)
    for theme, outcome in zip(_themes(outcomes), outcomes, strict=False):
        groups[theme].append(outcome)
    return {title: _score(group) for title, group in groups.items()}


def share_earned(outcome: SuiteOutcome) -> float:
    return (outcome.points or 0) / outcome.most_points if outcome.most_points else float(outcome.solved)


def _contrast(report: SuiteReport, first: SuiteReport) -> Contrasted:
    ours, theirs = ([each.solved for each in one.outcomes] for one in (report, first))
    points = paired_mean(_point_shares(report.outcomes), _point_shares(first.outcomes))
    apart = (
        Disagreement(one.fen, one.played, other.played, one.best, share_earned(one) - share_earned(other))
        for one, other in zip(report.outcomes, first.outcomes, strict=True)
    )
    return Contrasted(
        difference={"accuracy": paired_accuracy(ours, theirs), "share_of_points": points},
        difference_by={
            "theme": paired_by_group(zip(_themes(report.outcomes), ours, theirs, strict=False), report.by_theme)
        },
        disagreements=widest(apart),
    )


def write_suite_outcomes(reports: Iterable[SuiteReport], to: Location) -> None:
    header = ["player", *(field.name for field in dataclasses.fields(SuiteOutcome))]
    write_table(to, header, ([r.player["name"], *dataclasses.astuple(each)] for r in reports for each in r.outcomes))
