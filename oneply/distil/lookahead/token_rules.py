"""The rules of chess on batches of board tokens, so that an accelerator can follow lines without its host.

They make labels only. The network's own view of a board plays no move.
"""

import chess
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int, UInt8

from oneply.board import tokens
from oneply.board.tokens import ALPHABET, CASTLING, EN_PASSANT, HALFMOVE, MOVE_NUMBER, SQUARES
from oneply.model.features import geometry
from oneply.model.features.basic.squares import castling_rooks, en_passant_square, movers_pieces, read_counter
from oneply.model.features.geometry import BETWEEN, KING, PAWN, THEIRS

_SQUARE = np.arange(64)
_ONE_STEP = _SQUARE[:, None] - 8 == _SQUARE
_TWO_STEPS = (_SQUARE[:, None] - 16 == _SQUARE) & (_SQUARE[:, None] // 8 == 6)
_KINGS_HOME = 60
_CASTLES = ((63, [60, 61, 62]), (56, [60, 59, 58]))  # The rook's corner, and the king's way.
_EMPTY = ALPHABET.index(".")
_RIGHTS = [ALPHABET.index(right) for right in "KQkq"]
_RIGHTS_KEPT = np.array([15 - {63: 1, 56: 2, 60: 3, 7: 4, 0: 8, 4: 12}.get(square, 0) for square in range(64)])


def legal_moves(
    boards: UInt8[Array, "batch 77"],
) -> tuple[UInt8[Array, "batch 77"], Bool[Array, "batch actions"], Bool[Array, " batch"]]:
    """The boards without any en passant square that cannot be used, the legal actions, and who is in check."""
    white, pieces = movers_pieces(boards)
    rows, king = jnp.arange(len(boards)), jnp.argmax(pieces == KING, axis=1)
    empty, theirs, pawns = pieces == 0, pieces > THEIRS, (pieces == PAWN)[..., None]
    blockers = ((~empty).astype(jnp.float32) @ BETWEEN.reshape(64, -1).astype(np.float32)).reshape(-1, 64, 64)
    reach = jnp.asarray(geometry.REACH)[pieces, _SQUARE]
    by_pawns = (reach & theirs[:, None]) | ((_ONE_STEP | _TWO_STEPS) & empty[:, None])
    by_others = reach & (empty | theirs)[:, None] & ~theirs[..., None]
    moves = jnp.where(pawns, by_pawns, by_others) & (blockers == 0)

    guarded = (theirs[..., None] & reach & (blockers == jnp.asarray(BETWEEN)[king])).any(axis=1)
    # For each opposing piece: whether it points at the king, the squares between the two, and how many are filled.
    aims, filled = (theirs & reach[rows, :, king])[..., None], blockers[rows, :, king][..., None]
    line = jnp.asarray(np.transpose(BETWEEN, (2, 1, 0)))[king]
    binds = (aims & ((filled == 0) | ((filled == 1) & line))).astype(jnp.float32)
    exposing = binds.mT @ (~line & ~np.eye(64, dtype=bool)).astype(jnp.float32) > 0
    moves &= ~jnp.where((pieces == KING)[..., None], guarded[:, None], exposing)

    landing = en_passant_square(boards)
    taken = jnp.roll(landing, 8, axis=1)
    change = (line * (landing.astype(jnp.float32) - taken)[:, None]).sum(axis=-1, keepdims=True)
    exposed = (aims & ~taken[..., None] & (filled + change == line)).any(axis=1)
    in_passing = pawns & reach & landing[:, None] & ~exposed[..., None]
    moves |= in_passing

    rooks = castling_rooks(boards, white)[..., 0]
    for corner, way in _CASTLES:
        may = rooks[:, corner] & (blockers[:, _KINGS_HOME, corner] == 0) & ~guarded[:, way].any(axis=1)
        moves |= may[:, None, None] & (_SQUARE[:, None] == way[0]) & (way[-1] == _SQUARE)

    origin, target = (jnp.asarray(table)[white] for table in (geometry.ORIGIN, geometry.TARGET))
    promotes = (pieces[rows[:, None], origin] == PAWN) & (target < 8)
    legal = moves[rows[:, None], origin, target] & (promotes == (geometry.PROMOTION > 0))
    usable = jnp.where(in_passing.any(axis=(1, 2))[:, None], boards[:, EN_PASSANT], _EMPTY)
    return boards.at[:, EN_PASSANT].set(usable), legal, guarded[rows, king]


def listed(legal: Bool[Array, "batch actions"], width: int) -> Int[Array, "batch width"]:
    """The first `width` legal actions of each row, and then padding."""
    return (jnp.cumsum(legal, axis=1)[:, None, :-1] <= np.arange(width)[:, None]).sum(axis=-1)


def play(boards: UInt8[Array, "batch 77"], actions: Int[Array, " batch"]) -> UInt8[Array, "batch 77"]:
    """Every double step leaves an en passant square, which `legal_moves` then checks."""
    white, grid, rows = movers_pieces(boards)[0], boards[:, SQUARES], jnp.arange(len(boards))
    origin, target = (jnp.asarray(table[int(chess.WHITE)])[actions] for table in (geometry.ORIGIN, geometry.TARGET))
    piece, promotion = grid[rows, origin], jnp.asarray(geometry.PROMOTION)[actions]
    own = jnp.asarray(tokens.PIECE_TOKENS.reshape(2, -1))[white]
    is_pawn, captures = piece == own[:, PAWN], grid[rows, target] != _EMPTY
    castles = (piece == own[:, KING]) & (abs(target - origin) == 2)
    for happens, square, token in (
        (is_pawn & ~captures, (origin & 56) | (target & 7), _EMPTY),  # En passant, or else its own square.
        (castles, jnp.where(target > origin, origin + 3, origin - 4), _EMPTY),
        (castles, (origin + target) // 2, own[:, geometry.ROOK]),
        (True, origin, _EMPTY),
        (True, target, jnp.where(promotion > 0, own[rows, promotion], piece)),
    ):
        grid = jnp.where(jnp.where(happens, square, -1)[:, None] == _SQUARE, jnp.uint8(token)[..., None], grid)

    rights = sum((boards[:, CASTLING] == right).any(axis=1) << bit for bit, right in enumerate(_RIGHTS))
    kept = jnp.asarray(_RIGHTS_KEPT)
    passed = jnp.where(is_pawn & (abs(target - origin) == 16), (origin + target) // 2 ^ 56, 0)
    clock = jnp.where(is_pawn | captures, 0, read_counter(boards[:, HALFMOVE]) + 1)
    counters = (clock, read_counter(boards[:, MOVE_NUMBER]) + 1 - white)
    return jnp.hstack(
        [
            jnp.asarray(tokens.SIDE_TOKENS)[1 - white],
            grid,
            jnp.asarray(tokens.CASTLING_TOKENS)[rights & kept[origin] & kept[target]],
            jnp.asarray(tokens.EN_PASSANT_TOKENS)[passed],
            *(jnp.take(tokens.COUNTER_TOKENS, each.astype(jnp.int32), axis=0, mode="clip") for each in counters),
        ]
    )
