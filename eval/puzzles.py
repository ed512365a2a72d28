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
    puzzles = itertools.islice(good_rows(read_puzzles(str(file)), bad_rows), limit)
    outcomes: list[Outcome] = []
    hashes: list[np.ndarray] = []  # Of the positions asked, to tell whether the player was kept from training on them.
    with progress("Puzzles", limit) as bar:
        while batch := list(itertools.islice(puzzles, player.batch_size)):
            # Answers are cached until the evaluation ends, so that an interrupted one continues.
            attempts = remembered([player], list(map(_cache_key, batch)), functools.partial(solve, player, batch))
            outcomes += [_outcome(puzzle, *attempt) for puzzle, attempt in zip(batch, attempts, strict=True)]
            positions = [position for puzzle in batch for position in _to_solve(puzzle)]
            hashes.append(identity_hashes(encode_snapshots(positions)))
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


def _cache_key(puzzle: Puzzle) -> tuple[str, ...]:
    """With the moves that led to it, since a player may see those."""
    return puzzle.start.root().fen(), *map(str, puzzle.start.move_stack + puzzle.moves)


def _outcome(puzzle: Puzzle, solved: bool, played: str) -> Outcome:
    if solved:
        return Outcome(puzzle.id, puzzle.rating, puzzle.themes, solved, played, None, None)
    right_moves = len(played.split()) - 1
    missed = 2 * right_moves  # The solution has the opponent's replies too.
    board = puzzle.start.copy(stack=False)
    for move in puzzle.moves[:missed]:
        board.push(move)
    return Outcome(puzzle.id, puzzle.rating, puzzle.themes, solved, played, board.fen(), puzzle.moves[missed].uci())


def _band(rating: int) -> int:
    return rating // BAND * BAND


def easiest_first(outcome: Outcome) -> float:
    return math.inf if outcome.rating is None else outcome.rating


def _contrast(report: PuzzleReport, first: PuzzleReport) -> Contrasted:
    """How a later player differs from the first, puzzle by puzzle."""
    pairs = sorted(zip(report.outcomes, first.outcomes, strict=True), key=lambda pair: easiest_first(pair[0]))
    by_rating = [(_band(ours.rating), ours.solved, theirs.solved) for ours, theirs in pairs if ours.rating is not None]
    by_theme = [(theme, ours.solved, theirs.solved) for ours, theirs in pairs for theme in ours.themes]
    accuracy = paired_accuracy([ours.solved for ours, _ in pairs], [theirs.solved for _, theirs in pairs])
    return Contrasted(
        difference={"accuracy": accuracy},
        difference_by={
            "rating": paired_by_group(by_rating, report.by_rating),
            "theme": paired_by_group(by_theme, report.by_theme),
        },
        disagreements=widest(_disagreement(ours, theirs) for ours, theirs in pairs if ours.solved != theirs.solved),
    )


def _disagreement(ours: Outcome, first: Outcome) -> Disagreement:
    """Of a puzzle that only one of the two solved: what each played where the other went wrong."""
    failed = first if ours.solved else ours
    assert failed.fen and failed.correct
    turn, correct = len(failed.played.split()) - 1, failed.correct

    def move_there(outcome: Outcome) -> str:
        """The solver may have mated before that turn. Then the listed move stands for its move."""
        played = outcome.played.split()
        return played[turn] if turn < len(played) else correct

    return Disagreement(failed.fen, move_there(ours), move_there(first), correct, ours.solved - first.solved)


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
    solved: set[int] = set()
    unfinished, ply = list(range(len(puzzles))), 0
    while unfinished:
        asked, unfinished = unfinished, []
        for index, move in zip(asked, player.play([boards[index] for index in asked]), strict=True):
            board, solution = boards[index], puzzles[index].moves
            board.push(move)
            played[index].append(move.uci())
            is_right, is_last = move == solution[ply], ply + 1 == len(solution)
            if board.is_checkmate() or (is_right and is_last):
                solved.add(index)
            elif is_right:
                board.push(solution[ply + 1])  # The opponent's reply.
                unfinished.append(index)
        ply += 2
    return [(index in solved, " ".join(moves)) for index, moves in enumerate(played)]


def write_outcomes(reports: Iterable[PuzzleReport], to: Location) -> None:
    """A table with a row for each player and puzzle."""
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
