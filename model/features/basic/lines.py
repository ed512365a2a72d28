"""Which squares see and attack which, on the board as it stands. A side axis has the mover first."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from oneply.model.features import geometry
from oneply.model.features.fusion import materialised
from oneply.model.features.geometry import BISHOP, KING, PAWN, QUEEN, ROOK, THEIRS

# What a piece adds to the line that it stands on, so that one product counts all that is in the way.
# The opponent's king counts for less, as it cannot hide behind itself.
THEIR_KING, OTHER_PIECE = 1, 2
_COUNT, _SLIDES_STRAIGHT, _SLIDES_DIAGONALLY = 15, 16, 128
_SLIDES = [0, 0, _SLIDES_DIAGONALLY, _SLIDES_STRAIGHT, _SLIDES_STRAIGHT + _SLIDES_DIAGONALLY]
_OBSTACLE = np.array([0, *np.add([*_SLIDES, 0, *_SLIDES], OTHER_PIECE), THEIR_KING], np.float32)


class Lines(NamedTuple):
    obstacles: Int[Array, "batch 64 64"]  # Strictly between two squares.
    attacks: Float[Array, "batch 64 64"]  # Whether the piece on one square attacks or defends another square.
    attackers: Float[Array, "batch 64 side 6"]  # How many of each kind.
    reserves: Float[Array, "batch 64 side"]  # Sliders that would attack once the slider before them had gone.
    aimed: Int[Array, "batch 64 side"]  # One bit for each direction from which a slider bears on the square.
    shields: Bool[Array, "batch 64 side 8"]  # What the square keeps from that side's sliders: pins and batteries.


def is_one_obstacle(obstacles: Array) -> Array:
    return (obstacles == THEIR_KING) | (obstacles == OTHER_PIECE)


def summed_by_target(
    relation: Float[Array, "batch 64 64"], of_origins: Float[Array, "batch 64 columns"]
) -> Float[Array, "batch 64 columns"]:
    """For each square, the sum over the squares that stand in `relation` to it. A CPU wants the long axis last."""
    return (materialised(of_origins.mT) @ relation).mT


def trace_lines(pieces: Int[Array, "batch 64"]) -> Lines:
    between = jnp.asarray(_OBSTACLE)[pieces] @ geometry.BETWEEN.reshape(64, -1).astype(np.float32)
    between = between.reshape(-1, 64, 64).astype(jnp.uint8)
    obstacles, reach = between & _COUNT, jnp.asarray(geometry.REACH)[pieces, np.arange(64)]
    attacks = (reach & (obstacles == 0)).astype(jnp.float32)
    sliding = np.where(geometry.STRAIGHT, _SLIDES_STRAIGHT, _SLIDES_DIAGONALLY).astype(np.uint8)
    in_reserve = (reach & (obstacles == OTHER_PIECE) & (between & sliding > 0)).astype(jnp.float32)
    kinds = jax.nn.one_hot(pieces - 1, 12)
    attackers = summed_by_target(attacks, kinds).reshape(-1, 64, 2, 6)
    reserves = summed_by_target(in_reserve, kinds.reshape(-1, 64, 2, 6).sum(axis=-1))
    return Lines(obstacles, attacks, attackers, reserves, *_along_rays(pieces))


def _along_rays(pieces: Array) -> tuple[Array, Array]:
    along = jnp.pad(pieces, ((0, 0), (0, 1)))[:, geometry.RAYS]
    nearest = along[:, -1]
    for step in reversed(range(along.shape[1] - 1)):
        nearest = jnp.where(along[:, step] > 0, along[:, step], nearest)
    opposite = jnp.roll(nearest, 4, axis=1)
    slider = np.array([ROOK, BISHOP] * 4)[:, None]
    bits, shields = [], []
    for side, other in ((0, THEIRS), (THEIRS, 0)):
        aimed = (nearest == side + slider) | (nearest == side + QUEEN)
        bits.append(sum(each.astype(jnp.uint8) << bit for bit, each in enumerate(jnp.unstack(aimed, axis=1))))
        targets = [*range(other + PAWN, other + KING + 1), side + QUEEN, side + slider]
        shielded = jnp.where(aimed, opposite, 0)[..., None] == np.stack(np.broadcast_arrays(*targets), axis=-1)
        shields.append(functools.reduce(jnp.logical_or, jnp.unstack(shielded, axis=1)))  # Faster than `any` on a CPU.
    return jnp.stack(bits, axis=-1), jnp.stack(shields, axis=2)
