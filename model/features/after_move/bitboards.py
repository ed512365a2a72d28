"""Sets of squares as bits, so that one instruction treats 32 squares of one of many boards.

A set is two int32 halves, since JAX has no 64-bit integers by default. Its bits are the squares as the mover sees them:

     0  1  2  3  4  5  6  7    half 0: square s is bit s
     8  9 10 11 12 13 14 15                                       The eight directions:
    16 17 18 19 20 21 22 23
    24 25 26 27 28 29 30 31                                             7  0  1
                                                                        6  .  2
    32 33 34 35 36 37 38 39    half 1: square s is bit s - 32           5  4  3
    40 41 42 43 44 45 46 47
    48 49 50 51 52 53 54 55
    56 57 58 59 60 61 62 63    the mover's back rank

So `Bits` has the shape [..., half, board], and `ByDirection` [..., direction, half, board]. A step in direction 2 is a
shift by 1, and one in direction 4 a shift by 8. The boards come last, so that the arithmetic is vectorised along them.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from oneply.model.features.fusion import materialised
from oneply.model.features.geometry import DIRECTIONS

Bits = Int[Array, "... 2 boards"]
ByDirection = Int[Array, "... 8 2 boards"]

_ROW, _FILE = np.divmod(np.arange(64), 8)
_JUMPS = np.array([(-2, -1), (-2, 1), (-1, 2), (1, 2), (2, 1), (2, -1), (1, -2), (-1, -2)])


def constant(squares: Bool[np.ndarray, "... 64"]) -> Int[np.ndarray, "... 2 1"]:
    """The same set on every board.

    >>> constant(np.arange(64) == 33).tolist()
    [[0], [2]]
    """
    return np.packbits(np.ascontiguousarray(squares), axis=-1, bitorder="little").view("<i4")[..., None]


SQUARES = constant(np.eye(64, dtype=bool))[..., 0]


def only(square: Int[Array, " boards"]) -> Bits:
    return materialised((square >> 5 == np.arange(2)[:, None]) * (1 << (square & 31)))


def where(holds: Bool[Array | np.ndarray, "... boards"], bits: Bits) -> Bits:
    """`bits` on the boards where something holds, and no square on the others."""
    return jnp.where(holds[..., None, :], bits, 0)


def first_of(bits: Bits) -> Bits:
    """The lowest square of each set."""
    is_first_half = np.arange(2)[:, None] == 0
    return materialised(jnp.where(is_first_half | (bits[..., :1, :] == 0), bits & -bits, 0))


def is_any(bits: Bits) -> Bool[Array, "... boards"]:
    return materialised(bits[..., 0, :] | bits[..., 1, :] != 0)


def count(bits: Bits) -> Float[Array, "... boards"]:
    by_half = jax.lax.population_count(bits)
    return materialised((by_half[..., 0, :] + by_half[..., 1, :]).astype(jnp.float32))


def union(bits: Bits, axis: int = -3) -> Bits:
    first, *others = _apart(bits, axis)
    for each in others:
        first |= each
    return materialised(first.squeeze(axis))


def _apart(bits: Bits, axis: int) -> list[Bits]:
    """They keep the axis, since ONNX Runtime takes a step for each that loses it."""
    return jnp.split(bits, bits.shape[axis], axis)


class Tally(NamedTuple):
    """The squares that at least one, two and three of some sets contain."""

    once: Bits
    twice: Bits
    thrice: Bits


def tally(sets: Bits, axis: int = -3) -> Tally:
    once, *others = _apart(sets, axis)
    twice = thrice = jnp.zeros_like(once)
    for each in others:
        once, twice, thrice = once | each, twice | (once & each), thrice | (twice & each)
    return materialised(Tally(*(each.squeeze(axis) for each in (once, twice, thrice))))


def step(bits: ByDirection) -> ByDirection:
    """Moves each set one square in its own direction. An axis of length 1 goes in all eight."""
    return materialised(_moved(bits, DIRECTIONS))


def jump(bits: ByDirection) -> ByDirection:
    """The same for a knight's eight moves."""
    return materialised(_moved(bits, _JUMPS))


def slide(bits: ByDirection, empty: ByDirection) -> ByDirection:
    """Each ray up to and including the first square that is not empty."""
    return jax.lax.platform_dependent(bits, empty, cpu=_slide_by_steps, default=_slide_by_doubling)


def _slide_by_steps(bits: ByDirection, empty: ByDirection) -> ByDirection:
    return jax.lax.fori_loop(0, 6, lambda _, rays: rays | _moved(rays & empty, DIRECTIONS), step(bits))


def _slide_by_doubling(bits: ByDirection, empty: ByDirection) -> ByDirection:
    """A Kogge-Stone fill."""
    two_empty = empty & _moved(empty, DIRECTIONS)
    three_empty = two_empty & _moved(empty, 2 * DIRECTIONS)
    for distance, passable in enumerate((empty, two_empty, three_empty), 1):
        bits |= passable & _moved(bits, distance * DIRECTIONS)
    return _moved(bits, DIRECTIONS)


def opposite(bits: ByDirection) -> ByDirection:
    return materialised(jnp.roll(bits, 4, axis=-3))


def _moved(bits: ByDirection, steps: Int[np.ndarray, "8 2"]) -> ByDirection:
    """Each half is rotated. Masks then keep the bits that stay in it, and those that cross from the other."""
    down, right = steps[:, :1], steps[:, 1:]
    from_row, from_file = _ROW - down, _FILE - right
    is_reached = (from_row >= 0) & (from_row < 8) & (from_file >= 0) & (from_file < 8)
    crosses = from_row // 4 != _ROW // 4
    places = ((8 * down + right) % 32).astype(np.int32)[..., None]
    rotated = bits << places | jax.lax.shift_right_logical(*jnp.broadcast_arrays(bits, 32 - places))
    return rotated & constant(is_reached & ~crosses) | jnp.flip(rotated, axis=-2) & constant(is_reached & crosses)
