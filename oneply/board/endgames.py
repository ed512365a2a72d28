"""Random endgames, and the exact distance to mate where a queen or a rook faces a bare king."""

import functools
import random
from collections.abc import Iterator

import chess
import numpy as np

from oneply.board.tokens import encode_snapshots, identity_hashes, snapshot
from oneply.board.values import mate_score

NEVER = 99
TESTED_ENDINGS = {
    "queen": "KQk",
    "rook": "KRk",
    "pawn": "KPk",
    "two_bishops": "KBBk",
    "bishop_and_knight": "KBNk",
    "queen_against_rook": "KQkr",
}
_CONVERSION_STARTS = 500  # Of each ending: enough to hold 200 won ones.


def random_endgame(rng: random.Random, pieces: str) -> chess.Board:
    """A legal position of `pieces`, such as "KRk", with White to move and a move to play."""
    while True:
        board = chess.Board.empty()
        squares = rng.sample(range(64), len(pieces))
        board.set_piece_map(dict(zip(squares, map(chess.Piece.from_symbol, pieces), strict=True)))
        if board.is_valid() and any(board.legal_moves):
            return board


def conversion_starts(pieces: str) -> Iterator[chess.Board]:
    """The seeded positions from which a player is asked to finish. Training keeps away from them."""
    rng = random.Random({"KQk": chess.QUEEN, "KRk": chess.ROOK}.get(pieces, pieces))
    return (random_endgame(rng, pieces) for _ in range(_CONVERSION_STARTS))


@functools.cache
def conversion_hashes() -> np.ndarray:
    """Of all those starts, in every rotation and reflection, and with either colour to move."""
    snapshots = []
    for board in (each for pieces in TESTED_ENDINGS.values() for each in conversion_starts(pieces)):
        for flip in 4 * (chess.flip_diagonal, chess.flip_horizontal):
            board.apply_transform(flip)
            snapshots += [snapshot(board), snapshot(board.mirror())]
    return identity_hashes(encode_snapshots(snapshots))


def _attacks(piece: chess.PieceType) -> np.ndarray:
    """[own king, piece, target]. The other king blocks nothing: it cannot hide behind itself."""
    attacks = np.zeros((64, 64), np.uint64)
    for king, square in np.ndindex(64, 64):
        board = chess.BaseBoard.empty()
        board.set_piece_at(king, chess.Piece(chess.KING, chess.WHITE))
        board.set_piece_at(square, chess.Piece(piece, chess.WHITE))
        attacks[king, square] = board.attacks_mask(square)
    return (attacks[..., None] >> np.arange(64, dtype=np.uint64) & 1).astype(bool)


@functools.cache
def lone_piece_distances(piece: chess.PieceType) -> tuple[np.ndarray, np.ndarray]:
    """The moves still needed to mate, by [strong king, piece, bare king]: with the bare king to move, and without."""
    near = np.array([[chess.square_distance(a, b) == 1 for b in range(64)] for a in range(64)])
    king, square, bare = np.ogrid[:64, :64, :64]
    attacked = _attacks(piece)
    legal = (king != square) & (king != bare) & (square != bare) & ~near[king, bare]
    enterable = ~near[king, bare] & (king != bare) & ~attacked  # Includes taking an unguarded piece.

    def beside(marked: np.ndarray) -> np.ndarray:
        return marked.astype(np.float32) @ near.astype(np.float32) > 0

    can_be_lost = legal & (attacked | beside(enterable))  # All but stalemates.
    needed, won = np.full((64, 64, 64), NEVER, np.int8), np.zeros((64, 64, 64), bool)
    when_to_move = needed.copy()
    for moves in range(NEVER):
        lost = can_be_lost & ~beside(enterable & ~won)
        if not (newly := lost & (needed == NEVER)).any():
            break
        needed[newly] = moves
        by_piece = attacked.astype(np.float32) @ lost.astype(np.float32) > 0
        won = legal & ~attacked & (by_piece | beside(lost.T).T)
        when_to_move[won & (when_to_move == NEVER)] = moves + 1
    return needed, when_to_move


def exact_scores(board: chess.Board, moves: list[chess.Move]) -> list[int] | None:
    """Each move's score if the mover has king and queen or king and rook against a king, and None otherwise."""
    heavy = (board.queens | board.rooks) & board.occupied_co[board.turn]
    if board.occupied.bit_count() != 3 or not heavy or board.castling_rights:
        return None
    needed, _ = lone_piece_distances(chess.QUEEN if board.queens else chess.ROOK)
    king, bare = (chess.lsb(board.kings & board.occupied_co[side]) for side in (board.turn, not board.turn))
    after = [
        needed[move.to_square, chess.lsb(heavy), bare]
        if move.from_square == king
        else needed[king, move.to_square, bare]
        for move in moves
    ]
    return [0 if more == NEVER else mate_score(int(more) + 1) for more in after]
