"""A rated network's view of a position's context. What is unknown is all zeros."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from oneply.board.context import CLOCK, OPPONENT_RATING, PACE, RATING, RECENT_SQUARES, UNKNOWN
from oneply.model.features import geometry
from oneply.model.features.squares import View, joined, of_squares

_RATING_STEPS = np.arange(800, 2600, 300)
_SECONDS_STEPS = np.log([8, 30, 120, 480])
_SHARED = len(_RATING_STEPS) + 2 + 2 * (len(_SECONDS_STEPS) + 1)
_BY_SQUARE = 4 + 4
TOKEN_CONTEXT, MOVE_CONTEXT = _SHARED + _BY_SQUARE, _SHARED + 2 * _BY_SQUARE


class Context(NamedTuple):
    shared: Float[Array, "batch shared"]
    squares: Float[Array, "batch 64 by_square"]

    def at(self, *places: Int[Array, "batch count"]) -> Array:
        shared = jnp.broadcast_to(self.shared[:, None], (*places[0].shape, _SHARED))
        return joined(shared, *(of_squares(self.squares, squares) for squares in places))


def view_context(view: View, context: Int[Array, "batch fields"]) -> Context:
    context = context.astype(jnp.int32)
    rating = context[:, RATING, None]
    # Ramps and not bands, so that a rating with few games of its own borrows from its neighbours.
    shared = [jnp.clip((rating - _RATING_STEPS) / 300, 0, 1) - 0.5, (jnp.clip(rating, 600, 2800) - 1600) / 500]
    shared.append(jnp.tanh((context[:, OPPONENT_RATING, None] - rating) / 400))
    for seconds in (context[:, CLOCK, None], context[:, PACE, None]):
        known = seconds != UNKNOWN
        shared += [known * jnp.clip(_SECONDS_STEPS - jnp.log(jnp.maximum(seconds, 1)), 0, 1.4), known / 2]

    recent = context[:, RECENT_SQUARES]
    squares = jnp.maximum(recent, 0) ^ 56 * view.white_to_move[:, None]
    known = (recent != UNKNOWN)[..., None]
    landed = squares[:, 1::2]
    planes = [
        known * (squares[..., None] == np.arange(64)),
        known[:, 1::2] * of_squares(view.lines.attacks, landed),
        known[:, 1::2] * (1 - jnp.asarray(geometry.DISTANCE)[landed] / 4),
    ]
    return Context(joined(*shared), jnp.concatenate(planes, axis=1, dtype=jnp.float32).mT)
