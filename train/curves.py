"""Plotting the rows of training logs against the step."""

from collections.abc import Mapping, Sequence

from oneply.eval.plots import new_figure, plain_label, save_figure
from oneply.storage.places import Location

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
    "action_values_per_second": "Action values a second",
}
_COLUMNS = 4
_STYLES = ("-", "--", ":", "-.")  # Matplotlib has ten colours.


def draw_curves(
    logs: Mapping[str, Sequence[dict]], names: Sequence[str], to: Location, *, replace: bool = False
) -> None:
    """A panel for each of `names` that some log has, with a line for each log. A log named "" gets no legend."""
    if not (names := [name for name in names if any(name in row for rows in logs.values() for row in rows)]):
        return
    columns, lines = min(len(names), _COLUMNS), {}
    rows_of_panels = -(-len(names) // columns)
    figure = new_figure(3.6 * columns, 3.2 * rows_of_panels)
    for place, name in enumerate(names, 1):
        axes = figure.add_subplot(rows_of_panels, columns, place)
        for index, (run, rows) in enumerate(logs.items()):
            if points := [(row["step"], row[name]) for row in rows if name in row]:
                style = f"C{index % 10}{_STYLES[index // 10 % len(_STYLES)]}"
                (lines[run],) = axes.plot(*zip(*points, strict=True), style, marker="o" if len(points) < 30 else "")
        axes.set(title=_TITLES.get(name) or plain_label(name), xlabel="Step")
        axes.grid(alpha=0.3)
    if any(lines):
        figure.legend(lines.values(), map(plain_label, lines), loc="outside lower center", ncols=columns)
    save_figure(figure, to, replace=replace)
