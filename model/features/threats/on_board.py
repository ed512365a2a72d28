"""What each side threatens on the board as it stands: exchanges, checks, forks and mates. No move is played.

A threat is *live* if it could be carried out at once, and *held* if a single guard prevents it. All are estimates from
who attacks what, and the network learns how far to trust them.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from oneply.model.features import geometry
from oneply.model.features.basic.lines import is_one_obstacle
from oneply.model.features.basic.squares import View
from oneply.model.features.blocks import Blocks
from oneply.model.features.fusion import materialised
from oneply.model.features.geometry import KING, PAWN, THEIRS, WORTH

PAWNS_A_UNIT = 4  # Material is divided by this, to keep the inputs near 1.
# What a threat would win. `cheap_capture` is the victim's worth minus its cheapest attacker's, and `capture` is the
# rest of what the exchange gains.
STAKES = Blocks(cheap_capture=1, capture=1, mate=1, fork=1, check=1, promotion=1)
SIDE_THREATS = Blocks(
    live=STAKES.width,
    held=STAKES.width,
    source=STAKES.width,  # The piece that makes a live threat.
    # What a piece that stood on the square would be open to.
    forked_with_king=5,
    forked_with_piece=5,
    chased=5,
    # Of the other side's king.
    shelter=2,
    flights=1,
)
THREATS = Blocks(ours=SIDE_THREATS.width, theirs=SIDE_THREATS.width)
_WORTH_BY_KIND = WORTH[PAWN:KING, None]
_IS_PAWN = np.arange(PAWN, KING)[:, None] == PAWN
_ONE_TARGET = 64  # More than all pieces are worth, so that one product both counts targets and sums them.


class SideThreats(NamedTuple):
    live: Float[Array, "batch 64 stakes"]
    held: Float[Array, "batch 64 stakes"]
    sources: Float[Array, "batch 64 64"]  # Whether a piece has a part in the live threat on a square.
    mating: Bool[Array, "batch kinds 64"]  # Where a piece would mate, if it could get there.
    features: Float[Array, "batch 64 features"]


class Threats(NamedTuple):
    ours: SideThreats
    theirs: SideThreats
    squares: Float[Array, "batch 64 threats"]


@jax.named_scope("threats")
def view_threats(view: View) -> Threats:
    # A loop, because XLA would otherwise compile it twice.
    both = jax.lax.map(lambda side: _threats_of(view, side), jnp.arange(2))
    ours, theirs = (SideThreats(*(each[side] for each in both)) for side in range(2))
    return Threats(ours, theirs, THREATS.join(ours=ours.features, theirs=theirs.features))


class _Exchanges(NamedTuple):
    """Who contests each square. The middle axis broadcasts over the kinds of piece that might land there."""

    attackers: Float[Array, "batch 1 64"]
    guards: Float[Array, "batch 1 64"]
    cheapest_attacker: Float[Array, "batch 1 64"]
    cheapest_guard: Float[Array, "batch 1 64"]
    victim: Float[Array, "batch 1 64"]  # The worth of the other side's piece there.
    by_king: Float[Array, "batch 1 64"]  # 1 if the other side's king is one of the guards.


class _Checks(NamedTuple):
    """Where each kind of piece would check, and what the other side could do about it."""

    in_line: Bool[Array, "batch kinds 64"]  # With the king, on an empty board.
    obstacles: Array  # Between the square and the king.
    checking: Bool[Array, "batch kinds 64"]
    traps_king: Bool[Array, "batch kinds 64"]  # The piece would cover every flight square.
    blockers: Float[Array, "batch 1 64"]
    between: Float[Array, "batch 64 64"]  # The squares between each square and the king.
    open_squares: Bool[Array, "batch 64"]  # Where the king could stand.


def _threats_of(view: View, side: Array) -> SideThreats:
    """`side` is 0 for the mover, and 1 for the opponent. Most arrays here have the axes (batch, kind of piece, 64)."""
    lines, attack_map = view.lines, view.attack_map
    attackers, guards, cheapest_attacker, cheapest_guard, victim, by_king = _exchanges(view, side)
    is_free = attack_map.owned[:, None, :, side] == 0

    # Where each kind of piece could land, and what it would see from there.
    reach = jnp.asarray(geometry.REACH)[np.arange(PAWN, KING) + side * THEIRS]
    sight = (reach & (lines.obstacles == 0)[:, None]).astype(jnp.float32)
    attacks, pushes = (lines.attackers[:, :, side, : KING - 1].mT > 0) & is_free, _pawn_pushes(view, side)[:, None]
    can_land = jnp.where(_IS_PAWN, (attacks & (victim > 0)) | pushes, attacks)
    support = attackers - 1 + (pushes & _IS_PAWN)
    king_cannot_recapture = by_king * (support > 0)
    checks = _checks(view, side, reach, is_free)

    # Forks. Prey is a piece that is unguarded, or worth more than its attacker.
    prey = (victim + _ONE_TARGET) * ((victim > 0) & ((guards == 0) | (victim > _WORTH_BY_KIND)))
    prey_count, prey_worth = jnp.divmod(jnp.einsum("bkst,bkt->bks", sight, prey), _ONE_TARGET)
    fork = jnp.where(checks.checking, prey_worth + victim, prey_worth / 2 * (prey_count > 1))
    promotes = _IS_PAWN & (np.arange(64) // 8 == 7 * side)

    def lands_safely(guards_left: Array) -> Array:
        survives_exchange = (cheapest_guard >= _WORTH_BY_KIND) & (support >= guards_left)
        is_unguarded = guards_left - king_cannot_recapture <= 0
        return can_land & (is_unguarded | (victim >= _WORTH_BY_KIND) | survives_exchange)

    def stakes(guards_removed: int) -> Array:
        guards_left = jnp.maximum(guards - guards_removed, 0)
        safe = lands_safely(guards_left)
        cheap_gain = jnp.maximum(victim - cheapest_attacker, 0) * (attackers > 0)
        exchange = jnp.clip(victim - cheapest_attacker + cheapest_guard * (attackers > guards_left), 0, victim)
        gain = jnp.where(guards_left == 0, victim, exchange) * (attackers > 0)
        replies_to_check = guards - king_cannot_recapture + checks.blockers
        mates = can_land & checks.checking & checks.traps_king & (replies_to_check <= guards_removed)
        return STAKES.join(
            cheap_capture=cheap_gain[:, 0, :, None] / PAWNS_A_UNIT,
            capture=(gain - cheap_gain)[:, 0] / PAWNS_A_UNIT,
            mate=2 * mates.any(axis=1),
            fork=(safe * fork).max(axis=1) / PAWNS_A_UNIT,
            check=(safe & checks.checking).any(axis=1),
            promotion=2 * (safe & promotes).any(axis=1),
        )

    live, safe = stakes(guards_removed=0), lands_safely(guards)
    held = jnp.maximum(stakes(guards_removed=1) - live, 0)
    sources = lines.attacks * attack_map.owned[..., side, None]
    bases = jnp.stack([safe & checks.checking, safe & (prey_count > 0), safe], axis=2).astype(jnp.float32)
    with_king, with_piece, chased = jnp.minimum(materialised(bases @ sight), 1).transpose(2, 0, 3, 1)
    screened = safe & checks.in_line & is_one_obstacle(checks.obstacles)
    shelter = jnp.stack([screened.any(axis=1), (screened & checks.traps_king).any(axis=1)], axis=-1)
    features = SIDE_THREATS.join(
        live=live,
        held=held,
        source=sources @ live,
        forked_with_king=with_king,
        forked_with_piece=with_piece,
        chased=chased,
        shelter=checks.between @ shelter.astype(jnp.float32),
        flights=checks.open_squares.astype(jnp.float32) @ geometry.ADJACENT.astype(np.float32) / 3,
    )
    mating = checks.checking & checks.traps_king & (guards - by_king * (attackers > 0) + checks.blockers <= 0)
    return SideThreats(live, held, sources, mating, features)


def _exchanges(view: View, side: Array) -> _Exchanges:
    """Pinned pieces do not count, and a slider behind another counts only if some piece attacks directly."""
    attack_map, other = view.attack_map, 1 - side
    direct = attack_map.cover - attack_map.pinned_cover
    counts = direct + view.lines.reserves * (direct > 0)
    worth = jnp.asarray(WORTH)[view.pieces][:, None]
    return _Exchanges(
        attackers=counts[:, None, :, side],
        guards=counts[:, None, :, other],
        cheapest_attacker=jnp.minimum(attack_map.cheapest[:, None, :, side], WORTH[KING]),
        cheapest_guard=jnp.minimum(attack_map.cheapest[:, None, :, other], WORTH[KING]),
        victim=worth * attack_map.owned[:, None, :, other] * (worth < WORTH[KING]),
        by_king=attack_map.near_king[:, None, :, other],
    )


def _checks(view: View, side: Array, reach: Bool[Array, "kinds 64 64"], is_free: Bool[Array, "batch 1 64"]) -> _Checks:
    lines, attack_map, other = view.lines, view.attack_map, 1 - side
    king = attack_map.kings[:, other]
    in_line, obstacles = jnp.moveaxis(reach, -1, 0)[king], lines.obstacles[jnp.arange(king.shape[0]), king][:, None]
    checking = in_line & (obstacles == 0) & is_free

    open_squares = (attack_map.owned[..., other] == 0) & (attack_map.cover[..., side] == 0)
    flights = attack_map.near_king[..., other] * open_squares
    # Lines are taken to run on through the king, which cannot hide behind itself.
    traps_king = jnp.einsum("bf,ksf->bks", flights, reach.astype(jnp.float32)) >= flights.sum(axis=-1)[:, None, None]

    between = jnp.asarray(np.moveaxis(geometry.BETWEEN, 1, 0))[king].astype(jnp.float32)
    blockers = lines.attackers[:, None, :, other, PAWN : KING - 1].sum(axis=-1) @ between
    # A slider behind the checking piece guards its square, but cannot pass it to block.
    from_behind = lines.aimed[..., other] & jnp.asarray(geometry.AWAY, jnp.uint8).T[king] > 0
    blockers -= (from_behind * between.sum(axis=1))[:, None]
    return _Checks(in_line, obstacles, checking, traps_king, blockers, between, open_squares)


def _pawn_pushes(view: View, side: Array) -> Bool[Array, "batch 64"]:
    def forward(squares: Array) -> Array:
        return jnp.where(side, jnp.roll(squares, 8, axis=-1), jnp.roll(squares, -8, axis=-1)) & (view.pieces == 0)

    single = forward(view.pieces == PAWN + side * THEIRS)
    return single | forward(single & (np.arange(64) // 8 == 5 - 3 * side))
