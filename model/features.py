"""The shared form's view of the tokens: the board from the mover's side, and what each square can see.

All of it is read off the board as it stands. No move is played, and nothing here is learned.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from oneply.core import encoding
from oneply.model import geometry
from oneply.model.geometry import BISHOP, KING, KNIGHT, PAWN, QUEEN, ROOK, THEIRS

_PIECES = 12
_MARKS = _PIECES + 7
_SIGHTS = 7
SQUARE_FEATURES = (1 + _SIGHTS) * _MARKS + 2 * 3 + 2 * 8 + 2 * 7 + 3
BOARD_FEATURES = _MARKS + 2 * 3 + 2 + 2
MOVE_FEATURES = 2 * _MARKS + 2 * 6 + 4 + 3 * 4 + 2

_WORTH = np.array([0, 1, 3, 3, 5, 9, 12, 1, 3, 3, 5, 9, 12], np.float32)
# Which sights a piece attacks along, and which it would attack along if one piece stood aside.
#                     straight, diagonal, knight, adjacent, pawn, behind straight, behind diagonal
_ATTACKING = np.zeros((2, 7, _SIGHTS), np.float32)
_ATTACKING[0, [ROOK, QUEEN], 0] = _ATTACKING[0, [BISHOP, QUEEN], 1] = 1
_ATTACKING[0, KNIGHT, 2] = _ATTACKING[0, KING, 3] = _ATTACKING[0, PAWN, 4] = 1
_ATTACKING[1, [ROOK, QUEEN], 5] = _ATTACKING[1, [BISHOP, QUEEN], 6] = 1


class View(NamedTuple):
    white_to_move: Int[Array, " batch"]
    pieces: Int[Array, "batch 64"]
    attacks: Float[Array, "batch 64 64"]  # Whether the piece on one square attacks or defends another square.
    seen: Float[Array, "batch 64 sights marks"]
    contest: Float[Array, "batch 64 4"]  # Each side's number of attackers, then the worth of each side's cheapest.
    squares: Float[Array, "batch 64 square_features"]
    board: Float[Array, "batch board_features"]


@jax.named_scope("view")
def view_boards(boards: Int[Array, "batch 77"]) -> View:
    white = (boards[:, encoding.SIDE] == encoding.ALPHABET.index("w")).astype(jnp.int32)
    grid = boards[:, encoding.SQUARES].reshape(-1, 8, 8)
    tokens = jnp.where(white[:, None, None], grid, grid[:, ::-1]).reshape(-1, 64)
    pieces = jnp.asarray(geometry.PIECE_OF_TOKEN)[white[:, None], tokens]

    blockers = ((pieces > 0).astype(jnp.float32) @ geometry.BETWEEN.reshape(64, -1).astype(np.float32)).reshape(
        -1, 64, 64
    )
    clear, behind = blockers == 0, blockers == 1
    straight, diagonal = clear & geometry.STRAIGHT, clear & geometry.DIAGONAL
    attacks = _attacks(pieces, straight, diagonal)
    contest = _contest(pieces, attacks)
    marks = _marks(pieces, contest)

    sights = [straight, diagonal, geometry.KNIGHT_JUMP, geometry.ADJACENT, geometry.PAWN_CAPTURE]
    sights += [behind & geometry.STRAIGHT, behind & geometry.DIAGONAL]
    seen = jnp.stack([jnp.asarray(sight, jnp.float32) @ marks for sight in sights], axis=2)

    kings = [jnp.argmax(pieces == king, axis=1) for king in (KING, THEIRS + KING)]
    squares = [
        marks,
        seen.reshape(-1, 64, _SIGHTS * _MARKS),
        (contest[..., :2, None] > np.arange(3)).reshape(-1, 64, 6),
        _in_the_way(pieces),
        *(jnp.asarray(geometry.DISTANCE)[king][..., None] > np.arange(7) for king in kings),
        _rights(boards, white),
        _en_passant(boards)[..., None],
    ]
    return View(white, pieces, attacks, seen, contest, _joined(squares), _board_features(boards, marks))


def _joined(features: list[Array]) -> Array:
    return jnp.concatenate([feature.astype(jnp.float32) for feature in features], axis=-1)


def _attacks(pieces: Array, straight: Array, diagonal: Array) -> Float[Array, "batch 64 64"]:
    piece = pieces[:, :, None]
    kind = jnp.where(piece > THEIRS, piece - THEIRS, piece)
    return (
        (((kind == ROOK) | (kind == QUEEN)) & straight)
        | (((kind == BISHOP) | (kind == QUEEN)) & diagonal)
        | ((kind == KNIGHT) & geometry.KNIGHT_JUMP)
        | ((kind == KING) & geometry.ADJACENT)
        | ((piece == PAWN) & geometry.PAWN_CAPTURE)
        | ((piece == THEIRS + PAWN) & geometry.PAWN_CAPTURE.T)
    ).astype(jnp.float32)


def _contest(pieces: Array, attacks: Array) -> Float[Array, "batch 64 4"]:
    attackers = jnp.einsum("bij,bip->bjp", attacks, jax.nn.one_hot(pieces - 1, _PIECES)).reshape(-1, 64, 2, 6)
    cheapest = jnp.where(attackers > 0, _WORTH[1:7], 2 * _WORTH[KING]).min(axis=-1)
    return jnp.concatenate([attackers.sum(axis=-1), cheapest], axis=-1)


def _marks(pieces: Array, contest: Array) -> Float[Array, "batch 64 marks"]:
    """What is worth seeing on a square: its piece, whether that is loose or in danger, and a king's way out."""
    ours, theirs = (pieces > 0) & (pieces <= THEIRS), pieces > THEIRS
    our_cover, their_cover, our_cheapest, their_cheapest = jnp.moveaxis(contest, -1, 0)
    worth = jnp.asarray(_WORTH)[pieces]
    weight = jnp.sqrt(worth) / 2 * (worth < _WORTH[KING])
    near_ours, near_theirs = (
        (pieces == king).astype(jnp.float32) @ geometry.ADJACENT.astype(np.float32) for king in (KING, THEIRS + KING)
    )
    extras = [
        near_ours * (~ours & (their_cover == 0)),
        near_theirs * (~theirs & (our_cover == 0)),
        near_theirs,
        weight * (ours & (our_cover == 0)),
        weight * (theirs & (their_cover == 0)),
        weight * (ours & (their_cover > 0) & ((their_cover > our_cover) | (their_cheapest < worth))),
        weight * (theirs & (our_cover > 0) & ((our_cover > their_cover) | (our_cheapest < worth))),
    ]
    return _joined([jax.nn.one_hot(pieces - 1, _PIECES), jnp.stack(extras, axis=-1)])


def _in_the_way(pieces: Array) -> Float[Array, "batch 64 16"]:
    """For each side's sliders, the pieces that this square shields from one: pins, discoveries and batteries."""
    along = jnp.pad(pieces, ((0, 0), (0, 1)))[:, geometry.RAYS]
    nearest = along[:, -1]
    for step in reversed(range(along.shape[1] - 1)):
        nearest = jnp.where(along[:, step] > 0, along[:, step], nearest)
    opposite = jnp.roll(nearest, 4, axis=1)
    slider = np.array([ROOK, BISHOP] * 4)[:, None]
    shields = []
    for side, other in ((0, THEIRS), (THEIRS, 0)):
        aimed = (nearest == side + slider) | (nearest == side + QUEEN)
        targets = [*range(other + PAWN, other + KING + 1), side + QUEEN, side + slider]
        shielded = jnp.where(aimed, opposite, 0)[..., None] == np.stack(np.broadcast_arrays(*targets), axis=-1)
        shields.append(functools.reduce(jnp.logical_or, jnp.unstack(shielded, axis=1)))  # Faster than `any` on a CPU.
    return jnp.concatenate(shields, axis=-1)


def _rights(boards: Array, white: Array) -> Bool[Array, "batch 64 2"]:
    """Marks the corner of each rook that may castle, the mover's apart from the opponent's."""
    has = {right: (boards[:, encoding.CASTLING] == encoding.ALPHABET.index(right)).any(axis=1) for right in "KQkq"}
    square = np.arange(64)

    def corners(row: int, if_white: str, if_black: str) -> Array:
        short, long = (jnp.where(white, has[a], has[b])[:, None] for a, b in zip(if_white, if_black, strict=True))
        return (short & (square == 8 * row + 7)) | (long & (square == 8 * row))

    return jnp.stack([corners(7, "KQ", "kq"), corners(0, "kq", "KQ")], axis=-1)


def _en_passant(boards: Array) -> Bool[Array, "batch 64"]:
    file = boards[:, encoding.EN_PASSANT.start].astype(jnp.int32) - encoding.ALPHABET.index("a")
    return (file[:, None] < 8) & (np.arange(64) == 16 + file[:, None])


def _board_features(boards: Array, marks: Array) -> Float[Array, "batch board_features"]:
    totals = marks.sum(axis=1)
    material = totals[:, :5] @ _WORTH[1:6] - totals[:, THEIRS : THEIRS + 5] @ _WORTH[1:6]
    ways_out = totals[:, _PIECES : _PIECES + 2, None] > np.arange(3)
    clock = jnp.zeros(len(boards))
    for digit in boards[:, encoding.HALFMOVE].T:
        clock = jnp.where(digit < 10, 10 * clock + digit, clock)
    summary = [jnp.tanh(material / 3), jnp.tanh(material / 12), jnp.minimum(clock, 100) / 100, clock >= 90]
    return _joined([totals / 4, ways_out.reshape(-1, 6), jnp.stack(summary, axis=-1)])


class Moves(NamedTuple):
    origin: Float[
        Array, "batch moves 64"
    ]  # One-hot, as a product is faster than a gather, and its gradient far faster.
    target: Float[Array, "batch moves 64"]
    features: Float[Array, "batch moves move_features"]


@jax.named_scope("moves")
def view_moves(view: View, actions: Int[Array, "batch moves"]) -> Moves:
    """Each move's squares, its piece and victim, what that piece sees from the target, and who guards the target."""
    side = view.white_to_move[:, None]
    origin, target = (jnp.asarray(table)[side, actions] for table in (geometry.ORIGIN, geometry.TARGET))
    promotion = jnp.asarray(geometry.PROMOTION)[actions]
    row = jnp.arange(len(actions))[:, None]
    mover = jnp.where(promotion > 0, promotion, jnp.minimum(view.pieces[row, origin], KING))
    victim = view.pieces[row, target]
    attacking = jnp.moveaxis(jnp.asarray(_ATTACKING)[:, mover], 0, 2)
    reach = (attacking[..., None] * view.seen[row, target][:, :, None]).sum(axis=3)
    our_cover, their_cover, _, their_cheapest = jnp.moveaxis(view.contest[row, target], -1, 0)
    risked, won = jnp.asarray(_WORTH)[mover], jnp.asarray(_WORTH)[victim]
    support = our_cover - view.attacks[row, origin, target]
    exposed = (their_cover > 0) & ((support < their_cover) | (their_cheapest < risked))
    features = [
        reach.reshape(*actions.shape, 2 * _MARKS),
        jax.nn.one_hot(mover - 1, 6),
        jax.nn.one_hot(victim - THEIRS - 1, 6),
        jax.nn.one_hot(promotion - KNIGHT, 4),
        jax.nn.one_hot(jnp.minimum(support, 3).astype(jnp.int32), 4),
        jax.nn.one_hot(jnp.minimum(their_cover, 3).astype(jnp.int32), 4),
        jnp.stack([exposed, their_cheapest < risked, their_cheapest == _WORTH[KING], won > risked], axis=-1),
        jnp.stack([won / 4, (won - exposed * risked) / 4], axis=-1),
    ]
    return Moves(jax.nn.one_hot(origin, 64), jax.nn.one_hot(target, 64), _joined(features))
