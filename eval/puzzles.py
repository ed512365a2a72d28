"""Solving puzzles by Lichess's rules: every move must be the listed one, except that any checkmate is right."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, overload

import numpy as np

from oneply.board.tokens import Snapshot, encode_snapshots, identity_hashes, snapshot
from oneply.core.errors import require_positive
from oneply.core.progress import progress
from oneply.datasets.puzzle_file import BadRow, Puzzle, good_rows, read_puzzles, report_bad_rows
from oneply.datasets.tables import write_table
from oneply.eval.contrast import (
    Contrasted,
    Disagreement,
    Players,
    for_each_player,
    paired_by_group,
    widest,
)
from oneply.eval.plots import draw_accuracy, new_figure
from oneply.eval.resumption import remembered
from oneply.eval.statistics import Estimate, Tally, paired_accuracy, performance
from oneply.eval.tested_on import TestSet, describe_test_set
from oneply.play.player import Player
from oneply.play.spec import AnyPlayer
from oneply.storage.places import Location

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BAND = 200


@dataclasses.dataclass(frozen=True, slots=True)
class Outcome:
    id: str
    rating: int | None
    themes: list[str]
    solved: bool
    played: str  # The solver's moves in UCI, up to and with the first wrong one.
    fen: str | None  # Where it went wrong, if it did.
    correct: str | None  # The move that it missed there.


@dataclasses.dataclass(frozen=True)
class PuzzleReport(Contrasted):
    overall: Tally
    by_rating: dict[int, Tally]  # By the lowest rating of each band of 200.
    by_theme: dict[str, Tally]
    rating: Estimate | None
    bad_rows: list[BadRow]
    player: dict[str, object]
    test_set: TestSet
    outcomes: list[Outcome] = dataclasses.field(repr=False)


@overload
def solve_puzzles(player: AnyPlayer, file: Location, *, limit: int | None = None) -> PuzzleReport: ...
@overload
def solve_puzzles(player: Players, file: Location, *, limit: int | None = None) -> list[PuzzleReport]: ...
def solve_puzzles(
    player: AnyPlayer | Players, file: Location, *, limit: int | None = None
) -> PuzzleReport | list[PuzzleReport]:
    """Has a player solve puzzles by Lichess's rules.

    Args:
        player: A player, a model, or a spec such as "default" or "stockfish:depth=4". A list gives a list of reports.
        file: Puzzles as a table or as PGN, `lichess:puzzles` or `chessbench:puzzles`.
        limit: Only the first so many usable puzzles.

    Returns:
        The accuracy overall, by rating band and by theme, a puzzle rating, and each puzzle's outcome.

    Example:
        print(oneply.solve_puzzles("default", "puzzles.csv", limit=1000).overall.accuracy)
    """
    require_positive(limit=limit)
    return for_each_player(player, ("puzzles", file), lambda each: _solve_file(each, file, limit), _contrast)


def _solve_file(player: Player, file: Location, limit: int | None) -> PuzzleReport:
    bad_rows: list[BadRow] = []
    rows = read_puzzles(str(file))
    puzzles = itertools.islice(good_rows(rows, bad_rows), limit)
    outcomes: list[Outcome] = []
    hashes: list[np.ndarray] = []
    with progress("Puzzles", limit) as bar:
        while batch := list(itertools.islice(puzzles, player.batch_size)):
            asked = [(puzzle.start.root().fen(), *map(str, puzzle.start.move_stack + puzzle.moves)) for puzzle in batch]
            answers = remembered([player], asked, functools.partial(solve, player, batch))
            outcomes += [_outcome(puzzle, *answer) for puzzle, answer in zip(batch, answers, strict=True)]
            hashes.append(identity_hashes(encode_snapshots([each for p in batch for each in _to_solve(p)])))
            bar.advance(len(batch))
    report_bad_rows(file, bad_rows, len(outcomes), "puzzle", "Give Lichess's columns, or PGN with FEN tags.")
    rated = [(outcome.rating, outcome.solved) for outcome in outcomes if outcome.rating is not None]
    return PuzzleReport(
        overall=Tally.of([outcome.solved for outcome in outcomes]),
        by_rating=Tally.by_group((_band(rating), solved) for rating, solved in rated),
        by_theme=Tally.by_group((theme, outcome.solved) for outcome in outcomes for theme in outcome.themes),
        rating=performance([rating for rating, _ in rated], [solved for _, solved in rated]),
        bad_rows=bad_rows,
        player=player.describe(),
        test_set=describe_test_set(player, file, np.concatenate(hashes)),
        outcomes=outcomes,
    )


def _outcome(puzzle: Puzzle, solved: bool, played: str) -> Outcome:
    if solved:
        return Outcome(puzzle.id, puzzle.rating, puzzle.themes, solved, played, None, None)
    board, missed = puzzle.start.copy(stack=False), 2 * len(played.split()) - 2
    for move in puzzle.moves[:missed]:
        board.push(move)
    return Outcome(puzzle.id, puzzle.rating, puzzle.themes, solved, played, board.fen(), puzzle.moves[missed].uci())


def _band(rating: int) -> int:
    return rating // BAND * BAND


def easiest_first(outcome: Outcome) -> float:
    return math.inf if outcome.rating is None else outcome.rating


def _contrast(report: PuzzleReport, first: PuzzleReport) -> Contrasted:
    pairs = sorted(zip(report.outcomes, first.outcomes, strict=True), key=lambda pair: easiest_first(pair[0]))
    results = [(one, one.solved, other.solved) for one, other in pairs]
    rated = ((_band(one.rating), ours, theirs) for one, ours, theirs in results if one.rating is not None)
    themed = ((theme, ours, theirs) for one, ours, theirs in results for theme in one.themes)
    return Contrasted(
        difference={"accuracy": paired_accuracy([each[1] for each in results], [each[2] for each in results])},
        difference_by={
            "rating": paired_by_group(rated, report.by_rating),
            "theme": paired_by_group(themed, report.by_theme),
        },
        disagreements=widest(_disagreement(one, other) for one, other in pairs if one.solved != other.solved),
    )


def _disagreement(one: Outcome, first: Outcome) -> Disagreement:
    failed = first if one.solved else one
    assert failed.fen and failed.correct
    turn = len(failed.played.split()) - 1
    # One of them may have mated before the other went wrong. Then the listed move stands for it.
    moves = ([*each.played.split(), *[failed.correct] * turn][turn] for each in (one, first))
    return Disagreement(failed.fen, next(moves), next(moves), failed.correct, one.solved - first.solved)


def _to_solve(puzzle: Puzzle) -> Iterator[Snapshot]:
    """The positions in which the solver is to move."""
    board = puzzle.start.copy(stack=False)
    for ply, move in enumerate(puzzle.moves):
        if ply % 2 == 0:
            yield snapshot(board)
        board.push(move)


def solve(player: Player, puzzles: Sequence[Puzzle]) -> list[tuple[bool, str]]:
    """Whether each was solved, and the moves played. All advance together, so that the player sees batches."""
    boards = [puzzle.start.copy() for puzzle in puzzles]
    played: list[list[str]] = [[] for _ in puzzles]
    solved, unfinished, ply = set(), list(range(len(puzzles))), 0
    while unfinished:
        answers, unfinished = zip(unfinished, player.play([boards[index] for index in unfinished]), strict=True), []
        for index, move in answers:
            solution = puzzles[index].moves
            boards[index].push(move)
            played[index].append(move.uci())
            if boards[index].is_checkmate() or (move == solution[ply] and ply + 1 == len(solution)):
                solved.add(index)
            elif move == solution[ply]:
                boards[index].push(solution[ply + 1])
                unfinished.append(index)
        ply += 2
    return [(index in solved, " ".join(moves)) for index, moves in enumerate(played)]


def write_outcomes(reports: Iterable[PuzzleReport], to: Location) -> None:
    rows = (
        [
            report.player["name"],
            each.id,
            each.rating,
            " ".join(each.themes),
            each.solved,
            each.played,
            each.fen,
            each.correct,
        ]
        for report in reports
        for each in report.outcomes
    )
    write_table(to, ["player", "puzzle", "rating", "themes", "solved", "played", "fen", "correct"], rows)


def accuracy_figure(reports: Iterable[PuzzleReport]) -> "Figure":
    figure = new_figure(7, 4.2)
    axes = figure.subplots()
    for report in reports:
        bands = {band + BAND / 2: tally for band, tally in report.by_rating.items()}
        draw_accuracy(axes, bands, str(report.player["name"]), report.overall)
    axes.set(xlabel="Puzzle rating", ylabel="Solved (%), with 95% interval", ylim=(0, 100))
    axes.legend()
    return figure
