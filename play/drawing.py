"""How a rated model draws its move, so that it errs as often and as badly as people of its rating do.

Its plain prediction errs more: it spreads a little probability over every blunder, where a person would see most of
them. So the draw leans on each move's value.
"""

from typing import NamedTuple

import numpy as np


class Drawing(NamedTuple):
    temperature: float
    lean: float  # The logit that a move gains for each unit of value.
    finishing_lean: float  # The same once a mate is in sight, where the values of a good and a slow move lie close.


# From scripts/calibrate_drawing.py. Ratings between these are interpolated.
_BY_RATING = {
    900: Drawing(1.2, 1, 100),
    1100: Drawing(1.2, 4, 150),
    1500: Drawing(1.15, 8, 250),
    1900: Drawing(1.05, 30, 400),
    2300: Drawing(1.0, 45, 500),
}


def drawing_at(rating: int) -> Drawing:
    columns = zip(*_BY_RATING.values(), strict=True)
    return Drawing(*(float(np.interp(rating, list(_BY_RATING), column)) for column in columns))


def drawn_logits(logits: np.ndarray, values: np.ndarray, mate_share: float, drawing: Drawing) -> np.ndarray:
    """`values` are on the scale of `oneply.board.values.to_values`."""
    nearness_of_mate = np.maximum(values - (1 - mate_share), 0)
    return logits / drawing.temperature + drawing.lean * values + drawing.finishing_lean * nearness_of_mate
