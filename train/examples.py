"""From stored positions to the arrays that a step consumes."""

import dataclasses
import functools
from typing import Any, NamedTuple

import chess
import jax
import numpy as np

from oneply.board.context import CLOCK, PACE, RECENT_SQUARES, UNKNOWN
from oneply.board.tokens import ACTION_MOVES, ALPHABET, CASTLING, EN_PASSANT, MAX_MOVES, SQUARES, encode_moves
from oneply.board.values import to_values
from oneply.datasets.exclusions import Exclusions
from oneply.datasets.positions import Positions, pad_rows
from oneply.model.config import ModelConfig

_CLOCK_HIDDEN, _PACE_HIDDEN = 0.3, 0.5  # A UCI host tells the clock, but not the time control.
_MIRRORED_ACTIONS = encode_moves(chess.Move(m.from_square ^ 7, m.to_square ^ 7, m.promotion) for m in ACTION_MOVES)
_MIRRORED_FILES = np.array(
    [ALPHABET.translate(str.maketrans("abcdefgh", "hgfedcba")).index(c) for c in ALPHABET], np.uint8
)


class Batch(NamedTuple):
    """NumPy or JAX arrays. In a step each has two leading axes: microbatch, then example."""

    boards: Any  # [..., 77]
    actions: Any  # [..., width], of which `counts` are real
    values: Any  # [..., width]. For behavioural cloning, 1 marks a move to copy.
    counts: Any
    importance: Any  # Each example's factor in the loss.
    context: Any = None  # [..., fields], for a rated model
    visits: Any = None  # [..., width], from self-play

    @property
    def real(self) -> Any:
        """[..., width]: false for padding."""
        return np.arange(self.actions.shape[-1]) < self.counts[..., None]

    def narrowed(self, width: int) -> "Batch":
        """With only the first `width` moves of each example."""
        by_move = {"actions": self.actions, "values": self.values, "visits": self.visits}
        return self._replace(**jax.tree.map(lambda rows: rows[..., :width], by_move))


def row_width(config: ModelConfig) -> int:
    return 1 if config.one_move_an_example else MAX_MOVES


def mirrored(positions: Positions, wanted: np.ndarray) -> Positions:
    """Swaps left and right in the `wanted` positions, except where a side may still castle."""
    chosen = wanted & (positions.boards[:, CASTLING.start] == ALPHABET.index("."))
    boards, flipped = positions.boards.copy(), positions.boards[chosen]
    flipped[:, SQUARES] = flipped[:, SQUARES].reshape(-1, 8, 8)[:, :, ::-1].reshape(-1, 64)
    flipped[:, EN_PASSANT.start] = _MIRRORED_FILES[flipped[:, EN_PASSANT.start]]
    boards[chosen] = flipped
    actions = np.where(np.repeat(chosen, positions.counts), _MIRRORED_ACTIONS[positions.actions], positions.actions)
    if (context := positions.context) is not None:
        context = context.copy()
        context[chosen, RECENT_SQUARES] ^= np.where(context[chosen, RECENT_SQUARES] == UNKNOWN, 0, 7).astype(np.int16)
    return dataclasses.replace(positions, boards=boards, actions=actions, context=context)


def mirrored_safely(positions: Positions, wanted: np.ndarray, exclusions: Exclusions) -> Positions:
    """As `mirrored`, except where the mirror image is an excluded position."""
    images = mirrored(positions, wanted)
    is_excluded = exclusions.holds(images.boards)
    return mirrored(positions, wanted & ~is_excluded) if is_excluded.any() else images


def reduce_to_target(
    positions: Positions, config: ModelConfig, rng: np.random.Generator
) -> tuple[Positions, np.ndarray]:
    """Keeps what the model's target needs of each position, and gives each its importance in the loss."""
    ones, starts = np.ones(len(positions), np.uint8), positions.offsets[:-1]
    if positions.context is not None:  # In play the time may be unknown, so it is hidden in some examples.
        context = positions.context.copy()
        chance = rng.random(len(positions))
        context[chance < _CLOCK_HIDDEN, CLOCK] = context[chance < _PACE_HIDDEN, PACE] = UNKNOWN
        return dataclasses.replace(positions, context=context), ones
    if config.target == "state_value":
        best = np.maximum.reduceat(positions.scores, starts)
        return Positions(positions.boards, ones, np.zeros_like(best), best), ones
    if config.one_move_an_example:
        # One move at random, weighted by how many it stands for, so that every action value counts alike.
        drawn = starts + rng.integers(positions.counts)
        return Positions(positions.boards, ones, positions.actions[drawn], positions.scores[drawn]), positions.counts
    return positions, ones


@functools.cache
def _value_table(mate_share: float) -> np.ndarray:
    """Indexed by a score, with the negative ones counting from the end."""
    return to_values(np.arange(2**16).astype(np.int16), mate_share).astype(np.float32)


def make_batch(positions: Positions, importance: np.ndarray, config: ModelConfig, microbatches: int) -> Batch:
    """Expects positions sorted by move count, so that most microbatches can be cut narrow."""
    if config.target == "behavioral_cloning":
        best = np.maximum.reduceat(positions.scores, positions.offsets[:-1])
        values = positions.scores == np.repeat(best, positions.counts)
    else:
        values = _value_table(config.mate_share)[positions.scores]
    rows = Batch(
        positions.boards,
        pad_rows(positions.actions, positions.counts, row_width(config)),
        pad_rows(values.astype(np.float32), positions.counts, row_width(config)),
        positions.counts.astype(np.int32),
        importance.astype(np.float32),
        positions.context if config.rated else None,
        None if positions.visits is None else pad_rows(positions.visits, positions.counts, row_width(config)),
    )
    return jax.tree.map(lambda array: array.reshape(microbatches, -1, *array.shape[1:]), rows)
