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

# What a threat would win. A capture is in pawns over 4, and is cheap as far as the victim is worth more than its taker.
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


def _threats_of(view: View, side: Array) -> SideThreats:
    """`side` is 0 for the mover, and 1 for the opponent."""
    lines, attack_map, other = view.lines, view.attack_map, 1 - side
    direct = attack_map.cover - attack_map.pinned_cover
    counts = direct + lines.reserves * (direct > 0)
    attackers, guards = counts[:, None, :, side], counts[:, None, :, other]
    cheapest, cheapest_guard = (
        jnp.minimum(attack_map.cheapest[:, None, :, each], WORTH[KING]) for each in (side, other)
    )
    worth = jnp.asarray(WORTH)[view.pieces][:, None]
    victim = worth * attack_map.owned[:, None, :, other] * (worth < WORTH[KING])
    is_free = attack_map.owned[:, None, :, side] == 0

    # The arrays below have an axis for the kind of piece that would land on each square.
    reach = jnp.asarray(geometry.REACH)[np.arange(PAWN, KING) + side * THEIRS]
    sight = (reach & (lines.obstacles == 0)[:, None]).astype(jnp.float32)
    attacks, pushes = (lines.attackers[:, :, side, : KING - 1].mT > 0) & is_free, _pawn_pushes(view, side)[:, None]
    can_land = jnp.where(_IS_PAWN, (attacks & (victim > 0)) | pushes, attacks)
    support = attackers - 1 + (pushes & _IS_PAWN)

    # Checks, and what the other side could do about them.
    king = attack_map.kings[:, other]
    in_line, to_king = jnp.moveaxis(reach, -1, 0)[king], lines.obstacles[jnp.arange(king.shape[0]), king][:, None]
    checking = in_line & (to_king == 0) & is_free
    open_squares = (attack_map.owned[..., other] == 0) & (attack_map.cover[..., side] == 0)
    flights = attack_map.near_king[..., other] * open_squares
    # Lines are taken to run on through the king, which cannot hide behind itself.
    traps_king = jnp.einsum("bf,ksf->bks", flights, reach.astype(jnp.float32)) >= flights.sum(axis=-1)[:, None, None]
    between = jnp.asarray(np.moveaxis(geometry.BETWEEN, 1, 0))[king].astype(jnp.float32)
    blockers = lines.attackers[:, None, :, other, PAWN : KING - 1].sum(axis=-1) @ between
    # A slider behind the checking piece guards its square, but cannot pass it to block.
    from_behind = lines.aimed[..., other] & jnp.asarray(geometry.AWAY, jnp.uint8).T[king] > 0
    blockers -= (from_behind * between.sum(axis=1))[:, None]

    # Forks. Prey is a piece that is unguarded, or worth more than its attacker.
    prey = (victim + _ONE_TARGET) * ((victim > 0) & ((guards == 0) | (victim > _WORTH_BY_KIND)))
    targets, booty = jnp.divmod(jnp.einsum("bkst,bkt->bks", sight, prey), _ONE_TARGET)
    fork = jnp.where(checking, booty + victim, booty / 2 * (targets > 1))
    promotes = _IS_PAWN & (np.arange(64) // 8 == 7 * side)
    by_king = attack_map.near_king[:, None, :, other]

    def is_safe(guards: Array) -> Array:
        stands = (cheapest_guard >= _WORTH_BY_KIND) & (support >= guards)
        return can_land & ((guards - by_king * (support > 0) <= 0) | (victim >= _WORTH_BY_KIND) | stands)

    def stakes(fewer: int) -> Array:
        """Of each square, if it had so many guards fewer."""
        left = jnp.maximum(guards - fewer, 0)
        safe, cheaply = is_safe(left), jnp.maximum(victim - cheapest, 0) * (attackers > 0)
        exchange = jnp.clip(victim - cheapest + cheapest_guard * (attackers > left), 0, victim)
        answers = guards - by_king * (support > 0) + blockers
        return STAKES.join(
            cheap_capture=cheaply[:, 0, :, None] / 4,
            capture=(jnp.where(left == 0, victim, exchange) * (attackers > 0) - cheaply)[:, 0] / 4,
            mate=2 * (can_land & checking & traps_king & (answers <= fewer)).any(axis=1),
            fork=(safe * fork).max(axis=1) / 4,
            check=(safe & checking).any(axis=1),
            promotion=2 * (safe & promotes).any(axis=1),
        )

    live, safe = stakes(0), is_safe(guards)
    held = jnp.maximum(stakes(1) - live, 0)
    sources = lines.attacks * attack_map.owned[..., side, None]
    bases = jnp.stack([safe & checking, safe & (targets > 0), safe], axis=2).astype(jnp.float32)
    with_king, with_piece, chased = jnp.minimum(materialised(bases @ sight), 1).transpose(2, 0, 3, 1)
    screened = safe & in_line & is_one_obstacle(to_king)
    shelter = jnp.stack([screened.any(axis=1), (screened & traps_king).any(axis=1)], axis=-1).astype(jnp.float32)
    features = SIDE_THREATS.join(
        live=live,
        held=held,
        source=sources @ live,
        forked_with_king=with_king,
        forked_with_piece=with_piece,
        chased=chased,
        shelter=between @ shelter,
        flights=open_squares.astype(jnp.float32) @ geometry.ADJACENT.astype(np.float32) / 3,
    )
    mating = checking & traps_king & (guards - by_king * (attackers > 0) + blockers <= 0)
    return SideThreats(live, held, sources, mating, features)


def _pawn_pushes(view: View, side: Array) -> Bool[Array, "batch 64"]:
    def forward(squares: Array) -> Array:
        return jnp.where(side, jnp.roll(squares, 8, axis=-1), jnp.roll(squares, -8, axis=-1)) & (view.pieces == 0)

    single = forward(view.pieces == PAWN + side * THEIRS)
    return single | forward(single & (np.arange(64) // 8 == 5 - 3 * side))
