"""A personal model on its person's later games: what it gained, and which mistakes it saw coming."""

import dataclasses
import itertools
from collections import defaultdict

import chess
import numpy as np

from oneply.board.tokens import ACTION_MOVES, decode_fen
from oneply.core.progress import progress
from oneply.datasets.positions import Positions
from oneply.eval.guesses import Guesses
from oneply.eval.mistakes import judge_move, numbered
from oneply.eval.statistics import Z
from oneply.play.player import Player
from oneply.play.spec import load_player

_SCREENED, _SUSPECT_LOSS = 2000, 0.03
_JUDGED = 60
_LISTED = 10


@dataclasses.dataclass(frozen=True)
class Gain:
    positions: int
    base: float  # The share of moves matched.
    personal: float
    gain: float
    margin: float  # Of the gain, at 95%, taking moves as independent.


def measure_gain(base: Guesses, personal: Guesses, counted: np.ndarray) -> Gain | None:
    if not counted.any():
        return None
    before, after = base.matched[counted].astype(float), personal.matched[counted].astype(float)
    margin = Z * (after - before).std() / len(after) ** 0.5
    return Gain(len(after), *map(float, (before.mean(), after.mean(), after.mean() - before.mean(), margin)))


@dataclasses.dataclass(frozen=True)
class Habit:
    fen: str
    move: str
    kind: str
    times: int
    probability: float  # That the personal model gave the move.
    base_probability: float  # That the base model gave it, for anyone of this rating.
    loss: float  # In win probability.
    better: str


def expected_mistakes(positions: Positions, base: Guesses, personal: Guesses, judge: Player) -> list[Habit]:
    """Faulty moves that were the personal model's first choice, the most frequent and most personal first."""
    probability, base_probability = np.exp(personal.log_probabilities), np.exp(base.log_probabilities)
    played, occasions = positions.actions[positions.scores > 0], defaultdict(list)
    for index in np.flatnonzero(personal.matched):
        occasions[decode_fen(positions.boards[index]).rsplit(" ", 2)[0], played[index]].append(index)
    ranked = sorted(occasions.values(), key=lambda each: -(probability[each] - base_probability[each]).sum())
    # A shallow engine finds false mistakes and a deep one is slow, so the shipped model picks what to ask it about.
    screen, habits = load_player(), list[Habit]()
    moves = (
        (indices, chess.Board(decode_fen(positions.boards[indices[0]])), ACTION_MOVES[played[indices[0]]])
        for indices in ranked[:_SCREENED]
    )
    suspects = (each for each in moves if judge_move(screen, *each[1:]).loss >= _SUSPECT_LOSS)
    with progress("Looking for mistakes", _JUDGED) as bar:
        for indices, board, move in itertools.islice(suspects, _JUDGED):
            if (verdict := judge_move(judge, board, move)).mark:
                odds = float(probability[indices].mean()), float(base_probability[indices].mean())
                name, better = numbered(board, move), board.san(verdict.best)
                habits.append(Habit(board.fen(), name, verdict.mark.name, len(indices), *odds, verdict.loss, better))
            if len(habits) == _LISTED:
                break
            bar.advance()
    return habits
