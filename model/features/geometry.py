"""Fixed tables about squares and moves. Squares are numbered as the mover sees them: 0 is their far left corner.

 0  1 ...  7     the opponent's back rank
 .  .      .
56 57 ... 63     the mover's back rank
"""

import numpy as np

from oneply.board.tokens import ACTION_MOVES, ALPHABET

# A piece is 0 for none, 1 to 6 for the mover's and 7 to 12 for the opponent's.
PAWN, KNIGHT, BISHOP, ROOK, QUEEN, KING = range(1, 7)
THEIRS = 6
WORTH = np.array([0, 1, 3, 3, 5, 9, 12, 1, 3, 3, 5, 9, 12], np.float32)

_ROW, _FILE = np.divmod(np.arange(64), 8)
_DOWN, _RIGHT = _ROW[None] - _ROW[:, None], _FILE[None] - _FILE[:, None]

# Relations between two squares, as [from, to].
DISTANCE = np.maximum(abs(_DOWN), abs(_RIGHT))
OFFSETS = 15 * 15
STRAIGHT = (_DOWN == 0) ^ (_RIGHT == 0)
DIAGONAL = (abs(_DOWN) == abs(_RIGHT)) & (DISTANCE > 0)
KNIGHT_JUMP = abs(_DOWN * _RIGHT) == 2
ADJACENT = DISTANCE == 1
PAWN_CAPTURE = (_DOWN == -1) & (abs(_RIGHT) == 1)

AHEAD = (_DOWN < 0) & (abs(_RIGHT) <= 1)  # Where an opposing pawn would stop one of the mover's being passed.
ROWS_APART, FILES_APART = abs(_DOWN), abs(_RIGHT)

# [piece, from, to]: what each piece attacks on an empty board.
_OFFICERS = [KNIGHT_JUMP, DIAGONAL, STRAIGHT, STRAIGHT | DIAGONAL, ADJACENT]
REACH = np.array([np.zeros_like(ADJACENT), PAWN_CAPTURE, *_OFFICERS, PAWN_CAPTURE.T, *_OFFICERS])

# [square, from, to]: whether the square lies strictly between the two, on a line.
BETWEEN = (
    (STRAIGHT | DIAGONAL)[None]
    & (np.sign(_DOWN).T[:, :, None] == np.sign(_DOWN)[:, None, :])
    & (np.sign(_RIGHT).T[:, :, None] == np.sign(_RIGHT)[:, None, :])
    & (STRAIGHT | DIAGONAL)[:, :, None]
    & (STRAIGHT | DIAGONAL)[:, None, :]
)

# Straight and diagonal directions alternate, and opposite ones lie four apart.
DIRECTIONS = np.array([(-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1)])
OFF_BOARD = 64


def _rays() -> np.ndarray:
    steps = np.arange(1, 8)[:, None, None]
    rows, files = _ROW + steps * DIRECTIONS[:, :1], _FILE + steps * DIRECTIONS[:, 1:]
    return np.where((rows >= 0) & (rows < 8) & (files >= 0) & (files < 8), 8 * rows + files, OFF_BOARD)


RAYS = _rays()  # [step, direction, square]

# [from, to]: one bit, for the direction that leads straight away from `to`. 0 if the two share no line.
AWAY = sum(
    (1 << bit) * ((STRAIGHT | DIAGONAL) & (np.sign(_DOWN) == -down) & (np.sign(_RIGHT) == -right))
    for bit, (down, right) in enumerate(DIRECTIONS)
)

# Each is indexed first by whether White is to move.
PIECE_OF_TOKEN = np.array(
    [[order.find(character) + 1 for character in ALPHABET] for order in ("pnbrqkPNBRQK", "PNBRQKpnbrqk")]
)
ORIGIN = np.array([[move.from_square ^ flip for move in ACTION_MOVES] for flip in (0, 56)])
TARGET = np.array([[move.to_square ^ flip for move in ACTION_MOVES] for flip in (0, 56)])

PROMOTION = np.array([move.promotion or 0 for move in ACTION_MOVES])
