"""The position that a move leads to: its attacks, legal moves and static exchanges. No reply is made."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from oneply.model.features import bitboards
from oneply.model.features.bitboards import Bits, count, is_any, only, union, where
from oneply.model.features.blocks import Blocks
from oneply.model.features.chances import Chances, chances_of
from oneply.model.features.checks import BY_QUEEN, Checks, checks_of
from oneply.model.features.control import BISHOPS, KINGS, KNIGHTS, PAWNS, QUEENS, ROOKS, Control, control_of, other
from oneply.model.features.fusion import materialised, stacked
from oneply.model.features.geometry import KING, PAWN, ROOK, THEIRS, WORTH
from oneply.model.features.moves import Moves
from oneply.model.features.skewers import skewers_of
from oneply.model.features.squares import View, of_squares, squashed

DANGERS = ("capture", "capture_unguarded", "loose", "pinned", "forked", "chased", "stuck", "trapped")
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
# In the order in which they join an exchange: pawns, minor pieces, rooks, queens, reserves and the king.
_CAPTURERS = (1, 1, 3, 3, 3, 5, 5, 9, 9, 5, 5, 100)
_CAPTURES_A_SIDE = 3


class AfterMove(NamedTuple):
    features: Float[Array, "batch moves after_move"]
    relations: tuple[Float[Array, "batch moves tokens"], ...]


class _Played(NamedTuple):
    """One board for each move. A token follows the piece that stood on its square."""

    pieces: Int[Array, "side 6 2 boards"]
    kings: Int[Array, "side boards"]
    tokens: Int[Array, "tokens 2 boards"]
    worth: Float[Array, "tokens boards"]  # 0 for a king.
    is_mover: Float[Array, "tokens boards"]
    gain: Float[Array, " boards"]
    passed_by: Bits  # The squares beside a pawn that took two steps.


@jax.named_scope("after_move")
def view_after_moves(view: View, moves: Moves) -> AfterMove:
    played = materialised(_play(view, moves))
    control = materialised(control_of(played.pieces))
    chances = materialised(chances_of(control, played.kings))
    dangers = _dangers(control, chances, played)
    is_owned = is_any(control.owned[:, None] & played.tokens)
    by_side = dangers * is_owned[:, None]

    losses = by_side[:, 0]
    greatest = losses.max(axis=1, keepdims=True)
    is_tied = (losses == greatest).sum(axis=1, keepdims=True) > 1
    second = (losses * ((losses < greatest) | is_tied)).max(axis=1, keepdims=True)
    net_gain = played.gain - greatest[0]
    material = jnp.asarray(WORTH[PAWN:KING]) @ (count(played.pieces[0, :KINGS]) - count(played.pieces[1, :KINGS]))
    blocks = _from_sets(control, chances) | _from_checks(checks_of(control, chances), played.gain, greatest[0, 0])
    blocks |= {
        "skewers": 2 * skewers_of(control, chances),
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


def _play(view: View, moves: Moves) -> _Played:
    def for_each_move(by_position: Array) -> Array:
        columns = jnp.moveaxis(by_position, 0, -1)
        return jnp.broadcast_to(columns[..., None], (*columns.shape[:-1], *moves.origin.shape)).reshape(
            *columns.shape[:-1], -1
        )

    origin, target, landed = moves.origin.ravel(), moves.target.ravel(), moves.piece.ravel()
    moved, captured = (of_squares(view.pieces, end).ravel() for end in (moves.origin, moves.target))
    in_passing = (moved == PAWN) & (captured == 0) & ((origin - target) & 7 != 0)
    castles = (moved == KING) & (abs(origin - target) == 2)
    start, end = only(origin), only(target)
    rook_start, rook_end = (where(castles, only(each)) for each in (56 + 7 * (target > origin), (origin + target) >> 1))
    vacated = start | end | rook_start | where(in_passing, only(target + 8))

    holds = view.pieces[:, None, :, None] == np.arange(1, 2 * THEIRS + 1)[:, None, None]
    before = for_each_move((holds * bitboards.SQUARES).sum(axis=2))
    kinds = np.arange(1, 2 * THEIRS + 1)[:, None]
    pieces = before & ~vacated | where(landed == kinds, end) | where(kinds == ROOK, rook_end)

    on_tokens = of_squares(view.pieces, view.chosen)
    tokens = for_each_move(jnp.asarray(bitboards.SQUARES)[view.chosen] * (on_tokens > 0)[..., None])
    is_mover = is_any(tokens & start)
    tokens = tokens & ~vacated | where(is_mover, end) | where(is_any(tokens & rook_start), rook_end)
    worth = jnp.asarray(np.where(WORTH[KING] > WORTH, WORTH, 0))
    kings = for_each_move(view.contest.kings)
    return _Played(
        pieces.reshape(2, THEIRS, *pieces.shape[1:]),
        jnp.where(kings == origin, target, kings),
        tokens,
        jnp.where(is_mover, worth[landed], for_each_move(worth[on_tokens])),
        is_mover.astype(jnp.float32),
        worth[captured] + in_passing + worth[landed] - worth[moved],
        where((moved == PAWN) & (origin - target == 16), union(bitboards.step(end[None])[2::4])),
    )


def _dangers(control: Control, chances: Chances, played: _Played) -> Float[Array, "dangers tokens boards"]:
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
    marks = [~control.attackers.once, control.pinned, chances.forked, chances.chased, chances.stuck]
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


def _from_sets(control: Control, chances: Chances) -> dict[str, Array]:
    attackers, moves = control.attackers, control.moves
    only_the_king = control.near_king & ~attackers.twice
    pressure = [other(each) & control.near_king for each in attackers] + [other(attackers.once) & only_the_king]
    # Two pieces of a kind that can go to one square are two moves.
    answers = (moves & control.evasions[:, None])[1]
    twice = answers & control.attacks.twice[1] & ~where(np.arange(KINGS)[:, None] == PAWNS, control.pushes[1])
    replies = (count(answers) + count(twice)).sum(axis=0) + count(control.flights[1])
    return {
        "safe_moves": count(chances.safe) / 6,
        "checks": is_any(chances.checks),
        "safe_checks": jnp.minimum(count(chances.checks & chances.safe), 2),
        "forks": is_any(chances.forks),
        "discovered_checks": is_any(control.discoverers),
        "mates": 2 * is_any(stacked([union(chances.trapping), union(chances.mates)], axis=1)),
        "promotions": 2 * is_any(stacked([moves[:, PAWNS], chances.safe[:, PAWNS]], axis=1) & _LAST_RANK[:, None]),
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
