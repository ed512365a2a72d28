"""Figures, made without pyplot so that no window or global state is involved."""

import os
from typing import TYPE_CHECKING

from oneply.core.errors import OneplyError
from oneply.storage.files import Location, require_new, writing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FORMATS = ("png", "svg", "pdf")


def new_figure(width: float, height: float) -> "Figure":
    from matplotlib.figure import Figure  # Half a second that most commands need not spend.

    return Figure((width, height), layout="constrained")


def plain_label(text: str) -> str:
    """Matplotlib reads dollar signs as mathematics, and hides a label that starts with an underscore."""
    return " " + text.replace("$", r"\$")


def _format(to: Location) -> str:
    if (suffix := os.path.splitext(to)[1][1:].lower()) not in _FORMATS:
        raise OneplyError(f"Cannot tell what kind of picture {to} should be. End its name in .png, .svg or .pdf.")
    return suffix


def require_new_picture(to: Location) -> None:
    """For use before the work whose result is to be drawn."""
    _format(to)
    require_new(to)


def save_figure(figure: "Figure", to: Location) -> None:
    with writing(to) as file:
        figure.savefig(file, format=_format(to), dpi=130)
