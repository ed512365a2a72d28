"""Labels from the network itself: it follows a few moves for two plies, and averages what it sees on the way."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import chess
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from oneply.board.rules import DRAW, is_dead_draw
from oneply.board.tokens import ALPHABET, BOARD_TOKENS, HALFMOVE, SQUARES, Boards, decode_fen
from oneply.board.values import MATE, bin_centres, to_values
from oneply.distil.lookahead.token_rules import legal_moves, listed, play
from oneply.model.config import ModelConfig
from oneply.model.execution import Execution
from oneply.model.network import Weights, build, weight_shapes
from oneply.model.runtime import GPU_COMPILE
from oneply.train.devices import Devices

CANDIDATES = 4
_WIDTH = 56  # Moves that are scored. About one position in a hundred has more.
_NOISE = 0.7  # On the policy's logits, so that a move which it underrates is sometimes tried.
_PLY_WEIGHTS = (0.25, 0.35, 0.4)  # Of the move's own value, and of those one and two plies on.


class _Ply(NamedTuple):
    """What the network makes of a batch of positions. The first candidate is its own choice."""

    boards: Any
    legal_count: Any
    value: Any  # For the mover. Exact if there is no move.
    actions: Any  # [batch, candidates]
    values: Any
    following: tuple[Any, ...]  # The boards after each candidate.


class Targets(NamedTuple):
    boards: Boards
    counts: np.ndarray  # How many of the candidates are real. None are if the game is over.
    actions: np.ndarray  # [batch, candidates]
    values: np.ndarray
    following: np.ndarray  # [batch, candidates, 77]


def _ply(config: ModelConfig, execution: Execution, weights: Weights, boards: Array, seed: Array) -> _Ply:
    boards, legal, in_check = legal_moves(boards)
    actions, count = listed(legal, _WIDTH), legal.sum(axis=1)
    real = np.arange(_WIDTH) < count[:, None]
    scores = build(config, weights, execution)(boards, actions)
    assert scores.policy_logits is not None
    values = jnp.where(real, (jax.nn.softmax(scores.bin_logits) * bin_centres(config.bins)).sum(axis=-1), -1)
    appeal = scores.policy_logits + _NOISE * jax.random.gumbel(jax.random.key(seed), values.shape)
    is_choice = np.arange(_WIDTH) == values.argmax(axis=1, keepdims=True)
    _, chosen = jax.lax.top_k(jnp.where(is_choice, 1e9, jnp.where(real, appeal, -1e9)), CANDIDATES)
    actions = jnp.take_along_axis(actions, chosen, axis=1)
    return _Ply(
        boards,
        count,
        jnp.where(count > 0, values.max(axis=1), jnp.where(in_check, 0.0, 0.5)),
        actions,
        jnp.take_along_axis(values, chosen, axis=1),
        tuple(jax.vmap(play, (None, 1))(boards, actions)),
    )


class Lookahead:
    """Making one compiles it, for `size` positions at a time."""

    def __init__(self, config: ModelConfig, execution: Execution, devices: Devices, size: int) -> None:
        self._mate_share, self._devices = config.mate_share, devices
        weights = {name: jax.ShapeDtypeStruct(shape, np.float32) for name, shape in weight_shapes(config).items()}
        ply = jax.jit(
            functools.partial(_ply, config, execution),
            in_shardings=(devices.replicated, devices.for_rows, devices.replicated),
            out_shardings=devices.for_rows,
            compiler_options=GPU_COMPILE if devices.platform == "gpu" else None,
        )
        self._ply = ply.lower(weights, np.zeros((size, BOARD_TOKENS), np.uint8), np.uint32(0)).compile()

    def launch(self, weights: Weights, boards: Boards, seed: int) -> Callable[[], Targets]:
        """Returns a function that waits for the labels. The host is free in between."""
        weights, key = jax.device_put((dict(weights), np.uint32(seed)), self._devices.replicated)
        root = self._ply(weights, boards, key)
        replies = [self._ply(weights, each, key) for each in root.following]
        answers = [self._ply(weights, each.following[0], key) for each in replies]
        wanted = root, [(each.legal_count, each.value) for each in replies], [each.value for each in answers]
        jax.copy_to_host_async(wanted)
        return lambda: self._labels(*jax.device_get(wanted))

    def _labels(self, root: _Ply, replies: list[tuple[np.ndarray, np.ndarray]], answers: list[np.ndarray]) -> Targets:
        reply_counts, reply_values = (np.stack(each, axis=1) for each in zip(*replies, strict=True))
        along = (root.values, self._before(reply_values), self._before(self._before(np.stack(answers, axis=1))))
        values = np.where(reply_counts > 0, np.average(along, axis=0, weights=_PLY_WEIGHTS), 1 - reply_values)
        counts = np.minimum(root.legal_count, CANDIDATES)
        real, following = np.arange(CANDIDATES) < counts[:, None], np.stack(root.following, axis=1)
        values = np.where(_are_dead_draws(following, real & (reply_counts > 0)), DRAW, values)
        return Targets(root.boards, counts, root.actions, np.where(real, values, 0).astype(np.float32), following)

    def _before(self, values: np.ndarray) -> np.ndarray:
        """The value of a move that leads to a position with this value. A mate is one move farther for the winner."""
        mates = np.unique(to_values(MATE - np.arange(1, 21), self._mate_share))
        edge = 1 - self._mate_share
        return np.where(values > 0, np.interp(1 - values, [0, edge, *mates], [0, edge, edge, *mates[:-1]]), 1)


def _are_dead_draws(boards: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Only the few boards with no pawn, rook or queen, or with a clock of three digits, need to be decoded."""
    has_material = np.isin(boards[..., SQUARES], [ALPHABET.index(piece) for piece in "prqPRQ"]).any(axis=-1)
    is_late = boards[..., HALFMOVE.stop - 1] != ALPHABET.index(".")
    suspects = among & (is_late | ~has_material)
    dead = np.zeros_like(suspects)
    dead[suspects] = [is_dead_draw(chess.Board(decode_fen(board))) for board in boards[suspects]]
    return dead
