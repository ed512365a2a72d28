"""Whether a player's win probabilities are true: of the moves that it rates 70%, the mean label should be 70%."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
from jaxtyping import Float, Int

from oneply.board.values import to_bins
from oneply.eval.plots import new_figure, plain_label

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Pairs = Float[np.ndarray, "positions 2"]  # The value of a player's first choice, and its label.

_BANDS = 10


def _by_band(pairs: Pairs) -> tuple[Float[np.ndarray, "bands 2"], Int[np.ndarray, " bands"]]:
    """The mean value and label in each band of values that is used, and its number of positions."""
    bands = to_bins(pairs[:, 0], _BANDS)
    used, counts = np.unique(bands, return_counts=True)
    return np.array([pairs[bands == band].mean(axis=0) for band in used]), counts


def calibration_error(pairs: Pairs) -> float | None:
    """The expected calibration error. Errors that cancel within a band do not count.

    >>> round(calibration_error(np.array([[0.75, 0.5], [0.75, 1.0], [0.25, 0.55]])), 2)
    0.1
    """
    if not len(pairs):
        return None
    means, counts = _by_band(pairs)
    return float(np.average(abs(means[:, 0] - means[:, 1]), weights=counts))


def draw_reliability(players: Mapping[str, Pairs]) -> "Figure | None":
    """None if no player gives win probabilities."""
    with_values = {name: pairs for name, pairs in players.items() if len(pairs)}
    if not with_values:
        return None
    figure = new_figure(5, 5)
    axes = figure.subplots()
    axes.plot([0, 100], [0, 100], color="grey", linewidth=0.8)
    for name, pairs in with_values.items():
        label = plain_label(f"{name} (error {100 * (calibration_error(pairs) or 0):.1f} points)")
        axes.plot(*(100 * _by_band(pairs)[0].T), marker="o", label=label)
    axes.set(xlabel="Win probability of the chosen move, %", ylabel="Its mean label, %", aspect="equal")
    axes.grid(visible=True, alpha=0.3)
    axes.legend()
    return figure
