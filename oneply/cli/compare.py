"""`compare`."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple
from typing import Literal

import oneply
from oneply.cli.output import Json, print_json, print_table


def compare(
    *runs: str,
    plot: str | None = None,
    against: Literal["step", "positions", "flops", "seconds"] = "step",
    json: Json = False,
) -> None:
    """Show the settings in which training runs differ, and their results side by side.

    Args:
        runs: The folders that `train` wrote. They may still be training.
        plot: Draw their curves over each other, in this .png, .svg or .pdf file.
        against: The plot's horizontal axis.
    """
    result = oneply.compare_runs(runs, plot=plot, against=against)
    if json:
        print_json(result)
        return
    found = result.runs
    rows = [
        *_rows([{name: _exact(each.settings[name]) for name in result.differing} for each in found]),
        *_rows([{"step": each.step, "finished": each.finished, "seconds": each.seconds} for each in found]),
        *_rows([{"parameters": e.parameters, "positions": e.positions, "flops": _short(e.flops)} for e in found]),
        *_rows([each.losses for each in found]),
        *_rows([{f"held_out/{name}": value for name, value in each.held_out.items()} for each in found]),
    ]
    print_table(["", *(each.run for each in found)], rows)
    if len(result.groups) < len(found):
        print()
        titles = [f"{each.runs[0]} ({len(each.runs)})" for each in result.groups]
        cells = [
            {name: _with_spread(*astuple(each)) for name, each in group.held_out.items()} for group in result.groups
        ]
        print_table(["Over seeds: mean ± standard deviation", *titles], _rows(cells))
    if result.frontier:
        print()
        (figure,) = result.frontier[0].keys() - {"flops", "run"}
        points = [(each["run"], _short(each["flops"]), each[figure]) for each in result.frontier]
        print_table(["Compute frontier", "FLOPs", f"held_out/{figure}"], points)


def _short(flops: float | None) -> str | None:
    return None if flops is None else f"{flops:.2e}"


def _with_spread(mean: float, deviation: float | None) -> str:
    return (f"{mean:,.0f}" if mean >= 1000 else f"{mean:.4g}") + (f" ± {deviation:.2g}" if deviation else "")


def _exact(setting: object) -> object:
    """Rounding could make two settings look the same."""
    return str(setting) if isinstance(setting, float) else setting


def _rows(columns: Sequence[Mapping[str, object]]) -> list[list[object]]:
    names = dict.fromkeys(name for column in columns for name in column)
    return [[name, *(column.get(name) for column in columns)] for name in names]
