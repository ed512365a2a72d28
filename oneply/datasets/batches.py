"""Positions as padded arrays, for a training loop that is not ours."""

import numpy as np

from oneply.board.values import to_bins, win_probability
from oneply.datasets.bag import Target
from oneply.datasets.positions import Positions, pad_rows

PaddedArrays = dict[str, np.ndarray]


def padded_batch(positions: Positions, target: Target) -> PaddedArrays:
    """Tokens are int32, because PyTorch would take uint8 indices for a mask."""
    by_move: PaddedArrays = {
        "actions": positions.actions.astype(np.int32),
        "mask": np.ones(len(positions.actions), bool),
    }
    if target == "behavioral_cloning":
        by_move["played"] = positions.scores > 0
    else:
        chances = win_probability(positions.scores)
        by_move |= {"win_probabilities": chances.astype(np.float32), "bins": to_bins(chances).astype(np.int64)}
    if positions.visits is not None:
        by_move["visits"] = positions.visits.astype(np.int32)
    batch = {name: pad_rows(flat, positions.counts, int(positions.counts.max())) for name, flat in by_move.items()}
    context = {} if positions.context is None else {"context": positions.context.astype(np.int32)}
    return {"boards": positions.boards.astype(np.int32)} | batch | context
