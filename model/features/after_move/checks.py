"""What each of the opponent's checks would attack, and what could be done about it.

All is read off the attacks of the position as it stands: no check is played, and so these are estimates.
The first axis has a slot for each check. "Our" pieces are those of the side that is checked.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from oneply.model.features.after_move import bitboards
from oneply.model.features.after_move.bitboards import (
    Bits,
    ByDirection,
    first_of,
    is_any,
    jump,
    opposite,
    slide,
    step,
    tally,
    union,
    where,
)
from oneply.model.features.after_move.control import (
    CAPTURING,
    DIAGONAL,
    FORWARD,
    KINGS,
    KNIGHTS,
    PAWNS,
    QUEENS,
    Control,
)
from oneply.model.features.after_move.tactical_options import TacticalOptions
from oneply.model.features.fusion import materialised, stacked
from oneply.model.features.geometry import WORTH

_PROMOTIONS = 5  # After the kinds. The pawn becomes a queen.
_MOST = (1, 2, 2, 3, 4, 1)  # Checks of each kind. Where there are more, the safe ones come first.
_KINDS = np.repeat(np.arange(len(_MOST)), _MOST)
_LANDS_AS = np.where(_KINDS == _PROMOTIONS, QUEENS, _KINDS)
_STARTS_AS = np.where(_KINDS == _PROMOTIONS, PAWNS, _KINDS)
_WORTH = WORTH[1 : KINGS + 1]
_SLIDES = np.stack([0 * DIAGONAL, 0 * DIAGONAL, DIAGONAL, ~DIAGONAL, DIAGONAL | ~DIAGONAL])
_NO_DEARER = -(_WORTH[_LANDS_AS, None] >= _WORTH).astype(np.int32)[..., None, None]
_HOME_RANK = bitboards.constant(np.arange(64) // 8 == 7)
_UNCOVERED_WORTH = 4  # Of a slider behind the piece that checks, whatever its kind.

BY_QUEEN = _LANDS_AS == QUEENS


class Checks(NamedTuple):
    """An empty slot holds a check that can be taken, and wins nothing."""

    can_be_taken: Bool[Array, "checks boards"]
    can_be_blocked: Bool[Array, "checks boards"]
    block_holds: Bool[Array, "checks boards"]  # A piece that is worth no more could block where it is guarded.
    flights: Float[Array, "checks boards"]
    queen_follows: Bool[Array, "checks boards"]  # With support, to an undefended square beside a flight.
    gain: Float[Array, "checks boards"]  # In pawns: what it takes, and the best of what is then attacked.


class _Sights(NamedTuple):
    """Of the piece that checks, and of the others once it has left its square."""

    target: Bits
    attacked: Bits
    between: Bits  # The king and what checks it. Empty in a double check.
    uncovered: Bits  # For the sliders behind it.
    by_others: Bits
    defended: Bits  # By our pieces other than the king.
    has_taker: Bool[Array, "checks boards"]  # Other than the king.


def checks_of(control: Control, options: TacticalOptions) -> Checks:
    sights = materialised(_sights_of(control, _targets(control, options)))
    target, by_others, defended = sights.target, sights.by_others, sights.defended
    escapes = materialised(control.near_king[0] & ~(control.owned[0] & ~target | sights.attacked | by_others))
    flights = escapes & ~target
    can_be_taken = sights.has_taker | is_any(target & escapes) | ~is_any(target)

    once, twice, thrice = (each[0] for each in control.attackers)
    # A pawn that is pushed is not among its square's attackers.
    holds = thrice | twice & (~by_others | control.pushes[0]) | once & ~by_others & control.pushes[0]
    block_holds = is_any(sights.between & holds & union(control.moves[0] & _NO_DEARER))
    beside_flights = union(step(flights[:, None]))
    queens = control.attacks.once[1, QUEENS] & (sights.attacked | control.guarded.twice[1])
    following = jnp.where(BY_QUEEN[:, None, None], sights.attacked & by_others, queens) & ~control.owned[1]
    # A king that must move guards only what it can stay beside.
    by_king = beside_flights | where(block_holds, control.near_king[0])
    return materialised(
        Checks(
            can_be_taken,
            is_any(sights.between & union(control.moves[0])),
            block_holds,
            bitboards.count(flights),
            is_any(following & beside_flights & ~defended),
            _gain(control, sights, by_king, can_be_taken),
        )
    )


def _gain(control: Control, sights: _Sights, by_king: Bits, can_be_taken: Array) -> Array:
    def greatest(squares: Bits, price: np.ndarray | int = 0) -> Array:
        return (is_any(squares[:, None] & control.pieces[0, :KINGS]) * (_WORTH[:, None] - price)).max(axis=1)

    worth, left = _WORTH[_LANDS_AS, None], ~sights.target
    loose = left & ~(sights.defended | by_king & ~(sights.attacked & sights.by_others))
    behind = jnp.maximum(greatest(sights.uncovered & loose), greatest(sights.uncovered & left, _UNCOVERED_WORTH))
    ahead = jnp.maximum(
        greatest((sights.attacked | sights.by_others) & loose), greatest(sights.attacked, worth[:, None])
    )
    at_once = greatest(sights.target) + worth - _WORTH[_STARTS_AS, None]
    return jnp.maximum(at_once + jnp.where(can_be_taken, behind - worth, jnp.maximum(ahead, behind)), 0)


def _sights_of(control: Control, target: Bits) -> _Sights:
    ours, king = control.pieces[0], control.pieces[0, KINGS]
    through_king = (control.empty | king)[None, None]
    from_target = slide(target[:, None], through_king)
    origin = _origins(control, target, from_target)
    from_origin = slide(origin[:, None], through_king)
    from_target |= where(is_any(from_target & origin[:, None]), from_origin)

    opened = where(is_any(opposite(from_origin) & control.sliders[:, None]), from_origin)
    exposed, uncovered = union(opened)
    to_king = opposite(control.king_rays[0])
    by_others = control.guarded.twice[1] | control.guarded.once[1] & ~_attacks(origin, from_origin, _STARTS_AS)
    is_direct_only = ~is_any(uncovered & king)
    attacked = _attacks(target, from_target, _LANDS_AS)
    lines = union((from_target & _SLIDES[_LANDS_AS] | opened[1]) & to_king)
    between = where(is_direct_only | ~is_any(attacked & king), lines)

    square, pawns, knights = target[:, None], ours[PAWNS], ours[KNIGHTS]
    by_victim = where(is_any(square & control.sliders[0]), from_target)
    by_victim = union(by_victim | jump(square & knights) | step(square & pawns & CAPTURING[0]))
    guards = tally(jnp.concatenate([control.attacks.once[0], control.attacks.twice[0]]))
    defended = guards.twice | guards.once & ~by_victim | exposed
    takers = union(from_target & control.sliders[0] | jump(square) & knights | step(square) & CAPTURING[1] & pawns)
    newly_pinned = union(opened[1] & to_king)
    has_taker = is_direct_only & is_any(target & defended) & is_any(takers & ~newly_pinned)
    return _Sights(target, attacked, between, uncovered, by_others | uncovered, defended, has_taker)


def _targets(control: Control, options: TacticalOptions) -> Bits:
    promotions = control.moves[1, PAWNS] & _HOME_RANK & options.lines_to_king[1]
    left = jnp.concatenate([options.checks[1] | options.discoveries[1], promotions[None]]) & control.evasions[1]
    safe = jnp.concatenate([options.safe[1] | options.discoveries[1], options.safe[1, :KNIGHTS]])
    turns = []
    for _ in range(max(_MOST)):
        turns.append(first_of(left & (safe | where(~is_any(left & safe), left))))
        left &= ~turns[-1]
    return stacked([turns[turn][kind] for kind, most in enumerate(_MOST) for turn in range(most)])


def _origins(control: Control, target: Bits, rays: ByDirection) -> Bits:
    """Of two pieces that could go there, the first."""
    takes = is_any(target & control.owned[0])
    of_pawn = where(takes, union(step(target[:, None]) & CAPTURING[0])) | where(~takes, union(rays & FORWARD[0]))
    squares = jnp.where(_STARTS_AS[:, None, None] == PAWNS, of_pawn, _attacks(target, rays, _STARTS_AS))
    return first_of(squares & stacked([control.pieces[1, kind] for kind in _STARTS_AS]))


def _attacks(square: Bits, rays: ByDirection, kinds: np.ndarray) -> Bits:
    pawn, knight = (
        square[:, None] & -(kinds == each).astype(np.int32)[:, None, None, None] for each in (PAWNS, KNIGHTS)
    )
    return union(rays & _SLIDES[kinds] | jump(knight) | step(pawn & CAPTURING[1]))
