"""`compare`."""

from collections.abc import Mapping, Sequence

import oneply
from oneply.cli.output import Json, print_json, print_table


def compare(*runs: str, plot: str | None = None, json: Json = False) -> None:
    """Show the settings in which training runs differ, and their results side by side.

    Args:
        runs: The folders that `train` wrote. They may still be training.
        plot: Draw their curves over each other, in this .png, .svg or .pdf file.
    """
    result = oneply.compare_runs(runs, plot=plot)
    if json:
        print_json(result)
        return
    found = result.runs
    rows = [
        *_rows([{name: _exact(each.settings[name]) for name in result.differing} for each in found]),
        *_rows([{"step": each.step, "finished": each.finished, "seconds": each.seconds} for each in found]),
        *_rows([each.losses for each in found]),
        *_rows([{f"held_out/{name}": value for name, value in each.held_out.items()} for each in found]),
    ]
    print_table(["", *(each.run for each in found)], rows)


def _exact(setting: object) -> object:
    """Rounding could make two settings look the same."""
    return str(setting) if isinstance(setting, float) else setting


def _rows(columns: Sequence[Mapping[str, object]]) -> list[list[object]]:
    names = dict.fromkeys(name for column in columns for name in column)
    return [[name, *(column.get(name) for column in columns)] for name in names]
