"""The shared form's input with `model.features=none`: where the pieces stand, and nothing of how they move."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from oneply.board.tokens import HALFMOVE
from oneply.model.features import geometry
from oneply.model.features.basic.squares import (
    RANK_AND_FILE,
    castling_rooks,
    en_passant_square,
    movers_pieces,
    of_squares,
    read_counter,
)
from oneply.model.features.blocks import Blocks

BARE_SQUARE = Blocks(piece=2 * geometry.THEIRS + 1, castling_rook=2, en_passant=1, rank_and_file=2 * 8)
BARE_BOARD = Blocks(halfmove_clock=1)
BARE_MOVE = Blocks(target_square=BARE_SQUARE.width, promotion=4)


class BareView(NamedTuple):
    white_to_move: Int[Array, " batch"]
    squares: Float[Array, "batch 64 bare_square"]
    board: Float[Array, "batch bare_board"]
    chosen: Int[Array, "batch tokens"]  # Every piece's square, and then the first empty ones.
    relations: tuple[Array, ...] = ()

    def of_tokens(self, by_square: Array) -> Array:
        return of_squares(by_square, self.chosen)


class BareMoves(NamedTuple):
    origin: Int[Array, "batch moves"]
    target: Int[Array, "batch moves"]
    features: Float[Array, "batch moves bare_move"]


def view_bare_boards(boards: Int[Array, "batch 77"], tokens: int) -> BareView:
    white, pieces = movers_pieces(boards)
    squares = BARE_SQUARE.join(
        piece=jax.nn.one_hot(pieces, 2 * geometry.THEIRS + 1),
        castling_rook=castling_rooks(boards, white),
        en_passant=en_passant_square(boards),
        rank_and_file=jnp.broadcast_to(RANK_AND_FILE, (boards.shape[0], *RANK_AND_FILE.shape)),
    )
    board = BARE_BOARD.join(halfmove_clock=jnp.minimum(read_counter(boards[:, HALFMOVE]), 100)[:, None] / 100)
    keys = jnp.sort(64 * (pieces == 0) + np.arange(64), axis=-1)[:, :tokens] & 63 if tokens < 64 else None
    chosen = jnp.broadcast_to(np.arange(64), pieces.shape) if keys is None else keys
    return BareView(white, squares, board, chosen)


def view_bare_moves(view: BareView, actions: Int[Array, "batch moves"]) -> BareMoves:
    side = view.white_to_move[:, None]
    origin, target = (jnp.asarray(table)[side, actions] for table in (geometry.ORIGIN, geometry.TARGET))
    features = BARE_MOVE.join(
        target_square=of_squares(view.squares, target),
        promotion=jax.nn.one_hot(jnp.asarray(geometry.PROMOTION)[actions] - geometry.KNIGHT, 4),
    )
    return BareMoves(origin, target, features)
