"""What is worth seeing on a square. Marks come in pairs: the mover's, then the opponent's."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from oneply.model.features import geometry
from oneply.model.features.basic.lines import Lines, summed_by_target
from oneply.model.features.blocks import Blocks
from oneply.model.features.geometry import KING, PAWN, THEIRS, WORTH

MARKS = Blocks(
    piece=12,
    king_flight=2,
    next_to_king=2,
    undefended=2,
    en_prise=2,
    pinned=2,
    checking_square=2,
    safe_checking_square=2,
    sole_guard=2,
    passed_pawn=2,
)

# Of a piece that can be lost. So few bits add up exactly, in whatever order a program takes them.
_WEIGHT = np.round(np.sqrt(WORTH) / 2 * (WORTH[KING] > WORTH) * 2**19) / 2**19

BySide = Float[Array, "batch 64 side"]


class AttackMap(NamedTuple):
    """For each square and side: who stands there, and who attacks it."""

    kings: Int[Array, "batch side"]
    owned: BySide
    near_king: BySide  # Whether that side's king is on a neighbouring square.
    pinned: BySide
    cover: BySide  # How many of a side's pieces attack the square.
    pinned_cover: BySide  # How many of them are pinned.
    cheapest: BySide  # The worth of the cheapest of them.


def other_side(by_side: Array) -> Array:
    return by_side[..., ::-1]


def map_attacks(pieces: Int[Array, "batch 64"], lines: Lines) -> AttackMap:
    kings = jnp.argmax(pieces[..., None] == np.array([KING, THEIRS + KING]), axis=1)
    owned = jnp.stack([(pieces > 0) & (pieces <= THEIRS), pieces > THEIRS], axis=-1).astype(jnp.float32)
    pinned = owned * other_side(lines.shields[..., KING - 1])
    return AttackMap(
        kings=kings,
        owned=owned,
        near_king=lines.attackers[..., KING - 1],
        pinned=pinned,
        cover=lines.attackers.sum(axis=-1),
        pinned_cover=summed_by_target(lines.attacks, pinned),
        cheapest=jnp.where(lines.attackers > 0, WORTH[1:7], 2 * WORTH[KING]).min(axis=-1),
    )


def mark_squares(pieces: Int[Array, "batch 64"], lines: Lines, attack_map: AttackMap) -> Float[Array, "batch 64 marks"]:
    owned, cover, against = attack_map.owned, attack_map.cover, other_side(attack_map.cover)
    worth = jnp.asarray(WORTH)[pieces][..., None]
    weight = owned * jnp.asarray(_WEIGHT)[pieces][..., None]
    # A king cannot take what is guarded.
    guards = cover - attack_map.near_king * (against + other_side(lines.reserves) >= 2)
    checks = _checking_squares(lines, attack_map)
    needs_its_guard = (guards == 1) & (((weight > 0) & (against > 0)) | other_side(checks))
    return MARKS.join(
        piece=jax.nn.one_hot(pieces - 1, 12),
        king_flight=attack_map.near_king * (1 - owned) * (against == 0),
        next_to_king=attack_map.near_king,
        undefended=weight * (cover == 0),
        en_prise=weight * ((against > 0) & ((against > cover) | (other_side(attack_map.cheapest) < worth))),
        pinned=attack_map.pinned,
        checking_square=checks,
        safe_checking_square=checks & other_side(guards <= attack_map.pinned_cover),
        sole_guard=owned * jnp.minimum(lines.attacks @ needs_its_guard.astype(jnp.float32), 2),
        passed_pawn=_passed_pawns(pieces),
    )


def _checking_squares(lines: Lines, attack_map: AttackMap) -> Array:
    """Where a side's knight, bishop, rook or queen could go and give check."""
    kings, officers = other_side(attack_map.kings), slice(PAWN, KING - 1)
    in_line = jnp.asarray(np.moveaxis(geometry.REACH[1:][officers], 0, -1))[kings]
    is_open = lines.obstacles[jnp.arange(kings.shape[0])[:, None], kings] == 0
    checking = jnp.moveaxis(in_line & is_open[..., None], 1, 2) * lines.attackers[..., officers]
    return checking.sum(axis=-1) * (1 - attack_map.owned) > 0


def _passed_pawns(pieces: Array) -> BySide:
    """More for each rank advanced."""
    ours, theirs = ((pieces == pawn).astype(jnp.float32) for pawn in (PAWN, THEIRS + PAWN))
    ahead, row = geometry.AHEAD.astype(np.float32), np.arange(64) // 8
    return jnp.stack([ours * (theirs @ ahead.T == 0) * (7 - row), theirs * (ours @ ahead == 0) * row], axis=-1) / 4
