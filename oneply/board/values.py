"""From an engine's score to a win probability to a bin.

A *score* is one int16, for the side that plays the move: centipawns, or `MATE - n` for mating in n moves and
`n - MATE` for being mated in n. Better moves have higher scores.
"""

import functools
import math

import numpy as np
from jaxtyping import Float, Int

BINS = 128
MATE = 32_000
UNKNOWN_MATE_DISTANCE = 999  # ChessBench says that a move mates, but not how soon.
MAX_CENTIPAWNS = 20_000
_FARTHEST_MATE = 20  # That a value tells from a farther one.
_SLOPE = 0.00368208


def centipawn_score(centipawns: int) -> int:
    return max(-MAX_CENTIPAWNS, min(MAX_CENTIPAWNS, centipawns))


def mate_score(moves: int) -> int:
    """The score of UCI's `mate N`, where N is negative for the side that gets mated."""
    return MATE - moves if moves > 0 else -moves - MATE


@functools.cache
def _probability_table() -> np.ndarray:
    # This form of the logistic function rounds exactly as ChessBench's stored values do.
    centipawns = range(-MAX_CENTIPAWNS, MAX_CENTIPAWNS + 1)
    return np.array([0.5 + 0.5 * (2 / (1 + math.exp(-_SLOPE * each)) - 1) for each in centipawns])


def win_probability(scores: Int[np.ndarray, "*moves"]) -> Float[np.ndarray, "*moves"]:
    """`1 / (1 + exp(-0.00368208 * centipawns))`, and 1 or 0 for a forced mate.

    >>> win_probability(np.array([0, 100, mate_score(3), mate_score(-3)])).round(3).tolist()
    [0.5, 0.591, 1.0, 0.0]
    """
    return _probability_table()[np.clip(scores, -MAX_CENTIPAWNS, MAX_CENTIPAWNS).astype(np.int32) + MAX_CENTIPAWNS]


def to_scores(probabilities: Float[np.ndarray, "*moves"]) -> Int[np.ndarray, "*moves"]:
    """Inverts `win_probability`, to the nearest centipawn."""
    table = _probability_table()
    above = np.searchsorted(table, probabilities).clip(1, len(table) - 1)
    nearest = above - (probabilities - table[above - 1] < table[above] - probabilities)
    mate = mate_score(UNKNOWN_MATE_DISTANCE)
    scores = np.select([probabilities >= 1, probabilities <= 0], [mate, -mate], nearest - MAX_CENTIPAWNS)
    return scores.astype(np.int16)


def to_bins(values: Float[np.ndarray, "*moves"], bins: int = BINS) -> Int[np.ndarray, "*moves"]:
    """Equal bins over [0, 1]. A value on an edge goes to the lower bin.

    >>> to_bins(np.array([0.0, 0.5, 0.501, 1.0])).tolist()
    [0, 63, 64, 127]
    """
    return np.clip(np.ceil(values * bins) - 1, 0, bins - 1).astype(np.int32)


def bin_centres(bins: int) -> Float[np.ndarray, " bins"]:
    return (np.arange(bins, dtype=np.float32) + 0.5) / bins


def to_values(scores: Int[np.ndarray, "*moves"], mate_share: float) -> Float[np.ndarray, "*moves"]:
    """What a model learns: the win probability, with `mate_share` of each end of [0, 1] set aside for mates.

    Within those ends a nearer mate lies further out. A share of 0 gives the paper's plain win probability.
    """
    distance = np.maximum(MATE - np.abs(scores.astype(np.int32)), 1)
    nearness = np.where(
        distance < UNKNOWN_MATE_DISTANCE,
        0.25 / distance + 0.75 * np.maximum(_FARTHEST_MATE + 1 - distance, 0) / _FARTHEST_MATE,
        0,
    )
    return mate_share + (1 - 2 * mate_share) * win_probability(scores) + np.sign(scores) * mate_share * nearness


def value_to_probability(values: Float[np.ndarray, "*moves"], mate_share: float) -> Float[np.ndarray, "*moves"]:
    """Undoes `to_values`; every mate becomes 1 or 0."""
    return np.clip((values - mate_share) / (1 - 2 * mate_share), 0, 1)


def values_to_scores(values: Float[np.ndarray, "*moves"], mate_share: float) -> Int[np.ndarray, "*moves"]:
    """Scores that `to_values` turns into about these values."""
    mates = np.arange(1, _FARTHEST_MATE + 1)
    nearest = np.abs(to_values(MATE - mates, mate_share) - np.maximum(values, 1 - values)[..., None]).argmin(axis=-1)
    mating = np.sign(values - 0.5) * (MATE - mates[nearest])
    is_mate = np.abs(values - 0.5) > 0.5 - mate_share
    return np.where(is_mate, mating, to_scores(value_to_probability(values, mate_share))).astype(np.int16)
