"""What each side could do next: its safe moves, checks, forks and mates. They are estimates, and no move is made."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int

from oneply.model.features import geometry
from oneply.model.features.after_move import bitboards
from oneply.model.features.after_move.bitboards import Bits, is_any, step, tally, union
from oneply.model.features.after_move.control import (
    CHEAPER,
    KINGS,
    KNIGHTS,
    PAWNS,
    QUEENS,
    Control,
    of_kinds,
    other,
    reach,
)
from oneply.model.features.fusion import stacked

ByKind = Int[Array, "side kinds 2 boards"]

_IS_PAWN = -(np.arange(KINGS) == PAWNS).astype(np.int32)[:, None, None]


def _covering_squares() -> np.ndarray:
    """[side, kind, direction, half, king]: where a piece attacks, or stands on, that neighbour of the other king."""
    covers = geometry.REACH[1:].reshape(2, 6, 64, 64)[:, :KINGS].swapaxes(2, 3) | np.eye(64, dtype=bool)
    return bitboards.constant(covers)[..., 0][:, :, geometry.RAYS[0] % 64].swapaxes(3, 4)


_COVERING = _covering_squares()


class TacticalOptions(NamedTuple):
    # The squares to which a side's pieces could move.
    safe: ByKind
    checks: ByKind
    discoveries: ByKind  # Checks by the piece behind, in which this one takes or attacks something.
    lines_to_king: Bits  # From where a queen would check.
    forks: ByKind  # Safe moves that attack two pieces.
    trapping: ByKind  # Safe checks that leave the king no flight.
    mates: ByKind
    # A side's own pieces.
    forked: Bits  # By a safe check.
    chased: Bits  # By any safe move.
    stuck: Bits  # Knights, bishops, rooks and queens with no safe move.


def tactical_options(control: Control, kings: Int[Array, "side boards"]) -> TacticalOptions:
    """A move is safe if its square is unguarded, if the exchange there would lose nothing, or if it takes as much."""
    pieces, moves = control.pieces[:, :KINGS], control.moves
    victims, king = other(pieces), other(control.pieces[:, KINGS:])
    ours, guards = ([each[:, None] for each in side] for side in (control.attackers, map(other, control.attackers)))
    # A pawn does not attack the square to which it is pushed, so there every attacker is a supporter.
    pushed = control.pushes[:, None] & _IS_PAWN
    supported, twice_supported = (ours[more + 1] | ours[more] & pushed for more in range(2))
    holds = ~of_kinds(CHEAPER, other(control.attacks.once)) & supported & (twice_supported | ~guards[1])
    safe = moves & (~guards[0] | holds | of_kinds(~CHEAPER, victims))

    is_prey = of_kinds(CHEAPER.T, victims) | union(victims)[:, None] & ~guards[0]
    through_king = control.empty | king[:, 0]  # So that a skewer counts as a fork.
    to_king, to_prey = jnp.broadcast_to(king, pieces.shape), is_prey & ~victims[:, :KNIGHTS]
    sights = tally(reach(stacked([to_king, to_prey]), control.empty, backward=True))
    checks = moves & sights.once[0]
    reached = union(reach(stacked([checks & safe, safe, pieces & control.discoverers[:, None]]), through_king))
    after_checks, after_moves, by_discoverers = reached

    flights = is_any(step(king) & other(control.flights)[:, None])
    covering = stacked([jnp.asarray(_COVERING[side])[..., kings[1 - side]] for side in range(2)])
    trapping = checks & safe & ~union(bitboards.where(flights[:, None], ~covering))
    unblocked = union(bitboards.slide(king, (control.empty & ~other(union(moves)))[:, None]) | bitboards.jump(king))
    mates = trapping & (unblocked & ~other(union(control.attacks.once)))[:, None]
    return TacticalOptions(
        safe=safe,
        checks=checks,
        discoveries=moves & by_discoverers & (sights.once[1] | union(victims)[:, None]),
        lines_to_king=sights.once[0][:, QUEENS],
        forks=safe & sights.twice[1],
        trapping=trapping,
        mates=mates,
        forked=other(union(after_checks & is_prey)),
        chased=other(union(after_moves & is_prey)),
        stuck=union((pieces & ~after_moves)[:, KNIGHTS:]),
    )
