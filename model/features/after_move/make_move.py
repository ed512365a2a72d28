"""Making every move of every position at once, on bitboards."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from oneply.model.features.after_move import bitboards
from oneply.model.features.after_move.bitboards import Bits, is_any, only, union, where
from oneply.model.features.basic.moves import Moves
from oneply.model.features.basic.squares import View, of_squares
from oneply.model.features.geometry import KING, PAWN, ROOK, THEIRS, WORTH


class Played(NamedTuple):
    """One board for each move. A token follows the piece that stood on its square."""

    pieces: Int[Array, "side 6 2 boards"]
    kings: Int[Array, "side boards"]
    tokens: Int[Array, "tokens 2 boards"]
    worth: Float[Array, "tokens boards"]  # 0 for a king.
    is_mover: Float[Array, "tokens boards"]
    gain: Float[Array, " boards"]  # In pawns, by the capture and the promotion.
    passed_by: Bits  # The squares beside a pawn that took two steps.


def make_moves(view: View, moves: Moves) -> Played:
    def for_each_move(by_position: Array) -> Array:
        """From [position, ...] to [..., board], with a copy for each of a position's moves."""
        columns = jnp.moveaxis(by_position, 0, -1)
        copies = jnp.broadcast_to(columns[..., None], (*columns.shape[:-1], *moves.origin.shape))
        return copies.reshape(*columns.shape[:-1], -1)

    origin, target, landed = moves.origin.ravel(), moves.target.ravel(), moves.piece.ravel()
    moved, captured = (of_squares(view.pieces, end).ravel() for end in (moves.origin, moves.target))
    changes_file = (origin - target) & 7 != 0
    is_en_passant = (moved == PAWN) & (captured == 0) & changes_file
    is_castling = (moved == KING) & (abs(origin - target) == 2)
    is_double_push = (moved == PAWN) & (origin - target == 16)

    start, end = only(origin), only(target)
    rook_start = where(is_castling, only(56 + 7 * (target > origin)))
    rook_end = where(is_castling, only((origin + target) >> 1))
    vacated = start | end | rook_start | where(is_en_passant, only(target + 8))

    kinds = np.arange(1, 2 * THEIRS + 1)[:, None]
    has_kind = view.pieces[:, None, :, None] == kinds[..., None]
    before = for_each_move((has_kind * bitboards.SQUARES).sum(axis=2))
    pieces = before & ~vacated | where(landed == kinds, end) | where(kinds == ROOK, rook_end)

    on_tokens = of_squares(view.pieces, view.chosen)
    tokens = for_each_move(jnp.asarray(bitboards.SQUARES)[view.chosen] * (on_tokens > 0)[..., None])
    is_mover = is_any(tokens & start)
    tokens = tokens & ~vacated | where(is_mover, end) | where(is_any(tokens & rook_start), rook_end)

    worth = jnp.asarray(np.where(WORTH[KING] > WORTH, WORTH, 0))
    kings = for_each_move(view.attack_map.kings)
    beside_target = union(bitboards.step(end[None])[2::4])  # Directions 2 and 6.
    return Played(
        pieces=pieces.reshape(2, THEIRS, *pieces.shape[1:]),
        kings=jnp.where(kings == origin, target, kings),
        tokens=tokens,
        worth=jnp.where(is_mover, worth[landed], for_each_move(worth[on_tokens])),
        is_mover=is_mover.astype(jnp.float32),
        gain=worth[captured] + is_en_passant + worth[landed] - worth[moved],
        passed_by=where(is_double_push, beside_target),
    )
