"""Figures, made without pyplot so that no window or global state is involved."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from oneply.core.errors import OneplyError
from oneply.storage.files import require_new
from oneply.storage.places import Location, writing

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from oneply.eval.statistics import Tally

_FORMATS = ("png", "svg", "pdf")


def new_figure(width: float, height: float) -> "Figure":
    from matplotlib.figure import Figure  # Half a second that most commands need not spend.

    return Figure((width, height), layout="constrained")


def plain_label(text: str) -> str:
    """Matplotlib reads dollar signs as mathematics, and hides a label that starts with an underscore."""
    return " " + text.replace("$", r"\$")


def draw_accuracy(axes: "Axes", groups: "Mapping[Any, Tally]", name: str, overall: "Tally") -> None:
    """One player's line, in per cent and with its interval, over rating bands or any other groups."""
    label = plain_label(f"{name} ({overall.accuracy:.1%})")
    axes.plot(list(groups), [100 * each.accuracy for each in groups.values()], marker="o", label=label)
    low, high = ([100 * each.interval[end] for each in groups.values()] for end in range(2))
    axes.fill_between(list(groups), low, high, alpha=0.15)
    axes.grid(visible=True, alpha=0.3)


def _format(to: Location) -> str:
    if (suffix := os.path.splitext(str(to))[1][1:].lower()) not in _FORMATS:
        raise OneplyError(f"Cannot tell what kind of picture {to} should be. End its name in .png, .svg or .pdf.")
    return suffix


def require_new_picture(to: Location) -> None:
    """For use before the work whose result is to be drawn."""
    _format(to)
    require_new(to)


def save_figure(figure: "Figure", to: Location, *, replace: bool = False) -> None:
    with writing(to, replace=replace) as file:
        figure.savefig(file, format=_format(to), dpi=130)
