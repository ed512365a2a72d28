"""The shared form's view of the tokens: the board from the mover's side, and what each square can see.

All of it is read off the board as it stands. No move is played, and nothing here is learned.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from oneply.board.tokens import ALPHABET, CASTLING, EN_PASSANT, HALFMOVE, SIDE, SQUARES
from oneply.model.features import geometry
from oneply.model.features.basic.lines import Lines, is_one_obstacle, trace_lines
from oneply.model.features.basic.marks import MARKS, AttackMap, map_attacks, mark_squares
from oneply.model.features.blocks import Blocks
from oneply.model.features.geometry import THEIRS, WORTH

SQUARE_RELATIONS = 2
_MOST_PAWNS = 127  # More than any material is worth.
SQUARE_FEATURES = Blocks(
    marks=MARKS.width,
    # The summed marks of the squares that this one sees, in five ways.
    straight=MARKS.width,
    diagonal=MARKS.width,
    behind_one_piece=MARKS.width,
    knight_jump=MARKS.width,
    adjacent=MARKS.width,
    attacker_count=2 * 3,
    pinned_attackers=2,
    reserves=2,
    shields=2 * 8,
    king_distance=2 * 7,
    ranks_from_their_king=3,
    files_from_their_king=3,
    castling_rook=2,
    en_passant=1,
    rank_and_file=2 * 8,
)
BOARD_FEATURES = Blocks(marks=MARKS.width, king_flights=2 * 3, material=2, halfmove_clock=2)
RANK_AND_FILE = np.hstack([np.eye(8)[each] for each in np.divmod(np.arange(64), 8)])


class View(NamedTuple):
    white_to_move: Int[Array, " batch"]
    pieces: Int[Array, "batch 64"]
    lines: Lines
    attack_map: AttackMap
    marks: Float[Array, "batch 64 marks"]
    squares: Float[Array, "batch 64 square_features"]
    board: Float[Array, "batch board_features"]
    chosen: Int[Array, "batch tokens"]  # The squares that get a token.
    attackers: Float[Array, "batch 64 tokens"]  # Whether a token's piece attacks a square.
    relations: tuple[Float[Array, "batch tokens tokens"], ...]

    def of_tokens(self, by_square: Array) -> Array:
        return _of_chosen(by_square, self.chosen)


@jax.named_scope("view")
def view_boards(boards: Int[Array, "batch 77"], tokens: int) -> View:
    white, pieces = movers_pieces(boards)
    lines = trace_lines(pieces)
    attack_map = map_attacks(pieces, lines)
    marks = mark_squares(pieces, lines, attack_map)

    to_kings = jnp.asarray(geometry.DISTANCE)[attack_map.kings].mT
    their_king = attack_map.kings[:, 1]
    squares = SQUARE_FEATURES.join(
        marks=marks,
        **{name: jnp.asarray(sight, jnp.float32) @ marks for name, sight in _sights(lines).items()},
        attacker_count=(attack_map.cover[..., None] > np.arange(3)).reshape(-1, 64, 6),
        pinned_attackers=attack_map.pinned_cover,
        reserves=lines.reserves,
        shields=lines.shields.reshape(-1, 64, 16),
        king_distance=(to_kings[..., None] > np.arange(7)).reshape(-1, 64, 14),
        ranks_from_their_king=jnp.asarray(geometry.ROWS_APART[..., None] == np.arange(3))[their_king],
        files_from_their_king=jnp.asarray(geometry.FILES_APART[..., None] == np.arange(3))[their_king],
        castling_rook=castling_rooks(boards, white),
        en_passant=en_passant_square(boards),
        rank_and_file=jnp.broadcast_to(RANK_AND_FILE, (boards.shape[0], *RANK_AND_FILE.shape)),
    )
    chosen = _choose_squares(pieces, to_kings, tokens) if tokens < 64 else jnp.broadcast_to(np.arange(64), pieces.shape)
    attackers = _of_chosen(lines.attacks, chosen).mT
    attacked_by = _of_chosen(attackers, chosen)
    board, relations = _board_features(boards, marks), (attacked_by, attacked_by.mT)
    return View(white, pieces, lines, attack_map, marks, squares, board, chosen, attackers, relations)


def movers_pieces(boards: Int[Array, "batch 77"]) -> tuple[Int[Array, " batch"], Int[Array, "batch 64"]]:
    """Whether White is to move, and the pieces as `geometry` numbers them."""
    white = (boards[:, SIDE] == ALPHABET.index("w")).astype(jnp.int32)
    grid = boards[:, SQUARES].reshape(-1, 8, 8)
    grid = jnp.where(white[:, None, None], grid, grid[:, ::-1]).reshape(-1, 64)
    return white, jnp.asarray(geometry.PIECE_OF_TOKEN)[white[:, None], grid]


def read_counter(digits: Int[Array, "batch 3"]) -> Float[Array, " batch"]:
    count = jnp.zeros(digits.shape[0])
    for digit in digits.T:
        count = jnp.where(digit < 10, 10 * count + digit, count)
    return count


def squashed(pawns: Array, scale: int) -> Array:
    """`tanh(pawns / scale)` of whole numbers, from a table. XLA's own rounds differently once it is optimised."""
    table = np.tanh(np.arange(-_MOST_PAWNS, _MOST_PAWNS + 1) / scale).astype(np.float32)
    return jnp.asarray(table)[jnp.clip(pawns, -_MOST_PAWNS, _MOST_PAWNS).astype(jnp.int32) + _MOST_PAWNS]


def of_squares(by_square: Array, squares: Int[Array, "batch count"]) -> Array:
    return by_square.at[jnp.arange(squares.shape[0])[:, None], squares].get(mode="promise_in_bounds")


def _of_chosen(by_square: Array, chosen: Int[Array, "batch tokens"]) -> Array:
    return by_square if chosen.shape[1] == 64 else of_squares(by_square, chosen)


def offsets_between(first: Int[Array, "*batch queries"], second: Int[Array, "*batch keys"]) -> Array:
    """A number below `geometry.OFFSETS` for each way in which two squares can lie."""
    one, other = (15 * (squares >> 3) + (squares & 7) for squares in (first, second))
    return other[..., None, :] - one[..., None] + geometry.OFFSETS // 2


def _sights(lines: Lines) -> dict[str, Array | np.ndarray]:
    clear = lines.obstacles == 0
    return {
        "straight": clear & geometry.STRAIGHT,
        "diagonal": clear & geometry.DIAGONAL,
        "behind_one_piece": is_one_obstacle(lines.obstacles),
        "knight_jump": geometry.KNIGHT_JUMP,
        "adjacent": geometry.ADJACENT,
    }


def _choose_squares(pieces: Array, to_kings: Array, count: int) -> Int[Array, "batch tokens"]:
    """Every piece, and then the empty squares nearest to a king."""
    remoteness = jnp.where(pieces > 0, 0, (2 * to_kings + np.array([1, 0])).min(axis=-1))
    return jnp.sort(64 * remoteness + np.arange(64), axis=-1)[:, :count] & 63


def castling_rooks(boards: Array, white: Array) -> Bool[Array, "batch 64 2"]:
    """Marks the corner of each rook that may castle, the mover's apart from the opponent's."""
    has = {right: (boards[:, CASTLING] == ALPHABET.index(right)).any(axis=1) for right in "KQkq"}
    square = np.arange(64)

    def corners(row: int, if_white: str, if_black: str) -> Array:
        short, long = (jnp.where(white, has[a], has[b])[:, None] for a, b in zip(if_white, if_black, strict=True))
        return (short & (square == 8 * row + 7)) | (long & (square == 8 * row))

    return jnp.stack([corners(7, "KQ", "kq"), corners(0, "kq", "KQ")], axis=-1)


def en_passant_square(boards: Array) -> Bool[Array, "batch 64"]:
    file = boards[:, EN_PASSANT.start].astype(jnp.int32) - ALPHABET.index("a")
    return (file[:, None] < 8) & (np.arange(64) == 16 + file[:, None])


def _board_features(boards: Array, marks: Array) -> Float[Array, "batch board_features"]:
    totals = marks.sum(axis=1)
    material = totals[:, :5] @ WORTH[1:6] - totals[:, THEIRS : THEIRS + 5] @ WORTH[1:6]
    clock = read_counter(boards[:, HALFMOVE])
    return BOARD_FEATURES.join(
        marks=totals / 4,
        king_flights=(totals[:, MARKS["king_flight"], None] > np.arange(3)).reshape(-1, 6),
        material=jnp.stack([squashed(material, 3), squashed(material, 12)], axis=-1),
        halfmove_clock=jnp.stack([jnp.minimum(clock, 100) / 100, clock >= 90], axis=-1),
    )
