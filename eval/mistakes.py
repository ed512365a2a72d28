"""How much a move gives away, in the eyes of a player that has values."""

from typing import NamedTuple

import chess
import chess.pgn
import numpy as np

from oneply.core.errors import OneplyError
from oneply.play.player import Evaluation, Player


class Mark(NamedTuple):
    loss: float  # The win probability that a move must give away to earn it.
    name: str
    nag: int


MARKS = (
    Mark(0.15, "blunder", chess.pgn.NAG_BLUNDER),
    Mark(0.10, "mistake", chess.pgn.NAG_MISTAKE),
    Mark(0.05, "inaccuracy", chess.pgn.NAG_DUBIOUS_MOVE),
)
BLUNDER, MISTAKE, INACCURACY = MARKS


class Verdict(NamedTuple):
    chance: float
    best: chess.Move
    best_chance: float

    @property
    def loss(self) -> float:
        return max(self.best_chance - self.chance, 0)

    @property
    def mark(self) -> Mark | None:
        return next((mark for mark in MARKS if self.loss >= mark.loss), None)


def judge_move(judge: Player, board: chess.Board, move: chess.Move) -> Verdict:
    """From one look at the position before the move. `oneply.eval.judge` looks further, for a whole game."""
    (evaluation,) = judge.evaluate([board])
    chances, best = chances_of(evaluation, judge), evaluation.ranking()[0]
    return Verdict(float(chances[evaluation.moves.index(move)]), evaluation.moves[best], float(chances[best]))


def chances_of(evaluation: Evaluation, judge: Player) -> np.ndarray:
    if evaluation.win_probabilities is None:
        raise OneplyError(f"{judge.name} gives no win probabilities. Use a value model or stockfish:depth=N.")
    return evaluation.win_probabilities


def numbered(board: chess.Board, move: chess.Move) -> str:
    """As in "12... Qd7"."""
    return f"{board.fullmove_number}{'.' if board.turn else '...'} {board.san(move)}"
