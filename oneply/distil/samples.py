"""The positions that are worth labelling: from games, puzzles, the student's own play and endgames."""

import dataclasses
import itertools
import math
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal

import chess
import numpy as np

from oneply.board.endgames import TESTED_ENDINGS, random_endgame
from oneply.board.fen import parse_position
from oneply.board.pgn import UnusableGameError, count_unplayed, is_test_game, replay
from oneply.board.values import bin_centres
from oneply.core.errors import OneplyError
from oneply.data_gen.extract import replay_puzzle
from oneply.datasets.entries import Entry, PuzzleRow
from oneply.eval.referee import Referee
from oneply.play.player import Evaluation, Player, choose_move

Kind = Literal["games", "puzzles", "own games", "endgames", "refutations", "near misses"]

STRIDE = 7  # Of a game's plies one in seven is taken, and on the next pass the ones after those.
ENDGAME_LINE = 16  # About how many positions follow from the start of an endgame.
_GAMES_AT_ONCE = 64
_LONGEST_GAME = 240
_OPENING_PLIES, _OPENING_TEMPERATURE, _TEMPERATURE = 10, 0.015, 0.003
_LIKED = 8
_WIDE_SPREAD, _ALWAYS_KEPT = 0.11, 0.2


@dataclasses.dataclass(frozen=True)
class Sample:
    kind: Kind
    board: chess.Board
    played: chess.Move | None = None  # It gets a deep search. In a puzzle it is the solution, or the mistake before it.
    is_solution: bool = False
    punishment: chess.Move | None = None  # The puzzle's answer to `played`.
    liked: tuple[chess.Move, ...] = ()  # The student's favourites, best first.


def favourites(evaluation: Evaluation) -> tuple[chess.Move, ...]:
    return tuple(evaluation.moves[index] for index in evaluation.ranking()[:_LIKED])


def samples_in(entry: Entry, passes: int, skipped: Counter[str], stride: int = STRIDE) -> tuple[list[Sample], bool]:
    """Also tells whether the entry is held out. Raises UnusableGameError."""
    if isinstance(entry, str):
        try:
            board = parse_position(entry)
        except OneplyError:
            raise UnusableGameError("illegal position") from None
        if not any(board.legal_moves):
            raise UnusableGameError("finished position")
        return [Sample("games", board)], is_test_game(board, board.fen())
    if isinstance(entry, PuzzleRow):
        line = replay_puzzle(entry, lambda board: board.copy(stack=False))
        boards, moves = line.observed, line.final.move_stack
        if len(moves) % 2:
            raise UnusableGameError("no solution")
        samples = [Sample("puzzles", boards[0], moves[0], punishment=moves[1])]
        samples += [Sample("puzzles", *each, is_solution=True) for each in zip(boards[1::2], moves[1::2], strict=True)]
        return samples, is_test_game(line.final, entry.fen)
    plies = itertools.count(len(entry.movetext) + passes)  # The length varies which plies a game starts with.
    game = replay(entry, lambda board: None if next(plies) % stride else board.copy(stack=False), until_null_move=True)
    if not game.observed:
        raise UnusableGameError("no moves")
    skipped += count_unplayed(game.plies_left_out)
    samples = [
        Sample("games", board, move) for board, move in zip(game.observed, game.final.move_stack, strict=True) if board
    ]
    return samples, is_test_game(game.final, entry.tags.get("fen", ""))


def endgames(rng: random.Random, tables: Sequence[str]) -> Iterator[Sample]:
    """The starts of endless lines. Most are of the basic endings."""
    in_tables = [f"{ours}{theirs.lower()}" for ours, theirs in (name.split("v") for name in tables)]
    basic = [pieces for pieces in TESTED_ENDINGS.values() if pieces in ("KQk", "KRk", *in_tables)]
    while True:
        board = random_endgame(rng, rng.choice(in_tables if in_tables and rng.random() < 0.2 else basic))
        board.halfmove_clock = rng.randrange(30)
        yield Sample("endgames", board)


def own_games(student: Player, starts: Sequence[chess.Board], rng: random.Random) -> Iterator[Sample]:
    """Positions from endless games against itself. `starts` may change meanwhile."""
    referee, noise = Referee("off"), np.random.default_rng(rng.getrandbits(64))
    boards: list[chess.Board] = []
    while True:
        boards = [board for board in boards if len(board.move_stack) < _LONGEST_GAME and not referee.ending(board)]
        boards += [rng.choice(starts).copy() for _ in range(_GAMES_AT_ONCE - len(boards))]
        for board, evaluation in zip(boards, student.evaluate(boards), strict=True):
            if rng.random() < max((_spread(evaluation) / _WIDE_SPREAD) ** 2, _ALWAYS_KEPT) and board.move_stack:
                yield Sample("own games", board.copy(stack=False), liked=favourites(evaluation))
            temperature = _OPENING_TEMPERATURE if board.ply() < _OPENING_PLIES else _TEMPERATURE
            board.push(choose_move(evaluation, temperature, noise))


def _spread(evaluation: Evaluation) -> float:
    """The standard deviation that the student predicts for its favourites' values. Its errors grow with it."""
    assert evaluation.distributions is not None
    shares = evaluation.distributions[evaluation.ranking()[:_LIKED]]
    centres = bin_centres(shares.shape[1])
    return math.sqrt(max((shares @ centres**2 - (shares @ centres) ** 2).mean(), 0))
