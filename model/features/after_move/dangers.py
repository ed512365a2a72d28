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
# Who can capture on a square, in the order in which they join an exchange: the kind of piece, whether it is the second
# of that kind, and its worth. A side's two bishops never share a square.
_DIRECT_CAPTURERS = (
    (PAWNS, False, 1),
    (PAWNS, True, 1),
    (KNIGHTS, False, 3),
    (KNIGHTS, True, 3),
    (BISHOPS, False, 3),
    (ROOKS, False, 5),
    (ROOKS, True, 5),
    (QUEENS, False, 9),
    (QUEENS, True, 9),
)
# Then come two reserves, which stand behind another slider and count as rooks, and the king. A reserve takes part even
# if the slider in front is the opponent's and has not captured. That is wrong, but stored models learned from it.
_WORTHS = (*(worth for _, _, worth in _DIRECT_CAPTURERS), 5, 5, 100)
_CAPTURES_A_SIDE = 3


def dangers_of(control: Control, options: TacticalOptions, played: Played) -> Float[Array, "dangers tokens boards"]:
    """What each token's piece stands to lose, in each of the `DANGERS`."""

    def at_tokens(by_side: Int[Array, "side sets 2 boards"]) -> Float[Array, "sets tokens boards"]:
        """Each piece is looked up in its own side's sets."""
        own = materialised(by_side[0] & control.owned[0] | by_side[1] & control.owned[1])
        return is_any(own[:, None] & played.tokens).astype(jnp.float32)

    once, twice, _ = control.attacks
    direct = [(twice if is_second else once)[:, kind] for kind, is_second, _ in _DIRECT_CAPTURERS]
    capturers = stacked([*direct, *control.reserves[:2], control.near_king], axis=1)
    # Guards and attackers are put in order as one array and split again, so that XLA compiles that once.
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
    for worth, is_there in zip(_WORTHS, takes_part, strict=True):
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
