"""What each piece stands to lose after a move, in pawns."""

from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from oneply.model.features.after_move.bitboards import is_any
from oneply.model.features.after_move.control import BISHOPS, KNIGHTS, PAWNS, QUEENS, ROOKS, Control, other
from oneply.model.features.after_move.make_move import Played
from oneply.model.features.after_move.tactical_options import TacticalOptions
from oneply.model.features.fusion import materialised, stacked

DANGERS = (
    "capture",  # By static exchange evaluation.
    "capture_unguarded",  # What more it would lose without its cheapest guard.
    "loose",
    "pinned",
    "forked",
    "chased",
    "stuck",
    "trapped",  # Stuck, and attacked or chased.
)
# In the order in which they join an exchange: pawns, minor pieces, rooks, queens, reserves and the king.
_CAPTURERS = (1, 1, 3, 3, 3, 5, 5, 9, 9, 5, 5, 100)
_CAPTURES_A_SIDE = 3


def dangers_of(control: Control, options: TacticalOptions, played: Played) -> Float[Array, "dangers tokens boards"]:
    """What each token's piece stands to lose, in each of the `DANGERS`."""

    def at_tokens(by_side: Int[Array, "side sets 2 boards"]) -> Float[Array, "sets tokens boards"]:
        """Each piece is looked up in its own side's sets."""
        own = materialised(by_side[0] & control.owned[0] | by_side[1] & control.owned[1])
        return is_any(own[:, None] & played.tokens).astype(jnp.float32)

    once, twice, _ = control.attacks
    sets = [once[:, PAWNS], twice[:, PAWNS], once[:, KNIGHTS], twice[:, KNIGHTS], once[:, BISHOPS]]
    sets += [once[:, ROOKS], twice[:, ROOKS], once[:, QUEENS], twice[:, QUEENS], *control.reserves[:2]]
    capturers = stacked([*sets, control.near_king], axis=1)
    both = jnp.concatenate([at_tokens(capturers), at_tokens(other(capturers))], axis=1)
    guards, attackers = zip(*(jnp.split(each, 2) for each in materialised(_in_order(both))), strict=True)
    capture = _exchange(played.worth, attackers, guards)
    marks = [~control.attackers.once, control.pinned, options.forked, options.chased, options.stuck]
    loose, pinned, forked, chased, stuck = at_tokens(stacked(marks, axis=1)) * played.worth
    unguarded = _exchange(played.worth, attackers, [*guards[1:], jnp.zeros_like(capture)]) - capture
    trapped = jnp.minimum(stuck, jnp.maximum(capture, chased / 2))
    return stacked([capture, jnp.maximum(unguarded, 0), loose, pinned, forked, chased, stuck, trapped])


def _in_order(takes_part: Float[Array, "capturers tokens boards"]) -> list[Array]:
    """The worth of the first, second and third piece to capture, or 0 where there are fewer."""
    before, turns = jnp.zeros_like(takes_part[0]), np.arange(_CAPTURES_A_SIDE)[:, None, None]
    worths = jnp.zeros((_CAPTURES_A_SIDE, *before.shape))
    for worth, is_there in zip(_CAPTURERS, takes_part, strict=True):
        worths += worth * is_there * (before == turns)
        before += is_there
    return list(worths)


def _exchange(victim: Array, attackers: Sequence[Array], guards: Sequence[Array]) -> Array:
    """The static exchange: what the attackers win, if either side may stop at any point."""
    capturers = [each for pair in zip(attackers, guards, strict=True) for each in pair]
    gain = jnp.zeros_like(victim)
    for taken, capturer in reversed(list(zip([victim, *capturers], capturers, strict=False))):
        gain = jnp.where(capturer > 0, jnp.maximum(taken - gain, 0), 0)
    return gain
