"""Who attacks what on many boards at once, and where each kind of piece can go.

The first axis is the side, with the mover of `geometry` first. An axis of kinds runs from pawn to queen.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int

from oneply.model.features.after_move import bitboards
from oneply.model.features.after_move.bitboards import (
    Bits,
    ByDirection,
    Tally,
    jump,
    opposite,
    slide,
    step,
    tally,
    union,
)
from oneply.model.features.fusion import stacked
from oneply.model.features.geometry import WORTH

PAWNS, KNIGHTS, BISHOPS, ROOKS, QUEENS, KINGS = range(6)


def _directions(*numbers: int) -> np.ndarray:
    return -np.isin(np.arange(8), numbers).astype(np.int32)[:, None, None]


DIAGONAL = _directions(1, 3, 5, 7)
CAPTURING = np.stack([_directions(1, 7), _directions(3, 5)])
FORWARD = np.stack([_directions(0), _directions(4)])
_THIRD_RANK = bitboards.constant(np.arange(64) // 8 == np.array([[5], [2]]))


class Control(NamedTuple):
    """A pinned piece attacks and moves only along its pin. That its king may be in check is left to `evasions`."""

    pieces: Int[Array, "side 6 2 boards"]
    owned: Bits
    empty: Bits
    attacks: Tally  # By kind.
    reserves: Tally  # By sliders that attack once the piece before them has gone.
    attackers: Tally  # All of a side's, with its reserves and its king.
    guarded: Tally  # By all of a side's pieces, pinned or not, and without reserves.
    sliders: ByDirection  # Those that move in each direction.
    king_rays: ByDirection
    near_king: Bits
    flights: Bits  # The king's legal moves.
    moves: Int[Array, "side kinds 2 boards"]  # Without castling and en passant.
    pushes: Bits
    pinned: Bits
    discoverers: Bits  # A side's pieces that give check by leaving their line.
    checkers: Bits  # Of the side's king.
    evasions: Bits  # Where its other pieces may go.


def other(by_side: Array) -> Array:
    return jnp.flip(by_side, axis=0)


def reach(origins: Int[Array, "... side kinds 2 boards"], empty: Bits, *, backward: bool = False) -> Array:
    """What each kind attacks from its origins. `backward` gives the squares from which it would attack them."""
    pawns, knights, bishops, rooks, queens = (each[..., None, :, :] for each in jnp.unstack(origins, axis=-3))
    return _by_kind(
        step(pawns & (CAPTURING[::-1] if backward else CAPTURING)),
        jump(knights),
        *slide(stacked(jnp.broadcast_arrays(on_their_lines(bishops, rooks), queens)), empty[..., None, :, :]),
    )


def on_their_lines(bishops: ByDirection, rooks: ByDirection) -> ByDirection:
    """The two never slide in the same direction, so one fill serves both."""
    return bishops & DIAGONAL | rooks & ~DIAGONAL


def _by_kind(pawns: ByDirection, knights: ByDirection, lesser: ByDirection, queens: ByDirection) -> Array:
    return stacked([pawns, knights, lesser & DIAGONAL, lesser & ~DIAGONAL, queens], axis=-4)


def control_of(pieces: Int[Array, "side 6 2 boards"]) -> Control:
    owned = union(pieces)
    empty = ~(owned[0] | owned[1])
    pawns, knights, bishops, rooks, queens, king = (each[:, None] for each in jnp.unstack(pieces, axis=1))
    lesser = on_their_lines(bishops, rooks)
    sliders, through_king = lesser | queens, empty | other(king)  # A king cannot hide behind itself.

    rays, king_rays = slide(sliders, through_king), slide(king, empty[None])
    king_steps, king_jumps = step(king), jump(king)
    near_king = union(king_steps)
    guarded = tally(jnp.concatenate([rays | step(pawns & CAPTURING) | king_steps, jump(knights)], axis=1))
    # Between a king and a slider that points at it, this is the one piece in the way, or else the empty squares.
    lines = king_rays & opposite(other(rays))
    on_lines = union(lines)
    checkers = union(king_rays & other(sliders) | king_jumps & other(knights) | king_steps & CAPTURING & other(pawns))
    checks = bitboards.count(checkers)
    evasions = bitboards.where(checks == 1, checkers | on_lines & empty) | bitboards.where(checks == 0, jnp.int32(-1))

    pinned = on_lines & owned
    is_free = ~pinned[:, None] | lines | opposite(lines)
    backed = rays & (sliders | other(sliders))
    by_lesser, by_queens, from_behind = slide(stacked([lesser & is_free, queens & is_free, backed]), through_king)
    single_steps = step(pawns & is_free)
    by_kind = _by_kind(single_steps & CAPTURING, jump(knights & ~pinned[:, None]), by_lesser, by_queens)
    attacks, reserves = tally(by_kind), tally(from_behind | step(rays & pawns & CAPTURING))
    others = stacked([reserves.once, reserves.twice, near_king], axis=1)
    attackers = tally(jnp.concatenate([attacks.once, attacks.twice, others], axis=1))

    pushes = union(single_steps & FORWARD) & empty
    pushes |= union(step((pushes & _THIRD_RANK)[:, None]) & FORWARD) & empty
    pawn_moves = attacks.once[:, PAWNS] & other(owned) | pushes
    moves = jnp.concatenate([pawn_moves[:, None], attacks.once[:, KNIGHTS:] & ~owned[:, None]], axis=1)
    flights = near_king & ~owned & ~other(guarded.once)
    discoverers = other(on_lines) & owned
    return Control(
        pieces,
        owned,
        empty,
        attacks,
        reserves,
        attackers,
        guarded,
        sliders,
        king_rays,
        near_king,
        flights,
        moves,
        pushes,
        pinned,
        discoverers,
        checkers,
        evasions,
    )


def of_kinds(is_among: np.ndarray, by_kind: Int[Array, "side kinds 2 boards"]) -> Int[Array, "side kinds 2 boards"]:
    """For each kind i, the union of the sets of the kinds j for which `is_among[i, j]` holds."""
    return union(by_kind[:, None] & -is_among.astype(np.int32)[..., None, None])


CHEAPER = WORTH[None, 1:6] < WORTH[1:6, None]
