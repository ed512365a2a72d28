"""What bears on a person's move besides the board: both ratings, the time, and the last two moves."""

from typing import NamedTuple

import chess

UNKNOWN = -1
RATINGS = range(400, 3501)
_LARGEST = 32_767

# The columns of a position's context. Each move is an origin and a target, the opponent's last move first.
RATING, OPPONENT_RATING, CLOCK, PACE = range(4)
RECENT_SQUARES = slice(4, 8)
CONTEXT_FIELDS = 8


class Situation(NamedTuple):
    rating: int
    opponent_rating: int
    clock: int = UNKNOWN  # The mover's seconds left.
    pace: int = UNKNOWN  # The seconds that the time control gives for 40 moves.


def recent_squares(board: chess.Board) -> list[int]:
    squares = [square for move in board.move_stack[:-3:-1] for square in (move.from_square, move.to_square)]
    return [*squares, *[UNKNOWN] * (4 - len(squares))]


def encode_context(situation: Situation, recent: list[int]) -> list[int]:
    return [*(min(field, _LARGEST) for field in situation), *recent]
