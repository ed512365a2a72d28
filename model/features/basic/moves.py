"""The shared form's view of a move, read off the board as it stands. No move is played, and nothing is learned.

So it is approximate: it does not know that castling moves a rook, or which lines a piece blocks where it lands.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from oneply.model.features import geometry
from oneply.model.features.basic.lines import OTHER_PIECE, THEIR_KING, is_one_obstacle
from oneply.model.features.basic.marks import MARKS
from oneply.model.features.basic.squares import SQUARE_FEATURES, View, of_squares
from oneply.model.features.blocks import Blocks
from oneply.model.features.geometry import KING, KNIGHT, PAWN, THEIRS, WORTH

MOVE_RELATIONS = 4
MOVE_FEATURES = Blocks(
    target_square=SQUARE_FEATURES.width,
    # The summed marks of four sets of squares.
    attacked=MARKS.width,
    x_rayed=MARKS.width,
    uncovered=MARKS.width,
    left_open=MARKS.width,
    piece=6,
    promotion=4,
    defenders_of_target=4,
    attackers_of_target=4,
    exchange=6,
    direct_check=1,
    discovered_check=1,
    double_check=1,
    king_flights=1,
    king_hemmed_in=1,
    kinds_of_answer=5,
    answers_to_check=3,  # None, one or two.
)


class Moves(NamedTuple):
    origin: Int[Array, "batch moves"]
    target: Int[Array, "batch moves"]
    piece: Int[Array, "batch moves"]  # As it lands, and so after any promotion.
    will_attack: Bool[Array, "batch moves 64"]
    did_attack: Float[Array, "batch moves 64"]
    exposed: Bool[Array, "batch moves 64"]  # To an opposing slider, through the origin.
    features: Float[Array, "batch moves move_features"]
    relations: tuple[Float[Array, "batch moves tokens"], ...]


@jax.named_scope("moves")
def view_moves(view: View, actions: Int[Array, "batch moves"]) -> Moves:
    side, lines, attack_map = view.white_to_move[:, None], view.lines, view.attack_map
    origin, target = (jnp.asarray(table)[side, actions] for table in (geometry.ORIGIN, geometry.TARGET))
    promotion = jnp.asarray(geometry.PROMOTION)[actions]
    mover = jnp.where(promotion > 0, promotion, jnp.minimum(of_squares(view.pieces, origin), KING))
    is_origin, is_target = (square[..., None] == np.arange(64) for square in (origin, target))

    # Each of these says something of every square, for every move.
    between = jnp.asarray(geometry.BETWEEN)
    obstacles = of_squares(lines.obstacles, target) - OTHER_PIECE * between[origin, target].astype(jnp.uint8)
    in_reach = jnp.asarray(geometry.REACH)[mover, target]
    will_attack, did_attack = in_reach & (obstacles == 0), of_squares(lines.attacks, origin)
    opened = (of_squares(lines.obstacles, origin) == 0) & ~between[target, origin]
    away, aimed = jnp.asarray(geometry.AWAY, jnp.uint8)[origin], of_squares(lines.aimed, origin)
    uncovered, exposed = (opened & (away & aimed[..., whose, None] > 0) for whose in range(2))
    cover = attack_map.cover[:, None, :, 0] - did_attack + uncovered + (in_reach & (obstacles <= THEIR_KING))

    sights = {
        "attacked": will_attack & ~is_origin,
        "x_rayed": in_reach & is_one_obstacle(obstacles),
        "uncovered": uncovered,
        "left_open": exposed | ((did_attack > 0) & (cover == 0) & ~is_target),
    }
    their_king = attack_map.kings[:, 1, None, None] == np.arange(64)
    direct, discovered = ((each & their_king).sum(axis=-1, dtype=jnp.float32) for each in (will_attack, uncovered))
    support = (cover * is_target).sum(axis=-1)
    guards = of_squares(attack_map.cover[..., 1], target) + (exposed & is_target).sum(axis=-1)
    is_enterable = is_target | (view.pieces <= THEIRS)[:, None]
    flights = (attack_map.near_king[:, None, :, 1] * (cover == 0) * is_enterable).sum(axis=-1)
    features = MOVE_FEATURES.join(
        target_square=of_squares(view.squares, target),
        **{name: sight.astype(jnp.float32) @ view.marks for name, sight in sights.items()},
        piece=jax.nn.one_hot(mover - 1, 6),
        promotion=jax.nn.one_hot(promotion - KNIGHT, 4),
        defenders_of_target=jnp.minimum(support, 3)[..., None] == np.arange(4),
        attackers_of_target=jnp.minimum(guards, 3)[..., None] == np.arange(4),
        exchange=_exchange(view, mover, target, support, guards),
        **_pressure_on_king(view, target, direct, discovered, guards, flights),
    )
    on_target, on_origin = (of_squares(view.attackers, square) for square in (target, origin))
    relations = (on_target, _at_tokens(view, will_attack), on_origin, _at_tokens(view, did_attack))
    return Moves(origin, target, mover, will_attack, did_attack, exposed, features, relations)


def _at_tokens(view: View, by_square: Float[Array, "batch moves 64"]) -> Float[Array, "batch moves tokens"]:
    if view.chosen.shape[1] == 64:
        return by_square
    return by_square.astype(jnp.float32) @ (view.chosen[:, None] == np.arange(64)[:, None]).astype(jnp.float32)


def _exchange(view: View, mover: Array, target: Array, support: Array, guards: Array) -> Array:
    cheapest = of_squares(view.attack_map.cheapest[..., 1], target)
    risked, won = jnp.asarray(WORTH)[mover], jnp.asarray(WORTH)[of_squares(view.pieces, target)]
    at_risk = (guards > 0) & ((support < guards) | (cheapest < risked))
    facts = [at_risk, cheapest < risked, cheapest == WORTH[KING], won > risked, won / 4, (won - at_risk * risked) / 4]
    return jnp.stack(facts, axis=-1, dtype=jnp.float32)


def _pressure_on_king(
    view: View, target: Array, direct: Array, discovered: Array, guards: Array, flights: Array
) -> dict[str, Array]:
    """Whether the move checks, and about how many ways there are to step aside, take the piece or block it."""
    attack_map, attackers = view.attack_map, view.lines.attackers[:, :, 1]
    unable = attack_map.near_king[..., 1] + attack_map.pinned_cover[..., 1]
    takers = jnp.maximum(guards - of_squares(unable, target), 0)
    pawn_steps = jnp.roll(view.pieces == THEIRS + PAWN, 8, axis=1)
    can_enter = jnp.maximum(attack_map.cover[..., 1] - unable - attackers[..., PAWN - 1], 0) + pawn_steps
    line = jnp.asarray(np.moveaxis(geometry.BETWEEN, 0, -1))[attack_map.kings[:, 1, None], target]
    blocks = (line * can_enter[:, None]).sum(axis=-1)
    check = direct + discovered > 0
    answers = flights + (takers + blocks) * (discovered == 0)
    kinds = [takers > 0, takers > 1, blocks > 0, flights > 0, flights > 1]
    return {
        "direct_check": direct,
        "discovered_check": discovered,
        "double_check": direct * discovered,
        "king_flights": flights / 4,
        "king_hemmed_in": ~check & (flights == 0),
        "kinds_of_answer": check[..., None] & jnp.stack(kinds, axis=-1),
        "answers_to_check": check[..., None] & (answers[..., None] == np.arange(3)),
    }
