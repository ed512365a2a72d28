"""Solving puzzles by Lichess's rules: every move must be the listed one, except that any checkmate is right."""

import dataclasses
import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from oneply.board.tokens import Snapshot, encode_snapshots, identity_hashes, snapshot
from oneply.core.errors import require_positive
from oneply.core.progress import progress
from oneply.datasets.puzzle_file import BadRow, Puzzle, good_rows, read_puzzles, report_bad_rows
from oneply.datasets.tables import write_table
from oneply.eval.plots import draw_accuracy, new_figure, save_figure
from oneply.eval.resumption import remembered, resumable
from oneply.eval.statistics import Estimate, Tally, performance
from oneply.eval.tested_on import TestSet, describe_test_set
from oneply.play.player import Player
from oneply.play.spec import AnyPlayer, playing
from oneply.storage.places import Location

BAND = 200


@dataclasses.dataclass(frozen=True, slots=True)
class Outcome:
    id: str
    rating: int | None
    themes: list[str]
    solved: bool
    played: str  # The solver's moves in UCI, up to and with the first wrong one.


@dataclasses.dataclass(frozen=True)
class PuzzleReport:
    overall: Tally
    by_rating: dict[int, Tally]  # By the lowest rating of each band of 200.
    by_theme: dict[str, Tally]
    rating: Estimate | None
    bad_rows: list[BadRow]
    player: dict[str, object]
    test_set: TestSet
    outcomes: list[Outcome] = dataclasses.field(repr=False)


def solve_puzzles(player: AnyPlayer, file: Location, *, limit: int | None = None) -> PuzzleReport:
    """Has a player solve puzzles by Lichess's rules.

    Args:
        player: A player, a model, or a spec such as "default" or "stockfish:depth=4".
        file: A puzzle CSV, `lichess:puzzles` or `chessbench:puzzles`.
        limit: Only the first so many usable puzzles.

    Returns:
        The accuracy overall, by rating band and by theme, a puzzle rating, and each puzzle's outcome.

    Example:
        print(oneply.solve_puzzles("default", "puzzles.csv", limit=1000).overall.accuracy)
    """
    require_positive(limit=limit)
    with playing(player, "paper") as solver:
        return _solve_file(solver, file, limit)


def _solve_file(player: Player, file: Location, limit: int | None) -> PuzzleReport:
    bad_rows: list[BadRow] = []
    rows = read_puzzles(str(file))
    puzzles = itertools.islice(good_rows(rows, bad_rows), limit)
    outcomes: list[Outcome] = []
    hashes: list[np.ndarray] = []
    with resumable("puzzles", file, player.name), progress("Puzzles", limit) as bar:
        while batch := list(itertools.islice(puzzles, player.batch_size)):
            asked = [(puzzle.start.fen(), *map(str, puzzle.moves)) for puzzle in batch]
            answers = remembered([player], asked, functools.partial(solve, player, batch))
            outcomes += [Outcome(p.id, p.rating, p.themes, *answer) for p, answer in zip(batch, answers, strict=True)]
            hashes.append(identity_hashes(encode_snapshots([each for p in batch for each in _to_solve(p)])))
            bar.advance(len(batch))
    report_bad_rows(file, bad_rows, len(outcomes), "puzzle", "Give a Lichess puzzle CSV.")
    rated = [(outcome.rating, outcome.solved) for outcome in outcomes if outcome.rating is not None]
    return PuzzleReport(
        overall=Tally.of([outcome.solved for outcome in outcomes]),
        by_rating=Tally.by_group((rating // BAND * BAND, solved) for rating, solved in rated),
        by_theme=Tally.by_group((theme, outcome.solved) for outcome in outcomes for theme in outcome.themes),
        rating=performance([rating for rating, _ in rated], [solved for _, solved in rated]),
        bad_rows=bad_rows,
        player=player.describe(),
        test_set=describe_test_set(player, file, np.concatenate(hashes)),
        outcomes=outcomes,
    )


def _to_solve(puzzle: Puzzle) -> Iterator[Snapshot]:
    """The positions in which the solver is to move."""
    board = puzzle.start.copy(stack=False)
    for ply, move in enumerate(puzzle.moves[:-1]):
        board.push(move)
        if ply % 2 == 0:
            yield snapshot(board)


def solve(player: Player, puzzles: Sequence[Puzzle]) -> list[tuple[bool, str]]:
    """Whether each was solved, and the moves played. All advance together, so that the player sees batches."""
    boards = [puzzle.start.copy() for puzzle in puzzles]
    played: list[list[str]] = [[] for _ in puzzles]
    solved, unfinished, ply = set(), list(range(len(puzzles))), 0
    while unfinished:
        for index in unfinished:
            boards[index].push(puzzles[index].moves[ply])
        answers, unfinished = zip(unfinished, player.play([boards[index] for index in unfinished]), strict=True), []
        for index, move in answers:
            solution = puzzles[index].moves
            boards[index].push(move)
            played[index].append(move.uci())
            if boards[index].is_checkmate() or (move == solution[ply + 1] and ply + 2 == len(solution)):
                solved.add(index)
            elif move == solution[ply + 1]:
                unfinished.append(index)
        ply += 2
    return [(index in solved, " ".join(moves)) for index, moves in enumerate(played)]


def write_outcomes(reports: Iterable[PuzzleReport], to: Location) -> None:
    rows = (
        [report.player["name"], each.id, each.rating, " ".join(each.themes), each.solved, each.played]
        for report in reports
        for each in report.outcomes
    )
    write_table(to, ["player", "puzzle", "rating", "themes", "solved", "played"], rows)


def plot_accuracy(reports: Iterable[PuzzleReport], to: Location) -> None:
    figure = new_figure(7, 4.2)
    axes = figure.subplots()
    for report in reports:
        bands = {band + BAND / 2: tally for band, tally in report.by_rating.items()}
        draw_accuracy(axes, bands, str(report.player["name"]), report.overall)
    axes.set(xlabel="Puzzle rating", ylabel="Solved (%), with 95% interval", ylim=(0, 100))
    axes.legend()
    save_figure(figure, to)
