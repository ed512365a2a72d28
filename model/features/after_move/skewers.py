"""The pins and skewers that the opponent could make by a safe move, with two pieces in line that are worth taking."""

import jax.numpy as jnp
from jaxtyping import Array, Bool

from oneply.model.features.after_move.bitboards import is_any, opposite, slide, union
from oneply.model.features.after_move.control import BISHOPS, KINGS, KNIGHTS, QUEENS, ROOKS, Control, on_their_lines
from oneply.model.features.after_move.tactical_options import TacticalOptions
from oneply.model.features.fusion import stacked


def skewers_of(control: Control, options: TacticalOptions) -> Bool[Array, "4 boards"]:
    """Whether there is one: at all, with the king behind, with the queen in front, and with both."""
    ours, empty = control.pieces[0], control.empty[None, None]
    loose = union(ours[KNIGHTS:KINGS]) & ~control.attackers.once[0]
    safe = options.safe[1] & control.evasions[1]

    def by_slider(bishops: Array, rooks: Array, queens: Array) -> Array:
        return stacked(jnp.broadcast_arrays(on_their_lines(bishops[None], rooks[None]), queens[None]))

    prey = by_slider(loose | ours[QUEENS] | ours[ROOKS], loose | ours[QUEENS], loose)
    in_front = slide(prey | ours[KINGS], empty) & prey
    landings = slide(in_front, empty) & by_slider(safe[BISHOPS], safe[ROOKS], safe[QUEENS])
    attacked = union(slide(opposite(landings), empty), axis=0) & control.owned[0]
    fronts = stacked([union(attacked), union(attacked & opposite(control.king_rays[0]))])
    return is_any(jnp.concatenate([fronts, fronts & ours[QUEENS]]))
