"""How a rated model draws its move, so that it errs as often and as badly as people of its rating do.

Its plain prediction errs more: it spreads a little probability over every blunder, where a person would see most of
them. So the draw leans on each move's value.
"""

from typing import NamedTuple

import numpy as np


class Drawing(NamedTuple):
    temperature: float
    lean: float  # The logit that a move gains for each unit of value.


# docs/human.md says how these were set. Ratings between them are interpolated.
_BY_RATING = {
    900: Drawing(1.2, 1),
    1100: Drawing(1.2, 4),
    1500: Drawing(1.15, 8),
    1900: Drawing(1.1, 15),
    2300: Drawing(1.05, 26),
}


def drawing_at(rating: int) -> Drawing:
    columns = zip(*_BY_RATING.values(), strict=True)
    return Drawing(*(float(np.interp(rating, list(_BY_RATING), column)) for column in columns))


def drawn_logits(logits: np.ndarray, values: np.ndarray, drawing: Drawing) -> np.ndarray:
    """`values` are a value model's preferences, in which the rules put an immediate mate far above 1."""
    return logits / drawing.temperature + drawing.lean * np.minimum(values, 1)
