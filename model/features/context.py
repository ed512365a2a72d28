"""A rated network's view of a position's context. What is unknown is all zeros."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from oneply.board.context import CLOCK, OPPONENT_RATING, PACE, RATING, RECENT_SQUARES, UNKNOWN
from oneply.model.features import geometry
from oneply.model.features.basic.squares import View, of_squares
from oneply.model.features.blocks import Blocks

_RATING_STEPS = np.arange(800, 2600, 300)
_SECONDS_STEPS = np.log([8, 30, 120, 480])
_SHARED = Blocks(
    rating_ramps=len(_RATING_STEPS),
    rating=1,
    opponent_ahead=1,
    clock=len(_SECONDS_STEPS) + 1,
    pace=len(_SECONDS_STEPS) + 1,
)
_BY_SQUARE = Blocks(in_recent_move=4, attacked_by_recent_move=2, near_recent_move=2)
TOKEN_CONTEXT, MOVE_CONTEXT = _SHARED.width + _BY_SQUARE.width, _SHARED.width + 2 * _BY_SQUARE.width


class Context(NamedTuple):
    shared: Float[Array, "batch shared"]
    squares: Float[Array, "batch 64 by_square"]

    def at(self, *places: Int[Array, "batch count"]) -> Array:
        shared = jnp.broadcast_to(self.shared[:, None], (*places[0].shape, _SHARED.width))
        return jnp.concatenate([shared, *(of_squares(self.squares, squares) for squares in places)], axis=-1)


def view_context(view: View, context: Int[Array, "batch fields"]) -> Context:
    context = context.astype(jnp.int32)
    rating = context[:, RATING, None]
    shared = _SHARED.join(
        # Ramps and not bands, so that a rating with few games of its own borrows from its neighbours.
        rating_ramps=jnp.clip((rating - _RATING_STEPS) / 300, 0, 1) - 0.5,
        rating=(jnp.clip(rating, 600, 2800) - 1600) / 500,
        opponent_ahead=jnp.tanh((context[:, OPPONENT_RATING, None] - rating) / 400),
        clock=_shortness(context[:, CLOCK, None]),
        pace=_shortness(context[:, PACE, None]),
    )

    recent = context[:, RECENT_SQUARES]
    squares = jnp.maximum(recent, 0) ^ 56 * view.white_to_move[:, None]
    known = (recent != UNKNOWN)[..., None]
    landed = squares[:, 1::2]
    by_square = _BY_SQUARE.join(
        in_recent_move=(known * (squares[..., None] == np.arange(64))).mT,
        attacked_by_recent_move=(known[:, 1::2] * of_squares(view.lines.attacks, landed)).mT,
        near_recent_move=(known[:, 1::2] * (1 - jnp.asarray(geometry.DISTANCE)[landed] / 4)).mT,
    )
    return Context(shared, by_square)


def _shortness(seconds: Int[Array, "batch 1"]) -> Array:
    ramps = jnp.clip(_SECONDS_STEPS - jnp.log(jnp.maximum(seconds, 1)), 0, 1.4)
    return (seconds != UNKNOWN) * jnp.concatenate([ramps, jnp.full(seconds.shape, 0.5)], axis=-1)
