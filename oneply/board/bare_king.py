"""The exact distance to mate where two pieces face a bare king, by retrograde analysis.

Tables are indexed by the squares of the strong king and of its two pieces. An entry is a bitboard over the bare king's.
"""

import functools
from collections.abc import Iterator

import chess
import numpy as np

from oneply.board.endgames import NEVER, lone_piece_distances

_SQUARES = np.arange(64)
_BIT = np.uint64(1) << _SQUARES.astype(np.uint64)
_AROUND = np.array(chess.BB_KING_ATTACKS, np.uint64)
_STRAIGHT, _DIAGONAL = [(0, 1), (1, 0), (0, -1), (-1, 0)], [(1, 1), (1, -1), (-1, 1), (-1, -1)]
_JUMPS = [(a * c, b * d) for a, b in ((1, 2), (2, 1)) for c, d in _DIAGONAL]
_STEPS = {
    chess.KNIGHT: (_JUMPS, 1),
    chess.BISHOP: (_DIAGONAL, 7),
    chess.ROOK: (_STRAIGHT, 7),
    chess.QUEEN: (_STRAIGHT + _DIAGONAL, 7),
    chess.KING: (_STRAIGHT + _DIAGONAL, 1),
}
_NOTHING = np.uint64(0)


def moves_to_mate(board: chess.Board, winner: chess.Color) -> int | None:
    """How many more moves `winner` needs, with its king and two pieces against a king. None in a draw."""
    if board.turn == winner:
        needed = []
        for move in list(board.legal_moves):
            board.push(move)
            needed.append(moves_to_mate(board, winner))
            board.pop()
        return min((1 + each for each in needed if each is not None), default=None)
    men = board.piece_map(mask=board.occupied_co[winner] & ~board.kings)
    kinds, squares = zip(*sorted((piece.piece_type, square) for square, piece in men.items()), strict=True)
    lost = _solve(*kinds)[:, board.king(winner), *squares] & _BIT[board.king(not winner)]
    return int(lost.argmax()) if lost.any() else None


def _beside(marked: np.ndarray) -> np.ndarray:
    """The squares from which a king can step onto a marked one."""
    sideways = (marked & ~np.uint64(chess.BB_FILE_H)) << 1 | (marked & ~np.uint64(chess.BB_FILE_A)) >> 1
    return sideways | (marked | sideways) << 8 | (marked | sideways) >> 8


def _moves(kind: chess.PieceType) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """For each direction and distance: the origins, their targets, and the squares from the first step to the last."""
    directions, reach = _STEPS[kind]
    for up, right in directions:
        path = np.zeros(64, np.uint64)
        for distance in range(1, reach + 1):
            ranks, files = _SQUARES // 8 + distance * up, _SQUARES % 8 + distance * right
            origins = np.flatnonzero((ranks >= 0) & (ranks < 8) & (files >= 0) & (files < 8))
            targets = (8 * ranks + files)[origins]
            path[origins] |= _BIT[targets]
            yield origins, targets, path[origins]


def _attacks(kind: chess.PieceType) -> np.ndarray:
    """By [piece, one blocker, the other]. The bare king blocks nothing: it cannot hide behind itself."""
    attacks, blockers = np.zeros((64, 64, 64), np.uint64), _BIT[:, None] | _BIT
    for origins, targets, path in _moves(kind):
        is_clear = (path ^ _BIT[targets])[:, None, None] & blockers == 0
        attacks[origins] |= _BIT[targets][:, None, None] * is_clear
    return attacks


def _by_moving(lost: np.ndarray, axis: int, kind: chess.PieceType) -> np.ndarray:
    """The positions from which the man on `axis` can move to a lost one."""
    lost, blockers = np.moveaxis(lost, axis, 0), _BIT[:, None] | _BIT
    won = np.zeros_like(lost, order="C")
    for origins, targets, path in _moves(kind):
        path = path[:, None, None]
        won[origins] |= np.where(path & blockers == 0, lost[targets] & ~path, _NOTHING)
    return np.moveaxis(won, 0, axis)


@functools.cache
def _solve(first: chess.PieceType, second: chess.PieceType) -> np.ndarray:
    """Entry n marks where the bare king is to move, and is mated within n moves."""
    king, one, other = np.ix_(_SQUARES, _SQUARES, _SQUARES)
    attacked = _attacks(first).transpose(1, 0, 2) | _attacks(second).transpose(1, 2, 0)
    enterable = ~(_AROUND[king] | _BIT[king] | attacked)  # Includes taking an unguarded piece.
    is_possible = (king != one) & (king != other) & (one != other)
    legal = np.where(is_possible, ~(_AROUND[king] | _BIT[king] | _BIT[one] | _BIT[other]), _NOTHING)
    can_be_lost = legal & (attacked | _beside(enterable))  # All but stalemates.
    after_taking = (
        (_BIT[one], _to_mate_alone(second)[king, other, one]),
        (_BIT[other], _to_mate_alone(first)[king, one, other]),
    )
    tables, won = [], np.zeros_like(legal)
    for moves in range(NEVER):
        for square, needed in after_taking:
            won |= square * (needed <= moves)
        tables.append(lost := can_be_lost & ~_beside(enterable & ~won))
        waits_for_a_capture = any((needed[needed < NEVER] > moves).any() for _, needed in after_taking)
        if moves and not waits_for_a_capture and np.array_equal(lost, tables[-2]):
            break
        by_men = [_by_moving(lost, axis, kind) for axis, kind in enumerate((chess.KING, first, second))]
        won = legal & ~attacked & np.bitwise_or.reduce(by_men)
    return np.stack(tables)


def _to_mate_alone(kind: chess.PieceType) -> np.ndarray:
    """By [strong king, piece, bare king], with the strong side to move."""
    if kind not in (chess.QUEEN, chess.ROOK):
        return np.full((64, 64, 64), NEVER, np.int8)
    return lone_piece_distances(kind)[1]
