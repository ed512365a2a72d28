"""How a move's two squares stand to the threats on the board: which it meets, ignores, lets loose or adds to."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from oneply.model.features import geometry
from oneply.model.features.basic.moves import Moves
from oneply.model.features.basic.squares import View, of_squares, squashed
from oneply.model.features.blocks import Blocks
from oneply.model.features.geometry import KING, WORTH
from oneply.model.features.threats.on_board import PAWNS_A_UNIT, SIDE_THREATS, STAKES, THREATS, Threats

_LOSS_STEPS = np.array([0.5, 1.5, 2.5, 4.5, 7.5])  # In pawns.
ANSWERS = Blocks(
    origin=THREATS.width,
    target=THREATS.width,
    # Sums of the opponent's threats.
    ignored=STAKES.width,  # That still stand after the move.
    guarded=STAKES.width,  # That still stand, on squares that the piece now guards.
    let_loose=STAKES.width,  # That were held only by this piece's guard.
    exposed=5,  # What lay behind the piece, on a line of one of their sliders.
    # Sums of the mover's.
    kept=STAKES.width,
    reinforced=STAKES.width,  # Held ones, on squares that the piece now attacks too.
    targets=3,
    threatens_mate=1,
    open_to=4,
    retreats=3,
    material_at_risk=len(_LOSS_STEPS) + 2,
)


@jax.named_scope("answers")
def view_answers(view: View, threats: Threats, moves: Moves) -> Float[Array, "batch moves answers"]:
    ours, theirs, squares = threats
    origin, target, attack_map = moves.origin, moves.target, view.attack_map
    worth, risked = jnp.asarray(WORTH)[view.pieces], jnp.asarray(WORTH)[moves.piece][..., None]
    is_origin, is_target = (square[..., None] == np.arange(64) for square in (origin, target))

    def total(squares: Array, *columns: Array) -> Array:
        return squares.astype(jnp.float32) @ jnp.concatenate(
            [each.reshape(each.shape[0], 64, -1) for each in columns], -1, jnp.float32
        )

    # A threat is met if its victim is the piece that moves, or the move's target is its source or lies in its way.
    clear = of_squares(view.lines.obstacles, target) == 0
    aimed = of_squares(view.lines.aimed[..., 1], target)[..., None]
    blocked = (
        clear
        & (jnp.asarray(geometry.AWAY, jnp.uint8)[target] & aimed > 0)
        & (of_squares(worth, target) == 0)[..., None]
    )
    standing = ~(is_origin | is_target | blocked | (of_squares(theirs.sources, target) > 0))
    did_guard = moves.did_attack > 0
    ignored = total(standing & ~(moves.will_attack & ~did_guard), theirs.live)
    guarded = total(standing & moves.will_attack & ~did_guard, theirs.live)
    let_loose = total(standing & did_guard & ~moves.will_attack, theirs.held)
    own = worth * attack_map.owned[..., 0] * (worth < WORTH[KING])
    is_loose = attack_map.cover[..., 0] == 0
    loose_worth, worth_above_a_bishop = own * is_loose / PAWNS_A_UNIT, jnp.maximum(own - 3, 0) / PAWNS_A_UNIT
    slider_mates = theirs.mating[:, 2:].any(axis=1)
    near_king = attack_map.near_king[..., 0]
    only_king_guards = near_king * (attack_map.cover[..., 0] == 1)
    opened = moves.exposed & ~is_target
    exposed = total(opened, loose_worth, worth_above_a_bishop, slider_mates, near_king, only_king_guards)

    prey = (worth * attack_map.owned[..., 1])[:, None] * (
        moves.will_attack & ((attack_map.cover[:, None, :, 1] == 0) | (worth[:, None] > risked))
    )
    mates = total(moves.will_attack, ours.mating.mT)
    refuges = (
        (attack_map.owned[..., 0] == 0)
        & ((attack_map.cover[..., 1] == 0) | (attack_map.cover[..., 0] > attack_map.cover[..., 1]))
    )[:, None]
    retreats = (moves.will_attack & refuges & (attack_map.cheapest[:, None, :, 1] >= risked)).sum(
        axis=-1, dtype=jnp.float32
    )

    cheap, plain = (ignored + guarded)[..., STAKES["cheap_capture"]], (ignored + let_loose)[..., STAKES["capture"]]
    exposed_loose_worth = exposed[..., :1]
    at_risk = PAWNS_A_UNIT * (cheap + plain + exposed_loose_worth)
    balance = of_squares(worth, target)[..., None] - at_risk
    return ANSWERS.join(
        origin=of_squares(squares, origin),
        target=of_squares(squares, target),
        ignored=jnp.minimum(ignored, 3),
        guarded=jnp.minimum(guarded, 3),
        let_loose=jnp.minimum(let_loose, 3),
        exposed=exposed,
        kept=jnp.minimum(total(~did_guard | moves.will_attack, ours.live), 3),
        reinforced=jnp.minimum(total(moves.will_attack & ~did_guard, ours.held), 3),
        targets=jnp.stack([prey.sum(axis=-1) / 8, (prey > 0).sum(axis=-1) > 1, (prey > 1).sum(axis=-1) > 1], axis=-1),
        threatens_mate=2 * ((mates * jax.nn.one_hot(moves.piece - 1, KING - 1)).sum(axis=-1) > 0),
        open_to=_open_to(
            of_squares(theirs.features, target), risked, of_squares(attack_map.cover[..., 0], target) <= 1
        ),
        retreats=(retreats[..., None] < np.array([1, 2, 4])) & (risked > 1),
        material_at_risk=jnp.concatenate(
            [at_risk > _LOSS_STEPS, jnp.clip(balance, -9, 9) / 4, squashed(balance, 2)], axis=-1
        ),
    )


def _open_to(at_target: Array, risked: Array, is_loose: Array) -> Array:
    """Whether the piece lands where it can be forked or chased: by a cheaper piece, or by any if it is unguarded."""
    is_cheaper = WORTH[1:KING] < risked
    hurts = is_cheaper | is_loose[..., None]
    with_king, with_piece, chased = (
        at_target[..., SIDE_THREATS[name]] for name in ("forked_with_king", "forked_with_piece", "chased")
    )
    ways = [with_king * hurts, with_piece * hurts, with_piece * is_cheaper, chased * is_cheaper]
    return jnp.stack([each.max(axis=-1) for each in ways], axis=-1) * jnp.sqrt(risked) / 2
