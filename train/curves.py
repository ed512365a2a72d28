"""Plotting the rows of training logs, and a scaling law."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Literal

import numpy as np

from oneply.eval.plots import new_figure, plain_label, save_figure
from oneply.storage.places import Location
from oneply.train.seeds_and_sizes import FrontierPoint

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D

    from oneply.train.scaling_law import Law

Axis = Literal["step", "positions", "flops", "seconds"]
Logs = Sequence[Sequence[dict]]  # Of runs that share a colour.

_AXES = {"step": "Step", "positions": "Positions seen", "flops": "Training FLOPs", "seconds": "Seconds of training"}
_TITLES = {
    "loss": "Training loss",
    "loss/value": "Value loss",
    "loss/ranking": "Ranking loss",
    "loss/regret": "Regret loss",
    "loss/policy": "Policy loss",
    "held_out/action_accuracy": "Held-out action accuracy",
    "held_out/regret": "Held-out regret",
    "held_out/mean_absolute_error": "Held-out mean absolute error",
    "held_out/move_matching": "Held-out move matching",
    "held_out/log_loss": "Held-out log loss",
    "held_out/largest_attention_logit": "Largest attention logit",
    "action_values_per_second": "Action values a second",
}
_COLUMNS = 4
_STYLES = ("-", "--", ":", "-.")  # Matplotlib has ten colours.


def draw_curves(
    groups: Mapping[str, Logs],
    names: Sequence[str],
    to: Location,
    *,
    against: Axis = "step",
    frontier: tuple[str, Sequence[FrontierPoint]] | None = None,
    replace: bool = False,
) -> None:
    """A panel for each of `names` that some log has, and one for the `frontier` of a figure.

    A group named "" gets no legend.
    """
    logged = {name for logs in groups.values() for rows in logs for row in rows for name in row}
    panels = [(name, against) for name in names if name in logged]
    if not (panels := panels + ([(frontier[0], "flops")] if frontier else [])):
        return
    columns, lines = min(len(panels), _COLUMNS), dict[str, "Line2D"]()
    rows_of_panels = -(-len(panels) // columns)
    figure = new_figure(3.6 * columns, 3.2 * rows_of_panels)
    for place, (name, axis) in enumerate(panels, 1):
        lines |= _draw_panel(axes := figure.add_subplot(rows_of_panels, columns, place), groups, name, axis)
    if frontier:
        flops, values, _ = zip(*frontier[1], strict=True)
        axes.step(flops, values, "k", where="post", linewidth=4, alpha=0.3)
        axes.set(title="Compute frontier", ylabel=_TITLES[frontier[0]])
    if any(lines):
        figure.legend(list(lines.values()), list(map(plain_label, lines)), loc="outside lower center", ncols=columns)
    save_figure(figure, to, replace=replace)


def _draw_panel(axes: "Axes", groups: Mapping[str, Logs], name: str, axis: Axis) -> "dict[str, Line2D]":
    lines = {}
    for index, (label, logs) in enumerate(groups.items()):
        style = f"C{index % 10}{_STYLES[index // 10 % len(_STYLES)]}"
        for rows in logs:
            if points := [(row[axis], row[name]) for row in rows if name in row and axis in row]:
                (lines[label],) = axes.plot(*zip(*points, strict=True), style, marker="o" if len(points) < 30 else "")
    axes.set(title=_TITLES.get(name) or plain_label(name), xlabel=_AXES[axis])
    if axis == "flops":
        axes.set_xscale("log")
    axes.grid(alpha=0.3)
    return lines


def draw_law(law: "Law", to: Location) -> None:
    """A line for each size, with its interval, through its runs and three times beyond them."""
    figure = new_figure(6.4, 4.4)
    axes, lengths = figure.add_subplot(), [point.positions for point in law.points]
    positions = np.geomspace(min(lengths), 3 * max(lengths))
    for index, size in enumerate(sorted({point.parameters for point in law.points})):
        colour, own = f"C{index % 10}", [point for point in law.points if point.parameters == size]
        regret, low, high = law.predict(size, positions)
        axes.plot(positions, regret, colour, label=f"{size:,} parameters")
        axes.fill_between(positions, low, high, color=colour, alpha=0.15, linewidth=0)
        axes.plot([point.positions for point in own], [point.regret for point in own], f"{colour}o")
    title = f"Fitted without the largest runs, it predicts them within {law.held_out_error:.1%}"
    axes.set(xscale="log", xlabel=_AXES["positions"], ylabel=_TITLES["held_out/regret"], title=title)
    axes.grid(alpha=0.3)
    axes.legend()
    save_figure(figure, to)
