"""What a rated model makes of moves that were played."""

from typing import NamedTuple

import numpy as np

from oneply.datasets.positions import Positions, in_blocks
from oneply.model.model import Model

_BLOCK = 512


class Guesses(NamedTuple):
    """One entry for each position."""

    matched: np.ndarray  # Whether the model's first choice is the move played.
    log_probabilities: np.ndarray  # Of the move played.


def guess_moves(model: Model, positions: Positions) -> Guesses:
    matched, log_probabilities = [], []
    for block in in_blocks([positions], _BLOCK):
        actions, scores = (np.split(column, block.offsets[1:-1]) for column in (block.actions, block.scores))
        for prediction, played in zip(
            model.predict(block.boards, actions, block.context, distributions=False), scores, strict=True
        ):
            logits = prediction.policy_logits
            matched.append(logits.argmax() == played.argmax())
            log_probabilities.append(logits[played.argmax()] - np.logaddexp.reduce(logits))
    return Guesses(np.array(matched, bool), np.array(log_probabilities, float))
