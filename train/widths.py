"""The numbers of moves to which a microbatch's positions are padded."""

from collections.abc import Sequence

import numpy as np

from oneply.board.tokens import MAX_MOVES
from oneply.model.config import ModelConfig

# Widest first. Each is a branch of the step, and takes seconds to compile.
WIDTHS = (MAX_MOVES, 64, 40)
_FINE_WIDTHS = (MAX_MOVES, 72, 48, 40, 32, 16)  # Only many small microbatches, as on a CPU, repay so many.
_FEW_WIDTHS = (MAX_MOVES, 48)
_LARGE_BATCH = 256
# How many of 129,119 positions of Lichess league and arena games have 1 to 4 legal moves, 5 to 8, and so on.
_REAL_MOVE_COUNTS = (6859, 4425, 2742, 4418, 9538, 8441, 13597, 20630, 20300, 17551, 11404, 5997, 2334, 710, 154, 18, 1)


def step_widths(
    model: ModelConfig, batch_size: int, platform: str, *, compiles_unoptimised: bool = False
) -> tuple[int, ...]:
    if model.one_move_an_example:
        return (1,)
    if compiles_unoptimised:
        return _FEW_WIDTHS
    return _FINE_WIDTHS if platform == "cpu" and batch_size >= _LARGE_BATCH else WIDTHS


def narrowest(counts: np.ndarray, widths: Sequence[int]) -> np.ndarray:
    """The index of the narrowest width that holds the move counts along the last axis. They may be traced.

    >>> narrowest(np.array([[3, 40], [3, 41]]), WIDTHS).tolist()
    [2, 1]
    """
    return (counts.max(axis=-1)[..., None] <= np.array(widths[1:], int)).sum(axis=-1)


def padding_share(counts: np.ndarray, widths: Sequence[int]) -> float:
    """Of the moves that a step computes, for move counts laid out as [microbatch, example]."""
    return float(1 - counts.mean() / np.array(widths)[narrowest(counts, widths)].mean())


def real_move_counts(count: int, rng: np.random.Generator) -> np.ndarray:
    """Drawn as real games have them."""
    shares = np.array(_REAL_MOVE_COUNTS) / sum(_REAL_MOVE_COUNTS)
    return 4 * rng.choice(len(shares), count, p=shares) + rng.integers(1, 5, count)
