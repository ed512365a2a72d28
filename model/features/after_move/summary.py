"""The position that a move leads to: its attacks, legal moves and static exchanges. No reply is made."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from oneply.model.features.after_move import bitboards
from oneply.model.features.after_move.bitboards import count, is_any, union, where
from oneply.model.features.after_move.checks import BY_QUEEN, Checks, checks_of
from oneply.model.features.after_move.control import (
    KINGS,
    PAWNS,
    Control,
    control_of,
    other,
)
from oneply.model.features.after_move.dangers import DANGERS, dangers_of
from oneply.model.features.after_move.make_move import make_moves
from oneply.model.features.after_move.skewers import skewers_of
from oneply.model.features.after_move.tactical_options import TacticalOptions, tactical_options
from oneply.model.features.basic.moves import Moves
from oneply.model.features.basic.squares import View, squashed
from oneply.model.features.blocks import Blocks
from oneply.model.features.fusion import materialised, stacked
from oneply.model.features.geometry import KING, PAWN, WORTH

AFTER_RELATIONS = 3
_STEPS = np.array([0.5, 1.5, 2.5, 4.5, 7.5])[:, None]  # In pawns.
_SIGNED_STEPS = np.concatenate([-_STEPS, _STEPS])
AFTER_MOVE = Blocks(
    # For each side, the mover first. A danger is in pawns, over 4.
    greatest_dangers=2 * len(DANGERS),
    summed_dangers=2 * len(DANGERS),
    greatest_loss=2 * len(_STEPS),
    second_loss=2 * len(_STEPS),
    safe_moves=2 * 5,
    checks=2 * 5,
    safe_checks=2 * 5,
    forks=2 * 5,
    discovered_checks=2,
    mates=2 * 2,
    promotions=2 * 2,
    flights=2 * 3,
    king_pressure=2 * 4,
    # Of the move.
    own_dangers=len(DANGERS),
    checkers=2,
    replies=4,  # None, one, two or three, without castling and en passant.
    allows_en_passant=1,
    net_gain=len(_SIGNED_STEPS),
    net_gain_with_answer=len(_SIGNED_STEPS),
    material=2,
    # Of the checks that it allows.
    mate=2,  # Or else one that only a hopeless block delays.
    mating_nets=2 * 2 * 2,  # With one flight or two, by the queen or not, and whether she can follow.
    only_blocks=2,  # With no flight, or one.
    lasting_checks=1,
    check_gain=3 * len(_STEPS),  # In all, beyond the best capture, and that again where the king must move.
    net_gain_with_checks=len(_SIGNED_STEPS),  # The steps of `net_gain` that a check takes away.
    skewers=4,
)
_LAST_RANK = bitboards.constant(np.arange(64) // 8 == np.array([[0], [7]]))


class AfterMove(NamedTuple):
    features: Float[Array, "batch moves after_move"]
    relations: tuple[Float[Array, "batch moves tokens"], ...]


@jax.named_scope("after_move")
def view_after_moves(view: View, moves: Moves) -> AfterMove:
    """Each move's `AFTER_MOVE` features, and which tokens' pieces it leaves in danger.

    A comparison such as `greatest > _STEPS` turns a number of pawns into one 0 or 1 for each step.
    """
    played = materialised(make_moves(view, moves))
    control = materialised(control_of(played.pieces))
    options = materialised(tactical_options(control, played.kings))
    dangers = dangers_of(control, options, played)
    is_owned = is_any(control.owned[:, None] & played.tokens)
    by_side = dangers * is_owned[:, None]

    losses = by_side[:, DANGERS.index("capture")]  # [side, token, board]
    greatest = losses.max(axis=1, keepdims=True)
    is_tied = (losses == greatest).sum(axis=1, keepdims=True) > 1
    second = (losses * ((losses < greatest) | is_tied)).max(axis=1, keepdims=True)
    net_gain = played.gain - greatest[0]
    material = jnp.asarray(WORTH[PAWN:KING]) @ (count(played.pieces[0, :KINGS]) - count(played.pieces[1, :KINGS]))
    blocks = _from_sets(control, options) | _from_checks(checks_of(control, options), played.gain, greatest[0, 0])
    blocks |= {
        "skewers": 2 * skewers_of(control, options),
        "greatest_dangers": by_side.max(axis=2) / 4,
        "summed_dangers": jnp.minimum(by_side.sum(axis=2) / 8, 3),
        "greatest_loss": greatest > _STEPS,
        "second_loss": second > _STEPS,
        "own_dangers": (dangers * played.is_mover).max(axis=1) / 4,
        "allows_en_passant": is_any(played.passed_by & played.pieces[1, PAWNS]),
        "net_gain": net_gain > _SIGNED_STEPS,
        "net_gain_with_answer": net_gain + jnp.where(greatest[0] > 0, greatest[1], second[1]) > _SIGNED_STEPS,
        "material": jnp.concatenate([squashed(material - greatest[0], scale) for scale in (3, 12)]),
    }

    def by_move(columns: Array) -> Array:
        return materialised(columns).T.reshape(*moves.origin.shape, -1).astype(jnp.float32)

    is_at_risk = dangers[DANGERS.index("forked")] + dangers[DANGERS.index("capture_unguarded")] > 0
    relations = (losses[0] > 0, losses[1] > 0, is_at_risk)
    rows = {name: block.reshape(-1, block.shape[-1]) for name, block in blocks.items()}
    features = by_move(AFTER_MOVE.join_rows(**materialised(rows)))
    return AfterMove(features, tuple(map(by_move, relations)))


def _from_sets(control: Control, options: TacticalOptions) -> dict[str, Array]:
    """The blocks that only count the squares of a set, or ask whether it has any."""
    attackers, moves = control.attackers, control.moves
    only_the_king = control.near_king & ~attackers.twice
    pressure = [other(each) & control.near_king for each in attackers] + [other(attackers.once) & only_the_king]
    # Two pieces of a kind that can go to one square are two moves. A third is not counted, so the count is then too
    # low. That is a fault, and it stays, because stored models were trained with it.
    answers = (moves & control.evasions[:, None])[1]
    twice = answers & control.attacks.twice[1] & ~where(np.arange(KINGS)[:, None] == PAWNS, control.pushes[1])
    replies = (count(answers) + count(twice)).sum(axis=0) + count(control.flights[1])
    return {
        "safe_moves": count(options.safe) / 6,
        "checks": is_any(options.checks),
        "safe_checks": jnp.minimum(count(options.checks & options.safe), 2),
        "forks": is_any(options.forks),
        "discovered_checks": is_any(control.discoverers),
        "mates": 2 * is_any(stacked([union(options.trapping), union(options.mates)], axis=1)),
        "promotions": 2 * is_any(stacked([moves[:, PAWNS], options.safe[:, PAWNS]], axis=1) & _LAST_RANK[:, None]),
        "flights": count(control.flights)[:, None] > np.arange(3)[:, None],
        "king_pressure": count(stacked(pressure, axis=1)) / 2,
        "checkers": count(control.checkers[1]) > np.arange(2)[:, None],
        "replies": 2 * (replies == np.arange(4)[:, None]),
    }


def _from_checks(checks: Checks, gain: Array, loss: Array) -> dict[str, Array]:
    """These are rare and decisive, so they are doubled, which makes them quicker to learn."""

    def exists(holds: Array) -> Array:
        return holds.astype(jnp.float32).max(axis=-2)

    lasts = ~checks.can_be_taken
    moves_king = lasts & ~checks.block_holds
    none, one, two = (checks.flights == count for count in range(3))
    mate, delayed = exists(lasts & none & ~checks.can_be_blocked), exists(moves_king & none)
    nets = [
        moves_king & flights & by & follows
        for flights in (one, two)
        for by in (BY_QUEEN[:, None], ~BY_QUEEN[:, None])
        for follows in (checks.queen_follows, ~checks.queen_follows)
    ]
    most, most_forced = checks.gain.max(axis=0), (checks.gain * moves_king).max(axis=0)
    blocks = {
        "mate": stacked([mate, delayed - mate]),
        "mating_nets": exists(stacked(nets)) * (1 - delayed),
        "only_blocks": exists(lasts & checks.block_holds & stacked([none, one])),
        "lasting_checks": lasts.astype(jnp.float32).sum(axis=0) / 4,
        "check_gain": stacked([most, most - loss, most_forced - loss])[:, None] > _STEPS,
        "net_gain_with_checks": (gain - jnp.maximum(most, loss) > _SIGNED_STEPS) ^ (gain - loss > _SIGNED_STEPS),
    }
    return {name: 2 * block for name, block in blocks.items()}
